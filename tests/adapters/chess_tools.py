"""Positions, players and comparisons for the chess twin, shared with its benchmark."""

import chess
import numpy as np
from pettingzoo.classic.chess import chess_utils

from mcps_adapters.twins import chess as twin
from mcps_envs import GAME_OVER
from mcps_envs.native.compiler import compile_for
from mcps_envs.rules import copy_state
from tests.adapters.toys import is_over, stock

# The Chess Programming Wiki's "Perft Results": how many lines of play there are of each length
PERFT = {
    chess.STARTING_FEN: (20, 400, 8_902, 197_281, 4_865_609),
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1": (
        *(48, 2_039, 97_862, 4_085_603, 193_690_690),
    ),
    "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1": (14, 191, 2_812, 43_238, 674_624, 11_030_083),
    "r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1": (
        *(6, 264, 9_467, 422_333, 15_833_292),
    ),
    "rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8": (
        *(44, 1_486, 62_379, 2_103_487, 89_941_194),
    ),
    "r4rk1/1pp1qppp/p1np1n2/2b1p1B1/2B1P1b1/P1NP1N2/1PP1QPPP/R4RK1 w - - 0 10": (
        *(46, 2_079, 89_890, 3_894_594, 164_075_551),
    ),
}


def perft(board, depth):
    """It knows no draws, so it plays on where the twin has ended the game."""
    states = np.repeat(twin.state_of(board).base, depth)
    records, memory = list(states), states.view(np.uint8).reshape(depth, -1)
    play = compile_for(twin.RULES.play, records[0], 0).call
    moves, counts, players = states["moves"], states["num_moves"], states["player"]

    def count(ply):
        if ply == depth - 1:
            return int(counts[ply])
        total, replier = 0, 1 - players[ply]
        for action in moves[ply, : counts[ply]].tolist():
            memory[ply + 1] = memory[ply]
            play(records[ply + 1], action)
            players[ply + 1] = replier
            total += count(ply + 1)
        return total

    return count(0)


def set_up(fen=chess.STARTING_FEN, moves=""):
    env = stock("chess")
    game = env.unwrapped
    game.board.set_fen(fen)
    if game.board.turn == chess.BLACK:
        game.agent_selection = game._agent_selector.next()
    for move in moves.split():
        env.step(action_of(game.board, move))
    return env


def moves_by_action(board):
    legal, player = chess_utils.legal_moves(board), int(not board.turn)
    return {action: chess_utils.action_to_move(board, action, player) for action in sorted(legal)}


def action_of(board, text):
    return next(action for action, move in moves_by_action(board).items() if move.uci() == text)


def compare_a_game(env, rng, undoing=0.0):
    """Play at random in the env, in one twin read at the start, and in one read at each move.

    With the chance `undoing`, a move takes the player's last one back. It returns how it ended.
    """
    game, board = env.unwrapped, env.unwrapped.board
    running = twin.read(game, False).state
    while not is_over(env):
        moves = moves_by_action(board)
        last = board.move_stack[-2:-1] if rng.random() < undoing else []
        undo = [chess.Move(move.to_square, move.from_square) for move in last]
        action = int(rng.choice([a for a, move in moves.items() if move in undo] or list(moves)))
        fresh = copy_state(twin.read(game, False).state)
        game.step(action)
        for state in running, fresh:
            compile_for(twin.RULES.play, state, 0).call(state, action)
            assert state.rewards.tolist() == list(env.rewards.values()), board.move_stack
            assert state.player == (GAME_OVER if is_over(env) else not board.turn), board.move_stack
            assert sorted(state.moves[: state.num_moves]) == sorted(chess_utils.legal_moves(board))
    return board.outcome(claim_draw=True).termination.name


class BiggestCapture:
    """Takes the biggest piece that it can, and otherwise moves at random."""

    def __init__(self, seed=None):
        self.reseed(seed)

    def reseed(self, seed):
        self.rng = np.random.default_rng(seed)

    def act(self, env):
        board, worth = env.unwrapped.board, {None: 0, 1: 1, 2: 3, 3: 3, 4: 5, 5: 9}
        gains = {
            action: worth[board.piece_type_at(move.to_square)] + board.is_en_passant(move)
            for action, move in moves_by_action(board).items()
        }
        most = max(gains.values())
        return int(self.rng.choice([action for action in gains if gains[action] == most]))
