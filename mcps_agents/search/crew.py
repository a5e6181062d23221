"""Several walkers in one tree: threads, or the leaves of an evaluator's batch.

A walker descends without a lock, since the tree only grows and links a row after filling it. Only
back-up, which does all the writing, takes turns. Virtual losses are not written into the tree: each
walker shows the moves that it is waiting on, and selection counts those as lost.
"""

from typing import Annotated

import numpy as np

from mcps_envs.native.atomics import atomic_add, atomic_read, atomic_swap, give_way
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random, mix
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import aligned

LOCK, PLAYED, COUNTED, STOPPED = range(0, 32, 8)  # of `Crew.counters`, a cache line apart
_SPINS = 2_000  # before a waiting thread gives up its core


class Crew(Struct):
    size: int
    virtual_loss: int
    waiting: Annotated[np.ndarray, np.int64, 2]  # [walker, depth] -> a node and its move, or 0
    counters: Annotated[np.ndarray, np.int64, 1]

    # Leaf parallelism: in each round, all walkers take one path and then count in their order.
    in_step: bool
    playouts: int  # of the whole search
    seed: np.uint64


def new_crew(size: int, depth: int, virtual_loss: int, in_step: bool) -> Crew:
    virtual_loss *= size > 1 and not in_step
    return Crew(
        size=size,
        virtual_loss=virtual_loss,
        waiting=aligned((size, depth if virtual_loss else 0), np.int64),
        counters=aligned((STOPPED + 8,), np.int64),
        in_step=in_step,
    )


def muster(crew: Crew, playouts: int, seed: np.uint64) -> None:
    """Get ready for a search, however the last one ended."""
    crew.waiting[:] = crew.counters[:] = 0
    crew.playouts, crew.seed = playouts, seed


def dismiss(crew: Crew) -> None:
    """Release every thread that waits for another."""
    crew.counters[STOPPED] = 1


@kernel
def show_move(crew: Crew, walker: int, depth: int, node: int, action: int) -> None:
    crew.waiting[walker, depth] = (np.int64(node) + 1) << 24 | action


@kernel
def withdraw_moves(crew: Crew, walker: int, depth: int) -> None:
    for level in range(depth):
        crew.waiting[walker, level] = 0


@kernel
def add_virtual_losses(crew: Crew, depth: int, node: int, losses: np.ndarray) -> int:
    """Count in `losses[action]` the walkers that wait on each move of a node. Return the sum."""
    total = 0
    for walker in range(crew.size):
        move = crew.waiting[walker, depth]
        if move >> 24 == np.int64(node) + 1:
            losses[move & 0xFFFFFF] += crew.virtual_loss
            total += crew.virtual_loss
    return total


@kernel
def take_turn(crew: Crew, walker: int) -> bool:
    """Wait for the right to write in the tree. False if the crew was dismissed meanwhile."""
    counters = crew.counters
    if crew.in_step:
        first = atomic_read(counters, COUNTED)  # none of this round is counted before it is played
        atomic_add(counters, PLAYED, 1)
        all_played = _wait(crew, PLAYED, min(first + crew.size, crew.playouts))
        return all_played and _wait(crew, COUNTED, first + walker)
    while atomic_swap(counters, LOCK, -1):
        if not _wait(crew, LOCK, 0):
            return False
    return True


@kernel
def end_turn(crew: Crew, walker: int, rng: Random) -> bool:
    if not crew.in_step:
        atomic_swap(crew.counters, LOCK, 0)
        return True
    end = min(atomic_add(crew.counters, COUNTED, 1) - walker + crew.size, crew.playouts)
    rng.state = mix(crew.seed + np.uint64(end))  # the same ties, and so the same path, for all
    return _wait(crew, COUNTED, end)


@kernel
def part_ways(crew: Crew, walker: int, rng: Random) -> None:
    if crew.in_step:
        rng.state = mix(rng.state + np.uint64(walker))


@kernel
def _wait(crew: Crew, counter: int, least: int) -> bool:
    spins = 0
    while atomic_read(crew.counters, counter) < least:
        if atomic_read(crew.counters, STOPPED):
            return atomic_read(crew.counters, counter) >= least
        spins += 1
        if spins > _SPINS:
            give_way()
    return True
