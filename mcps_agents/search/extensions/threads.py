"""Root, tree and leaf parallelism (Chaslot, Winands and van den Herik, 2008).

In a shared tree a worker descends without a lock, since the tree only grows and links a row after
filling it. Only back-up, which does all the writing, takes turns. Where playouts are cheap,
that is slower than one thread alone, so the two race. With leaf parallelism the workers go in
rounds: all take the same path, each plays out, and they back up in their order.
"""

import contextlib
import math
from typing import Annotated, Any

import numpy as np

from mcps_agents.search.budget import Budget
from mcps_agents.search.core.moves import Moves
from mcps_agents.search.core.state import Hook
from mcps_agents.search.core.statistics import EXACT_IN_SINGLE
from mcps_agents.search.core.tree import ROOT, at_root, make_wide
from mcps_agents.search.extension import Extension, Setup, Term
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.race import Race
from mcps_agents.together import run_together
from mcps_envs import checks
from mcps_envs.native.atomics import atomic_add, atomic_read, atomic_swap, give_way
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import mix
from mcps_envs.native.vectors import Vector, aligned, where

LOCK, PLAYED, COUNTED, STOPPED, PLAYOUTS, SEED = range(0, 48, 8)  # counters, a cache line apart
_SPINS = 2_000  # before a waiting thread gives up its core


class Options(OptionSet):
    threads: int | None = option(
        1, checks.integer, 1, 256, needs=("a compiled game", lambda _, setup: setup.compiled)
    )
    parallel: str | None = option(
        "root",
        checks.one_of,
        ("root", "tree", "leaf"),
        needs=("threads above 1", lambda options, _: options.threads > 1),
    )


class Stopped(Exception):
    """Raised in a thread that waits for another which has left."""


class State(Hook):
    worker: int
    workers: int
    counters: Annotated[np.ndarray, np.int64, 1]


@entry
def back_up_with_lock(state: State) -> None:
    while atomic_swap(state.counters, LOCK, -1):
        _wait(state, LOCK, 0)
    state.inner.back_up()
    atomic_swap(state.counters, LOCK, 0)


@kernel
def without_nan(state: State, moves: Moves) -> Vector:
    """A thread can see that a move was tried before it sees the counts, and divide 0 by 0."""
    return where(moves.value == moves.value, moves.value, moves.first_play)


@entry
def walk_then_part(state: State, game: Any) -> None:
    state.inner.walk(game)
    game.frame.rng.state = mix(game.frame.rng.state + np.uint64(state.worker))


@entry
def back_up_in_order(state: State) -> None:
    counters, first = state.counters, atomic_read(state.counters, COUNTED)
    end = min(first + state.workers, counters[PLAYOUTS])
    atomic_add(counters, PLAYED, 1)
    _wait(state, PLAYED, end)
    _wait(state, COUNTED, first + state.worker)
    state.inner.back_up()
    atomic_add(counters, COUNTED, 1)
    # All draw alike in the next round, and so break ties alike and take the same path.
    state.search.frame.rng.state = mix(np.uint64(counters[SEED]) + np.uint64(end))
    _wait(state, COUNTED, end)


@kernel
def _wait(state: State, counter: int, least: int) -> None:
    spins = 0
    while atomic_read(state.counters, counter) < least:
        if atomic_read(state.counters, STOPPED) and atomic_read(state.counters, counter) < least:
            raise Stopped
        spins += 1
        if spins > _SPINS:
            give_way()


class Threads(Extension, options=Options):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return options.threads != 1 and setup.compiled

    def __init__(self, options: Any, setup: Setup) -> None:
        setup.threads, setup.in_step = options.threads, options.parallel == "leaf"
        setup.trees = setup.threads if options.parallel == "root" else 1
        setup.workers = setup.threads // setup.trees
        self._trees, self._workers, self._in_step = setup.trees, setup.workers, setup.in_step
        self._counters = aligned((SEED + 8,), np.int64)
        self._race = Race(setup.threads, 1) if options.parallel == "tree" else None

    def attach(self, worker: Any) -> None:
        state = State(worker=worker.number, workers=self._workers, counters=self._counters)
        worker.tree.narrow_limit = EXACT_IN_SINGLE / self._trees  # their roots are added up
        if self._in_step:
            worker.wrap(state, walk=walk_then_part, back_up=back_up_in_order)
        elif self._workers > 1:
            worker.wrap(state, back_up=back_up_with_lock)
            worker.after.append(Term(without_nan, state))

    def start(self, planner: Any, inner: Any) -> None:
        for number, game in enumerate(planner.games[1:], 1):
            seeds = np.random.SeedSequence([int(planner.rng.state), number])
            game.frame.rng.state = seeds.generate_state(1, np.uint64)[0]
        inner()

    def grow(self, planner: Any, inner: Any, budget: Budget) -> None:
        counters, playouts = self._counters, 1 if planner.tree.finished else budget.playouts
        counters[:] = 0
        counters[PLAYOUTS], counters.view(np.uint64)[SEED] = playouts, planner.rng.state
        for game in planner.games if self._in_step else ():
            game.frame.rng.state = planner.rng.state

        def run(count: int, part: Budget) -> int | None:
            before = planner.tree.playouts
            self._run(planner.workers[: min(count, part.playouts)], part)
            return None if planner.tree.finished else planner.tree.playouts - before

        if self._race:
            self._race.spend(budget.at_most(playouts), run)
        else:
            run(len(planner.workers), budget.at_most(playouts))

    def finish(self, planner: Any, inner: Any) -> int:
        """Move what the other trees know of the root's moves to the first."""
        tree, frame = planner.tree, planner.frame
        for other in planner.trees[1:]:
            if other.memory.form != tree.memory.form:
                make_wide(tree)
            tree.nodes["visits"][ROOT] += other.nodes["visits"][ROOT]
            other.nodes["visits"][ROOT] = 0
            for name in ("visits", "totals"):
                theirs = at_root(getattr(other.direct, name), frame)
                at_root(getattr(tree.direct, name), frame)[:] += theirs
                theirs[:] = 0
        return inner()

    def _run(self, workers: list[Any], budget: Budget) -> None:
        """Share the playouts out among threads, this one included. None outlives the call."""
        errors: list[BaseException] = []
        seconds = budget.deadline - budget.clock()

        def clock() -> float:  # after an error, time is up for all
            return math.inf if errors else budget.clock()

        def work(number: int) -> None:
            # The CPU clock is each thread's own.
            share = Budget(
                len(range(number, budget.playouts, len(workers))), clock, clock() + seconds
            )
            with contextlib.suppress(Stopped):
                workers[number].run(share)
            if errors or (self._in_step and share.is_late()):
                stop()

        def stop() -> None:
            self._counters[STOPPED] = 1

        run_together(work, len(workers), errors, stop)
