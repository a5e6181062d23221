"""What a selection formula sees of a node's moves. It values `LANES` of them at once.

Where a move's code is its action, the moves' places are the actions, and their statistics already
lie side by side. Otherwise the places are those of `frame.listed`, and each number is gathered.
"""

from typing import Annotated

import numpy as np

from mcps_agents.search.core.state import Search
from mcps_agents.search.storage.edges import load_edges
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import Vector, convert, gather, load


class Moves(Struct):
    """Each vector has a lane for each move. A total is a sum of the mover's returns: n Q."""

    visits: Annotated[Vector, np.int32]  # n
    total: Annotated[Vector, np.float64]
    shared_visits: Annotated[Vector, np.int32]  # of its code, at the reference node
    shared_total: Annotated[Vector, np.float64]
    untried: Annotated[Vector, np.bool_]  # n = 0, or n~ = 0 where there are shared statistics
    prior: Annotated[Vector, np.float32]
    available: Annotated[Vector, np.int32]  # the visits in which it was legal, if they are counted
    value: Annotated[Vector, np.float32]  # the formula's, for the terms that follow it

    first_play: float  # the value of an untried move
    offset: float  # already taken off every return here, so that single precision sees the rest
    parent_visits: int  # N
    parent_pending: int  # visits that have begun and are not counted yet
    scale: float  # the range of the mover's returns so far, which constants take to be 1

    search: Search
    is_listed: bool
    first: int  # the place of lane 0
    slot: int  # of the node's directory


class NarrowMoves(Moves):
    """The same while sums are narrow. Converting them would take a third of selection's time."""

    total: Annotated[Vector, np.float32]
    shared_total: Annotated[Vector, np.float32]


@kernel
def by_action(moves: Moves, row: np.ndarray) -> Vector:
    """The moves' items in an array over the actions."""
    if moves.is_listed:
        return gather(row, load(moves.search.frame.listed, moves.first))
    return load(row, moves.first)


@kernel
def by_edge(moves: Moves, table: np.ndarray) -> Vector:
    """The moves' items in a table of the tree's `edge_pool`."""
    if moves.is_listed:
        return gather(table, load(moves.search.edges, moves.first))
    return load_edges(table, moves.slot)


@kernel
def by_code(moves: Moves, row: np.ndarray, start: int) -> Vector:
    """The moves' items in a row of shared statistics, where the mover's codes begin at `start`."""
    if moves.is_listed:
        return gather(row, load(moves.search.columns, moves.first))
    return load(row, start + moves.first)


@kernel
def single(vector: Vector) -> Vector:
    """In single precision, in which values are compared."""
    return convert(vector, np.float32)
