"""How threads that all descend one tree take turns.

A worker descends without a lock, since the tree only grows and links a row after filling it. Only
back-up, which does all the writing, needs one. With leaf parallelism the workers go in rounds: all
take the same path, each plays out, and they back up in their order.
"""

from typing import Annotated

import numpy as np

from mcps_adapters.game import Game
from mcps_agents.search.core.moves import Moves
from mcps_agents.search.core.state import Hook
from mcps_envs.native.atomics import atomic_add, atomic_read, atomic_swap, atomic_write, give_way
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import mix
from mcps_envs.native.vectors import Vector, where

_LINE = 8  # words in a cache line, which is how far apart the counters are
LOCK, PLAYED, COUNTED, STOPPED, PLAYOUTS, SEED, COUNTERS = range(0, 7 * _LINE, _LINE)
_SPINS = 2_000  # before a waiting thread gives up its core


class Stopped(Exception):
    """Raised in a thread that waits for another which has left."""


class State(Hook):
    worker: int
    workers: int
    counters: Annotated[np.ndarray, np.int64, 1]


@entry
def back_up_with_lock(state: State) -> None:
    """The lock is -1 while it is held, so that `wait` can wait for it to reach 0."""
    while atomic_swap(state.counters, LOCK, -1):
        wait(state.counters, LOCK, 0)
    state.inner.back_up()
    atomic_write(state.counters, LOCK, 0)


@kernel
def without_nan(state: State, moves: Moves) -> Vector:
    """A thread can see that a move was tried before it sees the counts, and divide 0 by 0."""
    return where(moves.value == moves.value, moves.value, moves.first_play)


@entry
def walk_then_part(state: State, game: Game) -> None:
    state.inner.walk(game)
    game.frame.rng.state = mix(game.frame.rng.state + np.uint64(state.worker))


@entry
def back_up_in_order(state: State) -> None:
    counters, first = state.counters, atomic_read(state.counters, COUNTED)
    end = min(first + state.workers, counters[PLAYOUTS])
    atomic_add(counters, PLAYED, 1)
    wait(counters, PLAYED, end)
    wait(counters, COUNTED, first + state.worker)
    state.inner.back_up()
    atomic_add(counters, COUNTED, 1)
    # All draw alike in the next round, and so break ties alike and take the same path.
    state.search.frame.rng.state = mix(np.uint64(counters[SEED]) + np.uint64(end))
    wait(counters, COUNTED, end)


@kernel
def wait(counters: np.ndarray, counter: int, least: int) -> None:
    spins = 0
    while atomic_read(counters, counter) < least:
        if atomic_read(counters, STOPPED) and atomic_read(counters, counter) < least:
            raise Stopped
        if spins > _SPINS:
            give_way()
        spins += 1
