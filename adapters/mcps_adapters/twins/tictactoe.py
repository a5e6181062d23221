"""Tic-tac-toe, with each player's marks as nine bits."""

import numpy as np
from pettingzoo import AECEnv

from mcps_envs import GAME_OVER, Coding, Rules, new_state
from mcps_envs.games.stones import win
from mcps_envs.native.compiler import kernel
from mcps_envs.rules import Observer, Position, State, copy_state

SQUARES = 9
FULL = 0o777
LINES = (0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124)  # an octal digit is a row

_EMPTY = new_state(2, marks=(np.int64, (2,)))


@kernel
def legal_moves(state: State, mask: np.ndarray) -> None:
    for square in range(SQUARES):
        mask[square] = ~(state.marks[0] | state.marks[1]) >> square & 1


@kernel
def play(state: State, square: int) -> None:
    player = state.player
    state.marks[player] |= 1 << square
    state.player = GAME_OVER if state.marks[0] | state.marks[1] == FULL else 1 - player
    for line in LINES:
        if state.marks[player] & line == line:
            win(state, player)


@kernel
def observe(state: State, player: int, planes: np.ndarray) -> None:
    for square in range(SQUARES):
        planes[square // 3, square % 3, 0] = state.marks[player & 1] >> square & 1
        planes[square // 3, square % 3, 1] = state.marks[1 - player & 1] >> square & 1


RULES = Rules(legal_moves=legal_moves, play=play, max_return=1)
_OBSERVER = Observer(observe, (3, 3, 2), np.dtype(np.int8))


def start(env: AECEnv) -> Position | None:
    return _position(env, np.zeros(SQUARES), 0)


def read(env: AECEnv, observes: bool) -> Position | None:
    player = env.possible_agents.index(env.agent_selection)
    return _position(env, np.array(env.board.squares), player)


def _position(env: AECEnv, squares: np.ndarray, player: int) -> Position | None:
    lines = {sum(1 << square for square in line) for line in env.board.winning_combinations}
    if lines != set(LINES) or not type(env.board).__module__.startswith("pettingzoo."):
        return None
    state, mask = copy_state(_EMPTY), (squares == 0).astype(np.int8)
    state["marks"] = [(1 << np.flatnonzero(squares == mark)).sum() for mark in (1, 2)]
    state["player"] = player
    return Position(RULES, Coding(None, SQUARES), state, mask, _OBSERVER.planes, _OBSERVER)
