"""Planning by tree search. An extension can wrap each of its steps."""

import functools
import math
import weakref
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np

from mcps_adapters.root import Root
from mcps_agents.search import reading
from mcps_agents.search.budget import MAX_PLAYOUTS, Budget
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.planner import Assessment, Details, Memory, Planner, RootStatistics
from mcps_agents.search.storage.tree import ROOT, Tree
from mcps_agents.search.worker import State, Worker
from mcps_envs.native.random import Random

Kind = TypeVar("Kind", bound=Extension)
_STEPS = "build load start search grow finish conclude choose draw assess".split()  # noqa: SIM905
_FIRST_ROUND = 4_096  # playouts, whose speed tells how much room a search against the clock needs


class TreePlanner(Planner):
    name = "tree search"

    def __init__(self, setup: Setup, root: Root, capacity: int, rng: Random) -> None:
        super().__init__(root, capacity, rng)
        self.setup = setup
        self.follows_on = 0  # the moves since the last search, if this one takes anything over
        self.inherited: np.ndarray | int = 0  # reused statistics, which mix AMAF with permutations
        self.share = 0  # the most playouts of each other process that searches the same root
        self.has_hooks = False  # whether an extension wraps a step, so that each move needs Python
        self._found: dict[type, list[Any]] = {}
        me = weakref.proxy(self)  # a cycle would keep the trees alive until the collector ran
        for name in _STEPS:
            step = functools.partial(getattr(TreePlanner, name), me)
            for extension in setup.extensions:
                if extension.wraps(name):
                    step = vars(self)[name] = functools.partial(getattr(extension, name), me, step)
                    self.has_hooks = True
        self.build()

    def build(self) -> None:
        """Compile and allocate, before any clock runs."""
        setup, each = self.setup, math.ceil(self.capacity / self.setup.trees)
        self.games = [self.root.new_game(setup.game) for _ in range(setup.threads)]
        self.game, self.frame = self.games[0], self.games[0].frame
        self.frame.rng, self.legal = self.rng, self.frame.legal
        self._every_action = np.ones(self.frame.num_actions, bool)
        sizes = min(setup.window, each * setup.searches), setup.options.max_memory, setup.trees
        self.trees = [Tree(self.frame, setup.rho, *sizes) for _ in range(setup.trees)]
        self.tree = self.trees[0]
        seats = [(tree, number) for tree in self.trees for number in range(setup.workers)]
        self.workers = [  # the workers of a batch of leaves all share the one game
            Worker(setup, self.games[place % setup.threads], *seat)
            for place, seat in enumerate(seats)
        ]
        self.reserve(1)
        self.workers[0].reset(True)
        reading.estimates(self.trees[:1], self.frame)
        self.choose(ROOT, self._every_action, Random())

    def take_up(self, root: Root, budget: Budget) -> None:
        self.load(root, True)
        self.played, self.reused = None, self._root_visits() if self.follows_on else 0
        if self.setup.processes > 1:
            self.share = budget.playouts // self.setup.processes
            if not budget.is_only_timed():
                budget = budget.less((self.setup.processes - 1) * self.share)
        self.budget = budget.at_most(MAX_PLAYOUTS - self.reused)

    def load(self, root: Root, afresh: bool) -> None:
        """Make this the root of each game, and start from bare trees if `afresh`."""
        self.root = root
        for game in self.games:
            game.load(root)
        for worker in self.workers:
            if afresh and worker.number == 0:
                worker.reset(True)
            worker.search.total_depth = 0

    def searching(self) -> AbstractContextManager[object]:
        """Afterwards the frame shows the root."""
        return self.game.searching()

    def start(self) -> None:
        for worker in self.workers:
            worker.search.planned = self.budget.playouts // len(self.trees)
            worker.search.is_timed = self.budget.deadline < math.inf
            worker.search.start()

    def search(self, budget: Budget) -> None:
        """Spend a budget, in rounds between which the trees get more room."""
        workers, is_timed = len(self.workers), budget.deadline < math.inf
        part = budget.at_most(-(-_FIRST_ROUND // workers) * workers) if is_timed else budget
        while True:
            began = budget.clock()
            self.reserve(part.playouts)
            self.grow(part)
            if part is budget or self.tree.finished or (now := budget.clock()) >= budget.deadline:
                return
            expected = part.playouts * (budget.deadline - now) / max(now - began, 1e-6)
            budget = budget.less(part.playouts)
            part = budget.at_most(_FIRST_ROUND + int(1.5 * expected))

    def grow(self, budget: Budget) -> None:
        """Run the loop, for at least one playout."""
        self.workers[0].run(budget)

    def statistics(self) -> RootStatistics:
        each = (reading.statistics(tree, self.frame) for tree in self.trees)
        return functools.reduce(RootStatistics.merged, each)

    def finish(self) -> int:
        return self.choose(ROOT, self._every_action, self.rng)

    def conclude(self, best: int) -> int:
        self.player = self.frame.player
        return best

    def choose(self, node: int, allowed: np.ndarray, rng: Random) -> int:
        """The best of a node's allowed moves, or NO_MOVE if none of them was tried."""
        search = self.workers[0].search
        search.choose(node, allowed, rng)
        return search.path.action

    def assess(self, best: int) -> Assessment:
        (visits, totals), search = self.statistics(), self.workers[0].search
        # With a generator of its own, so that asking for a result changes no later move.
        search.choose(ROOT, self._every_action, Random())
        # A move that was never tried can still be the last way out.
        value = float(totals[best]) / visits[best] if visits[best] else totals.sum() / visits.sum()
        unproven = np.full(len(visits), np.nan)
        return Assessment(float(value), search.policy / search.policy.sum(), unproven)

    def details(self, best: int) -> Details:
        rng = Random()
        line = reading.line(self.tree, best, lambda n: self.choose(n, self._every_action, rng))
        if not self.setup.has_one_observer:  # what comes after the move depends on the deal
            del line[1:]
        return Details(reading.estimates(self.trees, self.frame, self.inherited), line)

    @property
    def mean_depth(self) -> float:
        return sum(worker.search.total_depth for worker in self.workers) / self.playouts

    def forget(self) -> None:
        self.played = None
        for extension in self.setup.extensions:
            extension.forget()

    def recall(self, memory: Memory) -> None:
        for extension in self.setup.extensions:
            extension.recall(memory)

    @property
    def playouts(self) -> int:
        return self._root_visits() - self.reused

    @property
    def is_solved(self) -> bool:
        return self.tree.finished

    def extension(self, kind: type[Kind]) -> Kind | None:
        return next((each for each in self.setup.extensions if isinstance(each, kind)), None)

    def find(self, kind: type[State]) -> list[State]:
        """The workers' structs of this class."""
        if kind not in self._found:
            self._found[kind] = [state for worker in self.workers for state in worker.find(kind)]
        return self._found[kind]

    def reserve(self, playouts: int) -> None:
        for tree in self.trees:
            tree.reserve(math.ceil(playouts / len(self.trees)))

    def _root_visits(self) -> int:
        return sum(int(tree.nodes["visits"][ROOT]) for tree in self.trees)
