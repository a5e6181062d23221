"""Two games that `learn` was not tuned on, written as a user would, with nothing for its sake.

mcps learn benchmarks.new_games:Breakthrough --out breakthrough.npz
"""

import numpy as np
from gymnasium import spaces

from mcps_envs import GAME_OVER, GameEnv, Rules, new_state

SIDE, LINE = 7, 9  # the boards of Breakthrough and of Gomoku


def pawn_moves(state, mask):  # action = direction * cells + cell
    own, forward = state.player + 1, 1 - 2 * state.player
    for row in range(SIDE):
        for column in range(SIDE):
            if state.board[row, column] == own:
                for direction in range(max(0, 1 - column), min(3, SIDE + 1 - column)):
                    there = state.board[row + forward, column + direction - 1]
                    if there == 0 or (there != own and direction != 1):
                        mask[(direction * SIDE + row) * SIDE + column] = 1


def move_pawn(state, action):
    mover, direction, row, column = (
        state.player,
        action // SIDE**2,
        action // SIDE % SIDE,
        action % SIDE,
    )
    target = row + 1 - 2 * mover, column + direction - 1
    state.pawns[1 - mover] -= state.board[target] != 0
    state.board[row, column], state.board[target] = 0, mover + 1
    state.player = 1 - mover
    if target[0] == (0 if mover else SIDE - 1) or state.pawns[1 - mover] == 0:
        state.rewards[mover], state.rewards[1 - mover], state.player = 1, -1, GAME_OVER


def see_pawns(state, player, planes):  # planes first, as PyTorch has them
    for row in range(SIDE):
        for column in range(SIDE):
            planes[0, row, column] = state.board[row, column] == player + 1
            planes[1, row, column] = state.board[row, column] == 2 - player
            planes[2, row, column] = player


class Breakthrough(GameEnv):
    name = "breakthrough"
    RULES = Rules(legal_moves=pawn_moves, play=move_pawn, observe=see_pawns, max_return=1)

    def __init__(self, **options):
        start = new_state(2, board=(np.int8, (SIDE, SIDE)), pawns=(np.int64, (2,)))
        start.board[:2], start.board[-2:], start.pawns = 1, 2, 2 * SIDE
        planes = spaces.Box(0, 1, (3, SIDE, SIDE), np.int8)
        super().__init__(self.RULES, start, 3 * SIDE**2, planes, {}, **options)


def empty_points(state, mask):
    for point in range(LINE * LINE):
        mask[point] = state.board[point // LINE, point % LINE] == 0


def place_stone(state, action):
    mover, stone = state.player, 1 - 2 * state.player
    state.board[action // LINE, action % LINE] = stone
    state.stones += 1
    state.player = GAME_OVER if state.stones == LINE * LINE else 1 - mover
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        length = 1
        for sign in (1, -1):
            row, column = action // LINE + sign * down, action % LINE + sign * right
            while 0 <= row < LINE and 0 <= column < LINE and state.board[row, column] == stone:
                row, column, length = row + sign * down, column + sign * right, length + 1
        if length >= 5:
            state.rewards[mover], state.rewards[1 - mover], state.player = 1, -1, GAME_OVER


class Gomoku(GameEnv):
    name = "gomoku"
    RULES = Rules(legal_moves=empty_points, play=place_stone, max_return=1)

    def __init__(self, **options):
        start = new_state(2, board=(np.int8, (LINE, LINE)), stones=np.int64)
        planes = spaces.Box(-1, 1, (LINE, LINE), np.int8)
        super().__init__(self.RULES, start, LINE * LINE, planes, {}, **options)

    def planes(self, state, player):  # in Python, and as one plane of 1 and -1
        return state.board * np.int8(1 - 2 * player)
