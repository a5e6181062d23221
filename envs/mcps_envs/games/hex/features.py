"""What a network sees of Hex.

A small network cannot follow a connection across the board. So a few playouts that keep all bridges
tell it how often each cell ends up joined to each edge, which is a soft kind of virtual connection.
"""

import numpy as np

from mcps_envs.games.hex.grid import joined_to
from mcps_envs.games.hex.knowledge import answers, share_bridges
from mcps_envs.games.stones import empty_points
from mcps_envs.native.bitboards import add_at, random_bits, read, single, some
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random
from mcps_envs.native.structs import on_stack
from mcps_envs.rules import Features, State

# Each of the first five is two planes: the mover's, then the opponent's.
STONES, EDGES, TO_FIRST_EDGE, TO_FAR_EDGE, TO_BOTH = range(0, 10, 2)
EMPTY, LAST_MOVE, WINS = range(10, 13)
_PLAYOUTS, _RANDOM = 32, Random._numba_type_


@kernel
def draw(state: State, player: int, planes: np.ndarray) -> None:
    empty, mending, rng, wins = empty_points(state), answers(state), on_stack(_RANDOM), 0
    for _ in range(_PLAYOUTS):
        black, white = share_bridges(state, rng)
        own = (white if player else black) | mending | random_bits(empty & ~(black | white), rng)
        for side in range(2):
            stones, owner = read(state.points, 0) & ~own if side else own, player ^ side
            first = joined_to(state, stones & read(state.first_edge, owner), stones)
            far = joined_to(state, stones & read(state.far_edge, owner), stones)
            add_at(planes[TO_FIRST_EDGE + side], first, 1 / _PLAYOUTS)
            add_at(planes[TO_FAR_EDGE + side], far, 1 / _PLAYOUTS)
            add_at(planes[TO_BOTH + side], first & far, 1 / _PLAYOUTS)
            wins += some(first & far) and not side
    for side in range(2):
        edges = read(state.first_edge, player ^ side) | read(state.far_edge, player ^ side)
        add_at(planes[STONES + side], read(state.stones, player ^ side), 1.0)
        add_at(planes[EDGES + side], edges, 1.0)
    add_at(planes[EMPTY], empty, 1.0)
    add_at(planes[LAST_MOVE], single(empty, state.last_move), 1.0)
    add_at(planes[WINS], read(state.points, 0), 2 * wins / _PLAYOUTS - 1)


# The planes name no colour, so a transposed board is as good as one with the colours exchanged.
FEATURES = Features(draw, WINS + 1, ((1, 1, 0), (0, 0, 1), (1, 1, 1)))
