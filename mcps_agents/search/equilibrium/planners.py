"""The planners that draw a move from a mixture: a learned one, or one that they solve for."""

import contextlib
import math
from collections.abc import Hashable
from typing import NoReturn

import numpy as np

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.information.recall import recall, tree_of
from mcps_adapters.information.state import InformationState
from mcps_adapters.information.tree import GameTree
from mcps_adapters.openspiel.route import SpielRoot
from mcps_adapters.reading.actions import Numbering
from mcps_adapters.reading.moves import Seat
from mcps_adapters.root import Action, Root, Traits
from mcps_adapters.settings import Settings
from mcps_agents.models.strategies.strategy import Mixture, Strategy, place_of, sharpened
from mcps_agents.search.budget import Budget
from mcps_agents.search.equilibrium.cfr import Solver
from mcps_agents.search.equilibrium.sequence_form import SequenceForm, TooLarge, listed
from mcps_agents.search.extension import Setup
from mcps_agents.search.options import Values
from mcps_agents.search.planner import (
    FOR_ANY_PLANNER,
    Assessment,
    Details,
    Planner,
    RootStatistics,
    new_generator,
)
from mcps_agents.search.result import Estimate
from mcps_envs.native.random import Random
from mcps_envs.rules import new_flags

HEEDED = FOR_ANY_PLANNER | {"weights", "temperature"}
"""Whoever sets any other option gets a tree search."""

_LEAVES_A_PLAYOUT = 500  # the solver passes so many in about the time of one
_PLAYOUTS_A_SECOND = 1e5
_ITERATIONS = 30, 10_000  # the least and the most
_MOST_LEAVES = 300_000
_KEPT_GAMES = 4
_forms: dict[Hashable, SequenceForm | int] = {}  # for each game, or too few leaves to list it


class ObservedRoot(Root):
    """A position of which only the mover's information state is known. Nothing can simulate it."""

    route, traits = "observations", Traits(compiled=False, secrets=True)

    def __init__(self, env: object, state: InformationState, actions: Numbering) -> None:
        self.env, self.state, self.actions = env, state, actions

    @property
    def kind(self) -> Hashable:
        return self.route, type(self.env).__name__

    def new_game(self, settings: Settings) -> NoReturn:
        raise ValueError("Weights for a game with secrets play a mixture, and simulate nothing.")

    def env_action(self, player: int, index: int) -> Action:
        return self.actions.action(index)


class LearnedMixture(Planner):
    """It plays a strategy as it is."""

    name = "learned mixture"
    _mixture: Mixture

    def __init__(self, strategy: Strategy, root: Root, capacity: int, rng: Random) -> None:
        super().__init__(root, capacity, rng)
        self._strategy = strategy
        strategy.prepare()

    def take_up(self, root: Root, budget: Budget) -> None:
        self.root, self.budget = root, budget
        if isinstance(root, ObservedRoot):
            self._state, self._size = root.state, root.actions.size
        elif state := recall(_game_of(root), self._strategy.reads_numbers):
            self._state, self._size = state, _size_of(root)
        else:
            raise ValueError("Give weights for a game with secrets to the agent, not to the game.")
        self.player, self.legal = self._state.player, new_flags(self._size)
        self.legal[self._state.legal] = 1

    def searching(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def search(self, budget: Budget) -> None:
        pass

    def statistics(self) -> RootStatistics:
        return RootStatistics(np.zeros(self._size, np.int64), np.zeros(self._size))

    def mixture(self) -> Mixture:
        return self._strategy.mixture(self._state)

    def finish(self) -> int:
        self._mixture = self.mixture()
        return self._draw(self._mixture.odds)

    def draw(self, best: int, weights: np.ndarray, temperature: float) -> int:
        """A temperature flattens the mixture, which is what 0 plays."""
        return self._draw(sharpened(self._mixture.odds, 1 + temperature))

    def assess(self, best: int) -> Assessment:
        policy = np.zeros(self._size)
        policy[self._state.legal] = self._mixture.odds
        return Assessment(self._mixture.value, policy, np.full(self._size, np.nan))

    def details(self, best: int) -> Details:
        none = Estimate.of(*self.statistics())
        return Details((none, none, none), [(self.player, best)])

    def forget(self) -> None:
        pass

    @property
    def is_solved(self) -> bool:
        return True

    @property
    def mean_depth(self) -> float:
        return 0.0

    def _draw(self, odds: np.ndarray) -> int:
        return self._state.legal[place_of(new_generator(self.rng).random(), odds)]


class Equilibrium(LearnedMixture):
    """Solves the whole game from its first move, as only that tells what each deal is worth now.

    In the solution, each player acts on their own information alone. So a deal weighs as much as
    the others would have played it this way, and no opponent answers the mover's real hand.
    """

    name = "regret minimisation"

    @staticmethod
    def form_for(options: Values, root: Root, playouts: int, seconds: float) -> SequenceForm | None:
        """That of a zero-sum game for two, if the budget buys enough iterations in it."""
        is_wanted = options.knowledge and options.information_sets and options.given <= HEEDED
        if not (is_wanted and root.traits.secrets and (game := _game_of(root))):
            return None
        if not ((tree := tree_of(game)) and tree.players == 2 and tree.is_zero_sum):
            return None
        work = min(playouts, seconds * _PLAYOUTS_A_SECOND) * _LEAVES_A_PLAYOUT
        return _form_of(tree, min(int(work / _ITERATIONS[0]), _MOST_LEAVES))

    def __init__(self, form: SequenceForm, root: Root, capacity: int, rng: Random) -> None:
        self._solver, self._is_timed = Solver(form), False
        self._solver.iterate(1)  # which compiles
        super().__init__(self._solver.table(), root, capacity, rng)
        self._shown = 1  # the iterations that the strategy is of

    def take_up(self, root: Root, budget: Budget) -> None:
        """The solution is kept. Later moves improve it only if the clock had cut it short."""
        super().take_up(root, budget)
        form, self._is_timed = self._solver.form, budget.deadline < math.inf
        wanted = budget.playouts * _LEAVES_A_PLAYOUT // len(form.lasts)
        self._wanted = min(max(wanted, _ITERATIONS[0]), _ITERATIONS[1])
        if self._solver.iterations > self._wanted:
            self._solver = Solver(form)

    def search(self, budget: Budget) -> None:
        if left := self._wanted - self._solver.iterations:
            for batch in budget._replace(playouts=left).batches(1):
                self._solver.iterate(batch)

    def mixture(self) -> Mixture:
        if self._shown != self._solver.iterations:
            self._strategy, self._shown = self._solver.table(), self._solver.iterations
        return super().mixture()

    def forget(self) -> None:
        if self._is_timed:
            self._solver = Solver(self._solver.form)


def strategy_of(setup: Setup) -> Strategy | None:
    weights = setup.options.weights
    return weights.strategy if weights and setup.options.evaluator is None else None


def _form_of(tree: GameTree, most_leaves: int) -> SequenceForm | None:
    known = _forms.pop(tree.key, 0)
    if isinstance(known, int) and known < most_leaves:
        try:
            known = listed(tree, most_leaves)
        except TooLarge:
            known = most_leaves
    _forms[tree.key] = known
    for key in [*_forms][:-_KEPT_GAMES]:
        _forms.pop(key, None)
    return None if isinstance(known, int) or len(known.lasts) > most_leaves else known


def _game_of(root: Root) -> object:
    """What `recall` and `tree_of` take."""
    if isinstance(root, SpielRoot):
        return Seat(root.simulator.root, root.simulator.mover)
    return root.position if isinstance(root, CompiledRoot) else None


def _size_of(root: Root) -> int:
    if isinstance(root, CompiledRoot):
        return len(root.position.mask)
    return root.simulator.num_actions  # type: ignore[attr-defined]
