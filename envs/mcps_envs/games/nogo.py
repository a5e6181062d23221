"""NoGo: no move may capture or be suicide, and whoever cannot move loses."""

import numpy as np

from mcps_envs.games import tunings
from mcps_envs.games.go import chains
from mcps_envs.games.go.chains import breathing_moves, capturing_moves, place
from mcps_envs.games.placement import PlacementEnv, placement_rules
from mcps_envs.native.bitboards import Bitboard, add_at, random_point, read, some
from mcps_envs.native.compiler import entry, kernel, uncompiled
from mcps_envs.native.random import Random
from mcps_envs.rules import State


@kernel
def open_to(state: State, player: int) -> Bitboard:
    return breathing_moves(state, player) & ~capturing_moves(state, player)


@kernel
def hand_over(state: State, player: int) -> None:
    chains.turn_or_lose(state, player, open_to(state, player))


@kernel
def play(state: State, action: int) -> None:
    state.moves, state.last_move = state.moves + 1, action
    place(state, state.player, action)
    hand_over(state, 1 - state.player)


@kernel
def informed_move(state: State, rng: Random) -> int:
    """Keep for last the points that the opponent cannot take."""
    legal = read(state.legal, 0)
    contested = legal & open_to(state, 1 - state.player)
    return random_point(contested if some(contested) else legal, rng)


@kernel
def rate_moves(state: State, ratings: np.ndarray) -> None:
    add_at(ratings, read(state.legal, 0) & ~open_to(state, 1 - state.player), -0.3)


class NoGoEnv(PlacementEnv):
    name = "nogo"
    _RULES = placement_rules(play, informed_move, rate_moves, tunings.NOGO)
    _hand_over = staticmethod(entry(uncompiled(hand_over)))
