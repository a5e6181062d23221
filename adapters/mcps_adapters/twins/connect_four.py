"""Connect Four on two 64-bit words, where a move's code is the cell that the disc lands in.

Bit `8 * column + row` is a cell, counted from the bottom. The two spare bits above each column stay
empty, so that no line runs on into the next.
"""

from pathlib import Path

import numpy as np
from pettingzoo import AECEnv

from mcps_envs import GAME_OVER, Coding, Knowledge, Rules, new_state
from mcps_envs.games.stones import win
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random, below
from mcps_envs.native.vectors import nth_bit, popcount
from mcps_envs.rules import Observer, Position, State, copy_state

ROWS, COLUMNS, STRIDE = 6, 7, 8

_WEIGHTS = Path(__file__).with_suffix(".npz")
_EMPTY = new_state(2, discs=(np.int64, (2,)), heights=(np.int64, (COLUMNS,)), open=np.int64)
_BITS = 1 << (STRIDE * np.arange(COLUMNS, dtype=np.int64) + np.arange(ROWS)[::-1, None])


@kernel
def has_four(discs: int) -> bool:
    fours = 0
    for direction in (1, STRIDE - 1, STRIDE, STRIDE + 1):
        pairs = discs & (discs >> direction)
        fours |= pairs & (pairs >> 2 * direction)
    return fours != 0


@kernel
def legal_moves(state: State, mask: np.ndarray) -> None:
    for column in range(COLUMNS):
        mask[column] = state.open >> column & 1


@kernel
def play(state: State, column: int) -> None:
    player = state.player
    state.discs[player] |= 1 << STRIDE * column + state.heights[column]
    state.heights[column] += 1
    state.open ^= (state.heights[column] == ROWS) << column
    state.player = 1 - player if state.open else GAME_OVER
    if has_four(state.discs[player]):
        win(state, player)


@kernel
def random_move(state: State, rng: Random) -> int:
    columns = np.uint64(state.open)
    return nth_bit(columns, below(rng, popcount(columns)))


@entry
def landing_cell(state: State, column: int) -> int:
    return ROWS * column + state.heights[column]


@kernel
def observe(state: State, player: int, planes: np.ndarray) -> None:
    own, opponent = state.discs[player & 1], state.discs[1 - player & 1]
    for row in range(ROWS):
        for column in range(COLUMNS):
            bit = STRIDE * column + ROWS - 1 - row
            planes[row, column, 0], planes[row, column, 1] = own >> bit & 1, opponent >> bit & 1


RULES = Rules(
    legal_moves=legal_moves,
    play=play,
    random_move=random_move,
    max_return=1,
    knowledge=Knowledge(tuning={"weights": _WEIGHTS}),
)
_OBSERVER = Observer(observe, (ROWS, COLUMNS, 2), np.dtype(np.int8))


def start(env: AECEnv) -> Position:
    return _position(np.zeros((ROWS, COLUMNS)), 0)


def read(env: AECEnv, observes: bool) -> Position:
    player = env.possible_agents.index(env.agent_selection)
    return _position(np.reshape(env.board, (ROWS, COLUMNS)), player)


def _position(board: np.ndarray, player: int) -> Position:
    state, mask = copy_state(_EMPTY), (board[0] == 0).astype(np.int8)
    state["discs"] = [_BITS[board == piece].sum() for piece in (1, 2)]
    state["heights"] = np.count_nonzero(board, axis=0)
    state["open"] = np.packbits(mask, bitorder="little")[0]
    state["player"] = player
    coding = Coding(landing_cell, ROWS * COLUMNS)
    return Position(RULES, coding, state, mask, _OBSERVER.planes, _OBSERVER)
