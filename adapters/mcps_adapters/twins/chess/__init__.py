"""PettingZoo's chess. Its board is one of python-chess, which is not imported here."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.twins.chess import rules
from mcps_adapters.twins.chess.geometry import (
    KING,
    NUM_ACTIONS,
    PAWN,
    QUEEN,
    as_word,
    encode,
    int64,
)
from mcps_adapters.twins.chess.knowledge import KNOWLEDGE
from mcps_envs import Coding, Rules
from mcps_envs.native.compiler import fixed_entry
from mcps_envs.native.vectors import lowest_bit
from mcps_envs.rules import Position, State, copy_state

if TYPE_CHECKING:
    import chess

RULES = Rules(
    legal_moves=rules.legal_moves,
    play=rules.play,
    random_move=rules.random_move,
    key=rules.key,
    max_return=1,
    knowledge=KNOWLEDGE,
)
_CODING = Coding(rules.piece_and_target, 6 * 64)


def read(env: AECEnv, observes: bool) -> Position | None:
    board = env.board
    is_standard = type(board) is sys.modules["chess"].Board and not board.chess960
    if observes or not is_standard or not board.is_valid():
        return None
    state = state_of(board)
    if state is None or env.possible_agents[state.player] != env.agent_selection:
        return None
    # The env learns what an action means by listing it, so this must come before its `step`.
    legal = sys.modules[type(env).__module__].chess_utils.legal_moves(board)
    if sorted(legal) != sorted(state.moves[: state.num_moves].tolist()):
        return None
    mask = np.zeros(NUM_ACTIONS, np.int8)
    mask[legal] = 1
    return Position(RULES, _CODING, state, mask)


def state_of(board: "chess.Board") -> State | None:
    """The state of a valid board, if legal moves led to it since the last capture or pawn move."""
    if not 0 <= board.halfmove_clock <= rules.FIFTY_MOVES:
        return None
    earlier = board.copy(stack=board.halfmove_clock)
    moves = [earlier.pop() for _ in range(len(earlier.move_stack))][::-1]
    state = copy_state(rules.EMPTY_BOARD)
    state.player, state.clock = not earlier.turn, board.halfmove_clock - len(moves)
    state.castling = as_word(earlier.clean_castling_rights())
    state.en_passant = earlier.ep_square or rules.NO_SQUARE
    squares = np.array([(move.from_square, move.to_square) for move in moves], np.int64)
    if not earlier.is_valid() or not _set_up(state.base, _words(earlier), squares.reshape(-1, 2)):
        return None
    reached = state.pieces[PAWN:] & state.sides[:, None], state.castling, state.player
    expected: Any = _words(board), as_word(board.clean_castling_rights()), not board.turn
    return state if all(map(np.array_equal, reached, expected)) else None


def _words(board: "chess.Board") -> np.ndarray:
    """[player, piece - PAWN] -> its squares."""
    pieces = range(PAWN, KING + 1)  # which python-chess numbers as we do
    words = [[board.pieces_mask(piece, is_white) for piece in pieces] for is_white in (True, False)]
    return np.array(words, np.uint64).view(np.int64)


@fixed_entry
def _set_up(base: np.ndarray, words: np.ndarray, moves: np.ndarray) -> bool:
    """Place the pieces and make the moves, whatever draw could be claimed. Were all legal?"""
    state = base[0]
    for player in range(2):
        for piece in range(PAWN, KING + 1):
            left = words[player, piece - PAWN]
            while left:
                square = lowest_bit(left)
                left ^= 1 << square
                rules.toggle(state, player, piece, square)
    rules.arrive(state)
    for turn in range(len(moves)):
        mover, is_legal = state.player, False
        action = encode(mover, moves[turn, 0], moves[turn, 1], int64(QUEEN))
        for place in range(state.num_moves):
            is_legal |= state.moves[place] == action
        if not is_legal:
            return False
        rules.play(state, action)
        state.player = 1 - mover
    return True
