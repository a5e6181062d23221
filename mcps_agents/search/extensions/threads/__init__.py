"""Root, tree and leaf parallelism (Chaslot, Winands and van den Herik, 2008).

`turns.py` has what threads need in order to share one tree.
"""

import contextlib
import math
from collections.abc import Callable

import numpy as np

from mcps_agents.jobs.threads import run_in_threads
from mcps_agents.search import reading
from mcps_agents.search.budget import Budget
from mcps_agents.search.extension import Extension, Setup, Term
from mcps_agents.search.extensions.evaluation.options import may_ask_lazily
from mcps_agents.search.extensions.threads import turns
from mcps_agents.search.options import Need, OptionSet, option
from mcps_agents.search.storage.statistics import EXACT_IN_SINGLE
from mcps_agents.search.storage.tree import ROOT, make_wide
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.vectors import aligned


class Options(OptionSet):
    threads: int = option(
        1, checks.integer, 1, 256, needs=Need("a compiled game", lambda s: s.traits.compiled)
    )
    parallel: str | None = option(
        None,
        checks.one_of,
        ("root", "tree", "leaf"),
        needs=Need("threads above 1", lambda setup: setup.options.threads > 1),
    )


def strongest(setup: Setup) -> str:
    """Threads that share a tree pass memory between cores, which only dear playouts make up for.

    With a model they are dear, and one tree grows deeper than separate ones would.
    """
    return "tree" if may_ask_lazily(setup) and not setup.traits.secrets else "root"


class Threads(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return options.threads != 1 and setup.traits.compiled

    def __init__(self, options: Options, setup: Setup) -> None:
        self.parallel = options.parallel or strongest(setup)
        setup.threads, setup.in_step = options.threads, self.parallel == "leaf"
        setup.trees = setup.threads if self.parallel == "root" else 1
        setup.workers = setup.threads // setup.trees
        self.options, self._counters = options, aligned((turns.COUNTERS,), np.int64)

    def attach(self, worker: Worker) -> None:
        threads, parallel = self.options.threads, self.parallel
        state = turns.State(worker=worker.number, workers=threads, counters=self._counters)
        if parallel == "root":
            worker.tree.narrow_limit = EXACT_IN_SINGLE / threads  # their roots are added up
        elif parallel == "leaf":
            worker.wrap(state, walk=turns.walk_then_part, back_up=turns.back_up_in_order)
        else:
            worker.wrap(state, back_up=turns.back_up_with_lock)
            worker.after.append(Term(turns.without_nan, state))

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        for number, game in enumerate(planner.games[1:], 1):
            seeds = np.random.SeedSequence([int(planner.rng.state), number])
            game.frame.rng.state = seeds.generate_state(1, np.uint64)[0]
        inner()

    def grow(self, planner: TreePlanner, inner: Callable[[Budget], None], budget: Budget) -> None:
        budget = budget.at_most(1) if planner.tree.finished else budget
        counters, in_step, errors = self._counters, planner.setup.in_step, list[BaseException]()
        for game in planner.games if in_step else ():
            game.frame.rng.state = planner.rng.state
        counters[:] = 0
        counters[turns.PLAYOUTS] = budget.playouts
        counters.view(np.uint64)[turns.SEED] = planner.rng.state
        threads = min(self.options.threads, budget.playouts)
        seconds = budget.deadline - budget.clock()

        def clock() -> float:  # after an error, time is up for all
            return math.inf if errors else budget.clock()

        def work(thread: int) -> None:
            share = len(range(thread, budget.playouts, threads))
            own = Budget(share, clock, clock() + seconds)  # a CPU clock is each thread's own
            with contextlib.suppress(turns.Stopped):
                planner.workers[thread].run(own)
            if errors or (in_step and own.is_late()):
                stop()

        def stop() -> None:
            counters[turns.STOPPED] = 1

        run_in_threads(work, threads, errors, stop)

    def finish(self, planner: TreePlanner, inner: Callable[[], int]) -> int:
        """Move what the other trees know of the root's moves to the first."""
        (first, *others), frame, merged = planner.trees, planner.frame, planner.statistics()
        for other in others:
            if other.memory.form != first.memory.form:
                make_wide(first)
            first.nodes["visits"][ROOT] += other.nodes["visits"][ROOT]
            other.nodes["visits"][ROOT] = 0
            for column in reading.statistics(other, frame):
                column[:] = 0
        for column, total in zip(reading.statistics(first, frame), merged, strict=True):
            column[:] = total
        return inner()
