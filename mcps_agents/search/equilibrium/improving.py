"""Improving a learned mixture by one more step of mirror descent (Sokota and others, 2024).

A deal weighs as much as the strategy would have made the others' moves in it. Each legal move is
tried in every deal. Then all players follow the strategy, each by their own information, so nobody
answers the mover's real hand. The mixture shifts towards the moves that did well, but not all the
way, as a best response to one strategy is easy to exploit.
"""

import math
import random

import numpy as np

from mcps_adapters.information.recall import tree_of
from mcps_adapters.information.state import FIRST, InformationState
from mcps_adapters.information.tree import CHANCE
from mcps_adapters.information.worlds import World, worlds_of
from mcps_adapters.root import Root
from mcps_agents.models.strategies.network import Network
from mcps_agents.models.strategies.strategy import Mixture, Strategy, place_of
from mcps_agents.search.budget import Budget
from mcps_agents.search.equilibrium.planners import LearnedMixture
from mcps_agents.search.planner import Details, RootStatistics, new_generator
from mcps_agents.search.result import Estimate
from mcps_envs import GAME_OVER
from mcps_envs.native.random import Random

# For an advantage of the network's scale. Against opponents, a longer step is more exploitable.
_STEP, _TEAMS_STEP = 1.0, 30.0
_DOUBT = 20  # deals, with so many of which the step is halved
_TURNS = 2  # of the mover's after this one, at the last of which the network's value ends a playout
_MOST_KEPT = 50_000  # mixtures, within one move


class ImprovedMixture(LearnedMixture):
    name = "improved mixture"

    @staticmethod
    def suits(strategy: Strategy, env: object) -> bool:
        """A table is an equilibrium already, which a search could only make worse."""
        return isinstance(strategy, Network) and worlds_of(env) is not None

    def __init__(self, strategy: Strategy, root: Root, capacity: int, rng: Random) -> None:
        super().__init__(strategy, root, capacity, rng)
        assert isinstance(strategy, Network)
        self._scale = strategy.scale

    def take_up(self, root: Root, budget: Budget) -> None:
        super().take_up(root, budget)
        self._worlds = worlds_of(root.env)
        self._step = _STEP if (tree := tree_of(root.env)) and tree.has_opponents else _TEAMS_STEP
        self._generator, self._known = new_generator(self.rng), dict[int, Mixture]()
        self._logs: list[float] = []  # [deal]: of its weight
        self._returns: list[list[float]] = []  # [deal, legal move]

    def search(self, budget: Budget) -> None:
        legal = self._state.legal
        for _ in range(budget.playouts // len(legal) if len(legal) > 1 else 0):
            if budget.is_late() or not (world := self._worlds and self._worlds(self._generator)):
                return
            others = (turn for turn in world.past if turn[0].player != self.player)
            odds = (self._ask(state).odds[state.legal.index(move)] for state, move in others)
            self._logs.append(sum(math.log(each + 1e-9) for each in odds) - world.log_bias)
            seed = self._generator.bit_generator.random_raw()
            self._returns.append([self._play_out(world, move, seed) for move in legal])

    def statistics(self) -> RootStatistics:
        visits, totals = super().statistics()
        if self._logs:
            visits[self._state.legal] = len(self._logs)
            totals[self._state.legal] = len(self._logs) * (self._weights() @ self._returns)
        return RootStatistics(visits, totals)

    def mixture(self) -> Mixture:
        learned = super().mixture()
        if not self._logs:
            return learned
        values = (weights := self._weights()) @ self._returns
        deals = 1 / (weights @ weights)  # of equal weight, that would tell as much
        step = self._step / self._scale * deals / (deals + _DOUBT)
        odds = (learned.odds + 1e-9) * np.exp(step * (values - values.max()))
        return Mixture(odds / odds.sum(), float(odds @ values / odds.sum()))

    def details(self, best: int) -> Details:
        (_, none, _), line = super().details(best)
        return Details((Estimate.of(*self.statistics()), none, none), line)

    def _weights(self) -> np.ndarray:
        weights = np.exp(np.subtract(self._logs, max(self._logs)))
        return weights / weights.sum()

    def _play_out(self, world: World, move: int, seed: int) -> float:
        uniform, node, turns = random.Random(seed).random, world.node, 0
        lasts = {state.player: (state, action) for state, action in world.past}
        while node.player != GAME_OVER:
            if node.player == CHANCE:
                node = node.child(node.moves()[place_of(uniform(), np.array(node.odds()))])
                continue
            before = lasts.get(node.player, (None, FIRST))
            state = InformationState(node.player, node.seen(), node.moves(), *before)
            turns += node.player == self.player
            if node.player == self.player and turns == 1:
                action = move
            elif turns > _TURNS:
                return node.returns()[self.player] + self._ask(state).value
            else:
                action = state.legal[place_of(uniform(), self._ask(state).odds)]
            lasts[node.player], node = (state, action), node.child(action)
        return node.returns()[self.player]

    def _ask(self, state: InformationState) -> Mixture:
        if (known := self._known.get(state.key)) is None:
            known = self._strategy.mixture(state)
            if len(self._known) < _MOST_KEPT:
                self._known[state.key] = known
        return known
