"""What a Hex player knows: two stones with two empty cells between them cannot be cut.

Such a bridge holds as long as its owner answers an intrusion with the other cell. An edge counts as
its owner's stones. Each of three directions has its own set of bridges, named by one of the cells.
"""

import numpy as np

from mcps_envs.games.stones import east, empty_points, west
from mcps_envs.native.bitboards import (
    Bitboard,
    add_at,
    backward,
    forward,
    random_bits,
    random_point,
    read,
    single,
    some,
)
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random, below
from mcps_envs.rules import State


@kernel
def _pairs(state: State, player: int, stones: Bitboard, direction: int) -> Bitboard:
    """The cells that lie, with their `_partner`, between two of the player's stones."""
    size, points = state.board_size, read(state.points, 0)
    above, below = forward(stones, size), backward(stones, size)  # the stone is above, or below
    left, right = east(state, stones), west(state, stones)
    above_right, below_left = west(state, above), east(state, below)
    near, far = read(state.first_edge, player), read(state.far_edge, player)
    if player == 0:
        above_right, below = above_right | near, below | far
    else:
        below_left, right = below_left | near, right | far
    if direction == 0:
        return above_right & below & points
    return (below_left & right if direction == 1 else left & below) & points


@kernel
def _partner(state: State, cells: Bitboard, direction: int) -> Bitboard:
    """The cells to the right of these, below them, or below and to the left."""
    if direction == 0:
        return east(state, cells)
    lower = forward(cells, state.board_size) & read(state.points, 0)
    return lower if direction == 1 else west(state, lower)


@kernel
def _named_by(state: State, partners: Bitboard, direction: int) -> Bitboard:
    """The reverse of `_partner`."""
    if direction == 0:
        return west(state, partners)
    return backward(partners if direction == 1 else east(state, partners), state.board_size)


@kernel
def answers(state: State) -> Bitboard:
    """The cells that mend a bridge of the mover's into which the last move has intruded."""
    player, empty = state.player & 1, empty_points(state)
    last, found = single(empty, state.last_move), single(empty, -1)
    for direction in range(3):
        pairs = _pairs(state, player, read(state.stones, player), direction)
        found |= _partner(state, pairs & last, direction) | pairs & _named_by(
            state, last, direction
        )
    return found & empty


@kernel
def informed_point(state: State, rng: Random) -> int:
    mending = answers(state)
    return random_point(mending if some(mending) else empty_points(state), rng)


@kernel
def share_bridges(state: State, rng: Random) -> tuple[Bitboard, Bitboard]:
    """Each side's stones once every bridge has been intruded into, in either cell, and mended."""
    black, white = read(state.stones, 0), read(state.stones, 1)
    turn = below(rng, 6)  # where bridges overlap, whichever comes first is kept
    for step in range(3):
        direction = (turn + (step if turn < 3 else 3 - step)) % 3
        empty = read(state.points, 0) & ~(black | white)
        pairs = _pairs(state, 0, black, direction) | _pairs(state, 1, white, direction)
        pairs &= empty & _named_by(state, empty, direction)
        pairs &= ~_partner(state, pairs, direction)
        heads = random_bits(pairs, rng)
        black |= heads | _partner(state, pairs ^ heads, direction)
        white |= pairs ^ heads | _partner(state, heads, direction)
    return black, white


@kernel
def rate_moves(state: State, ratings: np.ndarray) -> None:
    add_at(ratings, answers(state), 0.3)
