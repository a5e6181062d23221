"""Root, tree and leaf parallelism (Chaslot, Winands and van den Herik, 2008).

One tree can be shared in two ways, those of `turns.py` and `delegation.py`. Which is faster depends
on the game and the CPU. Where playouts are cheap, one thread alone beats both. So the three race.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mcps_agents.jobs.threads import run_together
from mcps_agents.search.budget import Budget
from mcps_agents.search.extension import Extension, Setup, Term
from mcps_agents.search.extensions.threads import turns
from mcps_agents.search.extensions.threads.delegation import JOBS_EACH, MOST_HELPERS, Delegation
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.race import Race
from mcps_agents.search.storage.statistics import EXACT_IN_SINGLE
from mcps_agents.search.storage.tree import ROOT, at_root, make_wide
from mcps_envs import checks
from mcps_envs.native.vectors import aligned

WAYS = "side by side", "delegated", "alone"  # to search. Root and leaf have only the first.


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


class Threads(Extension, options=Options):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return options.threads != 1 and setup.compiled

    def __init__(self, options: Any, setup: Setup) -> None:
        setup.threads, setup.in_step = options.threads, options.parallel == "leaf"
        setup.trees = setup.threads if options.parallel == "root" else 1
        setup.workers, jobs, self._race = setup.threads // setup.trees, 0, None
        if options.parallel == "tree":
            # First come the threads' workers, each with a game. Then come one for each job and one
            # to search alone, which use the first thread's game.
            jobs, self._race = JOBS_EACH * min(setup.threads - 1, MOST_HELPERS), Race(*WAYS)
            setup.lone_worker = setup.threads + jobs
            setup.workers = setup.lone_worker + 1
        self._setup = setup
        self._counters = aligned((turns.COUNTERS + jobs * turns.LINE,), np.int64)

    def attach(self, worker: Any) -> None:
        setup = self._setup
        state = turns.State(worker=worker.number, workers=setup.workers, counters=self._counters)
        worker.tree.narrow_limit = EXACT_IN_SINGLE / setup.trees  # their roots are added up
        if setup.in_step:
            worker.wrap(state, walk=turns.walk_then_part, back_up=turns.back_up_in_order)
        elif self._race and worker.number < setup.threads:
            worker.wrap(state, back_up=turns.back_up_with_lock)
            worker.after.append(Term(turns.without_nan, state))

    def build(self, planner: Any, inner: Any, position: Any) -> None:
        inner(position)
        if self._race:
            workers, threads = planner.workers, self._setup.threads
            self._delegation = Delegation(workers[:threads], workers[threads:-1], self._counters)

    def start(self, planner: Any, inner: Any) -> None:
        for number, game in enumerate(planner.games[1:], 1):
            seeds = np.random.SeedSequence([int(planner.rng.state), number])
            game.frame.rng.state = seeds.generate_state(1, np.uint64)[0]
        inner()

    def grow(self, planner: Any, inner: Any, budget: Budget) -> None:
        budget = budget.at_most(1) if planner.tree.finished else budget
        for game in planner.games if self._setup.in_step else ():
            game.frame.rng.state = planner.rng.state
        if self._race:
            self._race.spend(budget, lambda way, part: self._run(planner, way, part))
        else:
            self._run(planner, "side by side", budget)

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

    def _run(self, planner: Any, way: str, budget: Budget) -> int | None:
        """The playouts that the first tree got, or `None` if no more can help."""
        counters, before = self._counters, planner.tree.playouts
        counters[:] = 0
        counters[turns.PLAYOUTS] = budget.playouts
        counters.view(np.uint64)[turns.SEED] = planner.rng.state
        threads = min(self._setup.threads, budget.playouts)

        def descend(thread: int, whole: Budget) -> None:
            share = whole.at_most(len(range(thread, whole.playouts, threads)))
            planner.workers[thread].run(share)

        if way == "alone":
            planner.workers[-1].run(budget)
        elif way == "delegated":
            self._in_threads(self._delegation.run, self._delegation.threads, budget)
        else:
            self._in_threads(descend, threads, budget)
        return None if planner.tree.finished else planner.tree.playouts - before

    def _in_threads(self, run: Callable[[int, Budget], None], threads: int, budget: Budget) -> None:
        """Call `run(thread, budget)` in each thread, this one included, until all are done."""
        errors: list[BaseException] = []
        seconds = budget.deadline - budget.clock()

        def clock() -> float:  # after an error, time is up for all
            return math.inf if errors else budget.clock()

        def work(thread: int) -> None:
            own = Budget(budget.playouts, clock, clock() + seconds)  # a CPU clock is each thread's
            with contextlib.suppress(turns.Stopped):
                run(thread, own)
            if errors or (self._setup.in_step and own.is_late()):
                stop()

        def stop() -> None:
            self._counters[turns.STOPPED] = 1

        run_together(work, threads, errors, stop)
