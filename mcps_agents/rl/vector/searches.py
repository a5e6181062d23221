"""A search such as `strong` as the vector env's opponent, on all of the env's threads.

Its playouts and its model run in machine code, without the GIL. Python only begins and ends each
move, as it does for a single game, so the agent plays here as it does anywhere else.
"""

import copy
import itertools
from collections import defaultdict

import numpy as np

from mcps_adapters.compiled.boards import Boards
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.jobs.threads import run_in_threads
from mcps_agents.search.budget import CLOCKS, Clock
from mcps_agents.search.planner import Memory
from mcps_agents.search.searcher import Searcher


class _Stopped(Exception):
    """Another thread has failed, or Ctrl-C was pressed."""


class Searches:
    """A move follows from its slot's seed and earlier moves alone, whichever thread makes it."""

    def __init__(self, agent: SearchAgent, boards: Boards, threads: int) -> None:
        if agent.evaluator is not None:  # a user's function may not be safe in threads
            threads = 1
        others = (copy.deepcopy(agent) for _ in range(threads - 1))
        self._searchers = [each.searcher for each in (agent, *others)]
        self._boards, self._memories = boards, defaultdict[int, Memory](dict)
        sample = Boards(boards.first, boards.deal, 1)
        sample.reset(0, 0)
        for searcher in self._searchers:
            searcher.prepare(searcher.open(sample.position(0)))

    def forget(self, slots: np.ndarray) -> None:
        for slot in slots.tolist():
            self._memories.pop(slot, None)

    def __call__(self, slots: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        actions, rows = np.zeros(len(slots), np.int64), itertools.count()
        errors: list[BaseException] = []
        true_clock = CLOCKS[self._searchers[0].options.clock]

        def clock() -> float:  # a search reads it between its batches of playouts
            if errors:
                raise _Stopped
            return true_clock()

        def work(number: int) -> None:
            searcher = self._searchers[number]
            while (row := next(rows)) < len(slots):
                actions[row] = self._move(searcher, int(slots[row]), int(seeds[row]), clock)

        run_in_threads(work, min(len(self._searchers), len(slots)), errors)
        return actions

    def _move(self, searcher: Searcher, slot: int, seed: int, clock: Clock) -> int:
        options, root = searcher.options, searcher.open(self._boards.position(slot))
        searcher.reseed(seed, self._memories[slot])
        move = searcher.begin([root], clock=clock)
        [decision] = move.make(options.random_moves, options.temperature)
        return decision.action  # type: ignore[return-value]
