"""AtariGo: the first capture wins."""

import numpy as np

from mcps_envs.games import tunings
from mcps_envs.games.go import chains
from mcps_envs.games.go.chains import beside, capturing_moves, non_suicides, place
from mcps_envs.games.go.tactics import last_stone, liberties_after, self_ataris, short_of_breath
from mcps_envs.games.placement import PlacementEnv, placement_rules
from mcps_envs.games.stones import NO_POINT, win
from mcps_envs.native.bitboards import Bitboard, add_at, nth_point, random_point, read, single, some
from mcps_envs.native.compiler import entry, kernel, uncompiled
from mcps_envs.native.random import Random
from mcps_envs.rules import State


@kernel
def hand_over(state: State, player: int) -> None:
    chains.turn_or_lose(state, player, non_suicides(state, player))


@kernel
def play(state: State, action: int) -> None:
    player = state.player
    state.moves, state.last_move = state.moves + 1, action
    if some(place(state, player, action)):
        win(state, player)
    else:
        hand_over(state, 1 - player)


@kernel
def forced_moves(state: State) -> Bitboard:
    """The captures, which win, or else the last liberties of the mover's own chains."""
    captures = capturing_moves(state, state.player)
    if some(captures):
        return captures
    return capturing_moves(state, 1 - state.player) & read(state.legal, 0)


@kernel
def informed_move(state: State, rng: Random) -> int:
    """A forced move, or atari on the last stone, or a roomy point, or any that is no self-atari."""
    player, forced, moves = state.player & 1, forced_moves(state), read(state.legal, 0)
    if some(forced):
        return nth_point(forced, 0)
    point = _safe_move(state, short_of_breath(state, 1 - player, last_stone(state))[0] & moves, rng)
    if point != NO_POINT:
        return point
    no_eyes = moves & beside(state, read(state.points, 0) & ~read(state.stones, player))
    for _ in range(2 if some(no_eyes) else 0):
        point = random_point(no_eyes, rng)
        if liberties_after(state, player, point) > 2:
            return point
    point = _safe_move(state, moves, rng)
    return nth_point(moves, 0) if point == NO_POINT else point


@kernel
def _safe_move(state: State, moves: Bitboard, rng: Random) -> int:
    while some(moves):
        point = random_point(moves, rng)
        if liberties_after(state, state.player & 1, point) > 1:
            return point
        moves ^= single(moves, point)
    return NO_POINT


@kernel
def rate_moves(state: State, ratings: np.ndarray) -> None:
    player, stones, forced = state.player & 1, read(state.points, 0), forced_moves(state)
    if some(forced):
        add_at(ratings, forced, 10.0)
        return
    add_at(ratings, self_ataris(state, player, read(state.legal, 0)), -5.0)
    ataris, double_ataris = short_of_breath(state, 1 - player, stones)
    add_at(ratings, ataris, 0.1)
    add_at(ratings, double_ataris, 1.0)
    add_at(ratings, short_of_breath(state, player, stones)[0], 0.1)


class AtariGoEnv(PlacementEnv):
    name = "atari_go"
    _RULES = placement_rules(play, informed_move, rate_moves, tunings.ATARI_GO)
    _hand_over = staticmethod(entry(uncompiled(hand_over)))
