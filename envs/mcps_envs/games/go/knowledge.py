"""What a Go player knows: captures, escapes and good shape."""

import numpy as np

from mcps_envs.games.go.chains import beside, capturing_moves, reach_at
from mcps_envs.games.go.rules import legal_points, playout_moves, true_eyes
from mcps_envs.games.go.shapes import good_shapes
from mcps_envs.games.go.tactics import (
    around,
    escapes,
    joined_reach,
    last_stone,
    liberties_after,
    self_ataris,
    short_of_breath,
)
from mcps_envs.games.stones import NO_POINT, empty_points
from mcps_envs.native.bitboards import (
    Bitboard,
    add_at,
    count,
    nth_point,
    random_point,
    read,
    single,
    some,
)
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random, below
from mcps_envs.rules import State

SMALL_SACRIFICE = 3  # stones. Such sacrifices kill eyes, and larger ones give up a seki.


@kernel
def informed_move(state: State, rng: Random) -> int:
    """Answer the last move if it calls for that, or else capture, or else play anywhere sane."""
    player, last, moves = state.player & 1, last_stone(state), playout_moves(state)
    atari, captures = read(state.atari, 0), capturing_moves(state, player) & moves
    if below(rng, 10) and some((last | beside(state, last)) & atari):
        urgent = _last_ataris(state, player, last) & moves
        if some(urgent):
            return random_point(urgent, rng)
    move = NO_POINT
    if below(rng, 2):
        move = _liberty_fight(state, player, last, moves, rng)
    if move == NO_POINT and below(rng, 10):
        move = _sane_move(state, good_shapes(state) & around(state, last) & moves, captures, 0, rng)
    if move == NO_POINT and some(captures) and below(rng, 10):
        move = random_point(captures, rng)
    if move == NO_POINT:
        move = _sane_move(state, moves, captures, SMALL_SACRIFICE, rng)
    return state.board_size * state.board_size if move == NO_POINT else move


@kernel
def _last_ataris(state: State, player: int, last: Bitboard) -> Bitboard:
    """The moves that capture the last stone, or save the chains that it put in atari."""
    atari, found = read(state.atari, 0), last ^ last
    if some(last & atari):
        found = reach_at(state, 1 - player, state.last_move)
    threatened = beside(state, last) & atari & read(state.stones, player)
    chains = last ^ last
    while some(threatened):
        chains |= reach_at(state, player, nth_point(threatened, 0))
        threatened &= ~chains
    return found | escapes(state, player, chains & atari & read(state.stones, player))


@kernel
def _liberty_fight(state: State, player: int, last: Bitboard, moves: Bitboard, rng: Random) -> int:
    """Where the last move left a chain two liberties, take one that would have given it more."""
    for owner in (1 - player, player):
        liberties = short_of_breath(state, owner, last | beside(state, last))[0] & moves
        while some(liberties):
            point = random_point(liberties, rng)
            liberties ^= single(liberties, point)
            if (
                liberties_after(state, owner, point) > 2
                and liberties_after(state, player, point) > 1
            ):
                return point
    return NO_POINT


@kernel
def _sane_move(state: State, moves: Bitboard, captures: Bitboard, spare: int, rng: Random) -> int:
    while some(moves):
        point = random_point(moves, rng)
        if is_sane(state, point, captures, spare):
            return point
        moves ^= single(moves, point)
    return NO_POINT


@kernel
def is_sane(state: State, point: int, captures: Bitboard, spare: int) -> bool:
    """Whether a move captures, or else puts at most `spare` of the mover's stones in atari."""
    player = state.player & 1
    reach = joined_reach(state, player, point)
    if count(reach & empty_points(state)) > 2 or some(single(captures, point) & captures):
        return True
    return count(reach & read(state.stones, player)) < spare


@kernel
def rate_moves(state: State, ratings: np.ndarray) -> None:
    player, last, legal = state.player & 1, last_stone(state), legal_points(state)
    mine, stones = read(state.stones, player), read(state.stones, 0) | read(state.stones, 1)
    near, shapes = around(state, last), good_shapes(state)
    add_at(ratings, capturing_moves(state, player), 0.2)
    add_at(ratings, escapes(state, player, mine & read(state.atari, 0)), 0.2)
    add_at(ratings, shapes, 0.06)
    add_at(ratings, near, 0.06)
    add_at(ratings, near | beside(state, near), 0.04)
    add_at(ratings, self_ataris(state, player, legal), -0.2)
    add_at(ratings, true_eyes(state, player) & legal, -0.5)
    border, lonely = (
        read(state.border, 0),
        ~around(state, around(state, stones) & read(state.points, 0)),
    )
    add_at(ratings, border & ~around(state, stones), -0.15)
    add_at(ratings, lonely & around(state, border) & read(state.points, 0), -0.1)
    ratings[state.board_size * state.board_size] = -0.2
