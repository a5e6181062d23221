"""PettingZoo's Go, which has the area scoring and simple ko of our own Go's playouts.

Its observations show the last eight boards. Only a twin that will be observed keeps those.
"""

import dataclasses
import functools

import numpy as np
from pettingzoo import AECEnv

from mcps_envs import Coding
from mcps_envs.games import go
from mcps_envs.games.go import rules as go_rules
from mcps_envs.games.stones import NO_POINT
from mcps_envs.native import bitboards
from mcps_envs.native.bitboards import pack, words_for
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import array_at
from mcps_envs.native.vectors import lowest_bit, store
from mcps_envs.rules import Observer, Position, State, copy_state

BLACK, WHITE = 1, -1
_NO_CAP = 2**62  # on the length of a game, as the stock env has none
RECENT = 16  # planes: after each of the last moves, its player's stones and the other's


@kernel
def play(state: State, action: int) -> None:
    """Play, and keep the new board in `recent`: a ring in which plane 0 is at `newest`."""
    mover = state.player
    go_rules.play(state, action)
    state.newest = (state.newest - 2) % RECENT
    store(state.recent, state.newest, bitboards.read(state.stones, mover))
    store(state.recent, state.newest + 1, bitboards.read(state.stones, 1 - mover))


@kernel
def observe(state: State, player: int, planes: np.ndarray) -> None:
    points = array_at(planes.ctypes.data, (state.board_size**2, RECENT + 1), np.bool_)
    for plane in range(RECENT):
        for index, stones in enumerate(state.recent[(state.newest + plane) % RECENT]):
            while stones:
                points[64 * index + lowest_bit(stones), plane] = True
                stones &= stones - np.uint64(1)
    for point in range(len(points)):
        points[point, RECENT] = player == 1


_OBSERVED_RULES = dataclasses.replace(go.RULES, play=play, observe=observe)


def start(env: AECEnv) -> Position | None:
    return _empty_board(env, env._N, env._komi, observes=True)


def read(env: AECEnv, observes: bool) -> Position | None:
    game, size = env._go, len(env._go.board)
    if (position := _empty_board(env, size, game.komi, observes)) is None:
        return None
    state = position.state
    black, white = (np.flatnonzero(game.board == colour) for colour in (BLACK, WHITE))
    ko = NO_POINT if game.ko is None else game.ko[0] * size + game.ko[1]
    go_rules.set_up(state, black, white, int(game.to_play == WHITE), ko)
    state["passes"] = bool(game.recent) and game.recent[-1].move is None
    if observes:
        planes = env.board_history.reshape(-1, RECENT).T
        state["recent"] = [pack(np.flatnonzero(plane), len(state["points"])) for plane in planes]
    position.mask[env.next_legal_moves] = 1
    return position


def _empty_board(env: AECEnv, size: int, komi: float, observes: bool) -> Position | None:
    if not 2 <= size <= 19:
        return None
    if env.metadata["name"] == "go_v5" and float(komi).is_integer():
        komi += 0.5  # this version gives a tie to White
    state, mask = copy_state(_new_game(size, komi, observes)), np.zeros(size**2 + 1, np.int8)
    if not observes:
        return Position(go.RULES, Coding(None, len(mask)), state, mask)
    seen = Observer(observe, (size, size, RECENT + 1), np.dtype(np.bool_))
    return Position(_OBSERVED_RULES, Coding(None, len(mask)), state, mask, seen.planes, seen)


@functools.lru_cache(maxsize=16)
def _new_game(size: int, komi: float, observes: bool) -> State:
    ring = {"recent": (np.uint64, (RECENT, words_for(size**2))), "newest": np.int64}
    return go_rules.new_game(size, komi, _NO_CAP, **(ring if observes else {}))
