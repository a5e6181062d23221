"""What `strong` knows of chess: how to value a position, and which moves to try first."""

import numpy as np

from mcps_adapters.twins.chess.exchanges import capture, exchange, may_stop
from mcps_adapters.twins.chess.geometry import PAWN, decode, int64, reach
from mcps_adapters.twins.chess.rules import EMPTY_BOARD, FIFTY_MOVES, king_of
from mcps_adapters.twins.chess.standing import force, standing
from mcps_envs import Knowledge
from mcps_envs.native.compiler import as_record, entry, kernel
from mcps_envs.native.structs import array_at, stack_bytes
from mcps_envs.native.vectors import move_bytes
from mcps_envs.rules import State

_HALF_A_WIN, _TEMPO = 6.0, 0.12  # in pawns: the lead that is valued so, and what the move is worth
_LONGEST = 8  # captures in a row
_STATE, _BYTES = EMPTY_BOARD.dtype, EMPTY_BOARD.itemsize
_MOST_RATING, _RATING_OF_PAWN, _RATING_OF_CHECK, _RATING_OF_CAPTURE = 0.3, 0.05, 0.03, 0.012


@entry
def evaluate(state: State, values: np.ndarray) -> None:
    """The lead after the captures that are at hand. Even a large one gains by growing."""
    mover, memory = state.player, stack_bytes(_BYTES)
    move_bytes(memory, int64(state.board.ctypes.data), _BYTES)  # the board is the first field
    copy = as_record(array_at(memory, (_BYTES,), np.uint8), _STATE)
    lead, least, most = 0.0, -np.inf, np.inf
    for _ in range(_LONGEST):  # each side makes its best capture in turn, or stops
        lead, attacked = _lead(copy)
        lead = lead if copy.player == mover else -lead
        least, most = may_stop(copy.player == mover, lead, least, most)
        if least >= most or not capture(copy, attacked):
            break
    lead = max(least, min(lead, most))
    lead *= 1 - state.clock / (2 * FIFTY_MOVES)  # so that the leader makes progress
    values[mover] = lead / (abs(lead) + _HALF_A_WIN)
    values[1 - mover] = -values[mover]


@kernel
def _lead(state: State) -> tuple[float, int]:
    """The mover's as things stand, and the squares that they attack."""
    own, attacked = standing(state, state.player)
    lead = own - standing(state, 1 - state.player)[0] + _TEMPO
    leader = state.player if lead > 0 else 1 - state.player
    has_pawns = state.pieces[PAWN] & state.sides[leader] != 0
    if not has_pawns and force(state, leader) < force(state, 1 - leader) + 4:
        lead /= 4  # as one minor piece more seldom mates
    return lead, attacked


@kernel
def rate_moves(state: State, ratings: np.ndarray) -> None:
    """By the material that a move wins or loses on its target, and for a capture or a check."""
    mover, occupied = state.player, state.sides[0] | state.sides[1]
    king = king_of(state, 1 - mover)
    for place in range(state.num_moves):
        action = int64(state.moves[place])
        source, target, promotion = decode(mover, action)
        gain = _RATING_OF_PAWN * exchange(state, source, target, promotion)
        checks = reach(int64(state.board[source]), mover, target, occupied) >> king & 1
        forces = _RATING_OF_CHECK * checks + _RATING_OF_CAPTURE * (occupied >> target & 1)
        ratings[action] = max(-_MOST_RATING, min(gain, _MOST_RATING)) + forces


KNOWLEDGE = Knowledge(
    evaluate=evaluate,
    rate_moves=rate_moves,
    tuning={"alpha_beta": True, "trust": 1, "exploration": 0.1, "first_play_margin": 0.0},
)
