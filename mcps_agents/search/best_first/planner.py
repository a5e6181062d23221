"""The planner that `strong` takes where its weights ask for a best-first search."""

import math
from contextlib import AbstractContextManager

import numpy as np

from mcps_adapters.python.root import CopiedRoot
from mcps_adapters.root import Root
from mcps_adapters.settings import Settings
from mcps_agents.models.weights import BEST_FIRST, Weights
from mcps_agents.search.adviser import Adviser, besides_advice
from mcps_agents.search.best_first import graph as graphs
from mcps_agents.search.best_first import loop
from mcps_agents.search.best_first.graph import IDLE, NONE, ROOT, UNPROVEN, Graph
from mcps_agents.search.budget import Budget
from mcps_agents.search.extension import Setup
from mcps_agents.search.options import warn_unused
from mcps_agents.search.planner import (
    FOR_ANY_PLANNER,
    PARALLEL,
    Assessment,
    Details,
    Memory,
    Planner,
    RootStatistics,
)
from mcps_agents.search.result import Estimate
from mcps_envs.native.compiler import compile_for
from mcps_envs.native.random import Random
from mcps_envs.native.vectors import aligned

_EXPLORATION = 0.8  # in units of the model's typical error
_CAUTION = 0.3  # in the same units: what the last choice holds against a move with one visit
_HEEDED = FOR_ANY_PLANNER | {"weights", "temperature", "horizon", "discount", "max_return"}


class BestFirst(Planner):
    name = "best-first search"

    @staticmethod
    def suits(setup: Setup) -> bool:
        """Whoever sets an option of the tree search gets that, guided by the same model."""
        options = setup.options
        given = besides_advice(options)
        has_weights = options.knowledge and options.weights and given <= _HEEDED
        return bool(has_weights) and options.weights.search == BEST_FIRST

    def __init__(self, setup: Setup, root: Root, capacity: int, rng: Random) -> None:
        super().__init__(root, capacity, rng)
        options, has_keys = setup.options, root.traits.compiled
        weights: Weights = options.weights
        reason = "a tree search, and these weights ask for a best-first one"
        warn_unused(dict.fromkeys(options.given & PARALLEL, reason))
        self._game = game = root.new_game(
            Settings(
                horizon=options.horizon,
                discount=options.discount
                if "discount" in options.given
                else weights.model.discount,
                max_return=options.max_return,
                proves=True,
                observes=True,
                glances=weights.model.glances,
                keys="state" if has_keys else None,
            )
        )
        self._frame = frame = game.frame
        frame.rng, self.legal, self._error = rng, frame.legal, weights.model.typical_error
        self._graph = Graph(frame, capacity, options.max_memory)
        self._search = search = loop.Search(
            graph=self._graph,
            evaluator=weights.evaluator(root, game, 1),
            frame=frame,
            exploration=_EXPLORATION * self._error,
            has_keys=has_keys,
            has_priors=not root.traits.compiled,  # where a step is cheap, priors only cost time
            has_idle_moves=weights.model.has_idle_moves,
            simulations=np.zeros(frame.num_actions, np.int64),
            nodes=aligned((options.horizon + 1,), np.int32),
            edges=aligned((options.horizon + 1,), np.int32),
        )
        self._adviser = (
            Adviser(options.evaluator, root, game) if options.evaluator is not None else None
        )
        search.nodes[0] = ROOT
        search.simulate = game.method(loop.simulate, search)
        compile_for(graphs.clear, self._graph, 0)
        for step in loop.select, loop.arrive, loop.back_up:
            compile_for(step, search)

    def take_up(self, root: Root, budget: Budget) -> None:
        self._earlier, self.root, self.budget = self.root, root, budget
        self._game.load(root)

    def searching(self) -> AbstractContextManager[object]:
        return self._game.searching()

    def start(self) -> None:
        search, state, self.played = self._search, self._state_after(self.played), None
        self._game.restart()
        self.player = self._frame.player
        if self._adviser:
            self._adviser.ask(self.root)
        graphs.clear(self._graph, self.player)
        if search.has_keys:
            self._game.find_key()
        self._graph.nodes["state"][ROOT] = self._frame.key or state
        search.simulations[:] = search.total_depth = 0
        search.is_finished = search.is_expanding = False

    def search(self, budget: Budget) -> None:
        search, game = self._search, self._game
        for batch in budget.batches(1):
            search.left = batch
            with game.until(budget.clock, budget.deadline if search.total_depth else math.inf):
                search.simulate(game)
            if search.is_finished:
                return

    def statistics(self) -> RootStatistics:
        visits = self._search.simulations.copy()
        return RootStatistics(visits, visits * np.nan_to_num(self._root_values()[0]))

    def finish(self) -> int:
        if self._adviser:
            _, edges, values = self._tried(ROOT)
            self._adviser.judge(edges["action"], values)
        return int(self._graph.edges["action"][self._best_edge(ROOT)])

    def draw(self, best: int, weights: np.ndarray, temperature: float) -> int:
        return super().draw(best, self._policy(best), temperature)

    def assess(self, best: int) -> Assessment:
        values, proven_values = self._root_values()
        is_proven = self._graph.nodes["proof"][ROOT] != UNPROVEN
        is_proven &= not np.isnan(proven_values[best])
        proven = bool(is_proven) and self._game.omits_nothing_above(values[best])
        return Assessment(float(values[best]), self._policy(best), proven_values, proven)

    def details(self, best: int) -> Details:
        graph, node, line = self._graph, ROOT, []
        while (edge := self._best_edge(node)) != NONE:
            line.append((int(graph.nodes["player"][node]), int(graph.edges["action"][edge])))
            outcome = graph.links[graph.edges["first_link"][edge]]
            if outcome["next"] != NONE:  # chance decides what follows
                break
            node = outcome["node"]
        direct = Estimate(self._root_values()[0], self._search.simulations.copy())
        none = Estimate.of(*np.zeros((2, self._frame.num_actions)))
        return Details((direct, none, none), line)

    def forget(self) -> None:
        self.played = None
        self._search.evaluator.forget()
        self.recall({})

    def recall(self, memory: Memory) -> None:
        if self._adviser:
            self._adviser.shortfalls = memory.setdefault(Adviser, [])

    @property
    def playouts(self) -> int:
        return int(self._search.simulations.sum())

    @property
    def is_solved(self) -> bool:
        return self._search.is_finished

    @property
    def mean_depth(self) -> float:
        return self._search.total_depth / self.playouts

    def _state_after(self, action: int | None) -> int:
        """The new root's `state`, if the last search's move has surely led to it, or else 0.

        A Gymnasium env does not show its root, so only this tells which moves there are idle.
        """
        root, earlier = self.root, self._earlier
        if action is None or not self._search.has_idle_moves:
            return 0
        if not (isinstance(root, CopiedRoot) and isinstance(earlier, CopiedRoot)):
            return 0
        graph, (_, edges, _) = self._graph, self._tried(ROOT)
        links = graph.links[edges["first_link"][edges["action"] == action]]
        nodes = graph.nodes[links["node"][links["next"] == NONE]]
        state = int(nodes["state"][nodes["player"] == self.player].sum())
        return state if state and root.follows(earlier, [action]) else 0

    def _tried(self, node: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A node's edges that have a value: their numbers, their rows, and the mover's values."""
        graph, at = self._graph, self._graph.nodes[node]
        numbers = np.arange(at["first_edge"], at["first_edge"] + at["tried"])
        return numbers, graph.edges[numbers], graph.edge_values[numbers, at["player"]]

    def _best_edge(self, node: int) -> int:
        """Among equals, it wins soonest and loses latest."""
        numbers, edges, values = self._tried(node)
        if not len(numbers):
            return NONE
        is_open = edges["proof"] == UNPROVEN
        caution = _CAUTION
        if self._adviser and node == ROOT:
            caution += self._adviser.doubts[edges["action"]]
        doubt = caution * self._error * is_open / np.sqrt(edges["visits"])
        worth = np.maximum(values - doubt, -self._frame.max_return)
        worth[edges["proof"] == IDLE] = -np.inf
        delay = np.where(is_open, self._frame.horizon, edges["proof"])
        return int(numbers[np.lexsort((np.where(values > 0, -delay, delay), worth))[-1]])

    def _root_values(self) -> tuple[np.ndarray, np.ndarray]:
        """For each action, its value and its proven value, or NaN."""
        _, edges, tried = self._tried(ROOT)
        values, proven = np.full((2, self._frame.num_actions), np.nan)
        values[edges["action"]] = tried
        # To rule out idle moves is a guess: putting off a loss may end in a draw.
        if self._frame.discount == 1 and not self._search.has_idle_moves:
            proven[edges["action"]] = np.where(edges["proof"] >= 0, tried, np.nan)
        return values, proven

    def _policy(self, best: int) -> np.ndarray:
        """The visits, but none for a move that is proven worse, and the most for the best."""
        (values, proven), visits = self._root_values(), self._search.simulations
        is_out = (proven < values[best]) | (
            np.isnan(proven) & (proven[best] >= self._frame.max_return)
        )
        weights = np.where(is_out, 0, visits)
        weights[best] = weights.max() + 1
        return weights / weights.sum()
