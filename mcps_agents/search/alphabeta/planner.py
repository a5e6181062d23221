"""The planner that `strong` takes in a game that can value any position, and asks for it."""

from contextlib import AbstractContextManager

import numpy as np

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.frame import MAX_MARKS
from mcps_adapters.root import Root
from mcps_adapters.settings import Settings
from mcps_agents.search.adviser import Adviser, besides_advice
from mcps_agents.search.alphabeta import loop, selective
from mcps_agents.search.alphabeta.deepening import Deepening
from mcps_agents.search.budget import Budget
from mcps_agents.search.extension import Setup
from mcps_agents.search.options import Need, OptionSet, option, warn_unused
from mcps_agents.search.planner import (
    FOR_ANY_PLANNER,
    PARALLEL,
    Assessment,
    Details,
    Planner,
    RootStatistics,
    new_generator,
)
from mcps_agents.search.result import Estimate
from mcps_agents.search.storage.tree import NO_MOVE
from mcps_envs import checks
from mcps_envs.native.random import Random
from mcps_envs.native.structs import bind
from mcps_envs.rules import Coding

_HEEDED = FOR_ANY_PLANNER | {"alpha_beta"}
_MOST_SLOTS = 2**20


def has_no_tree_option(setup: Setup) -> bool:
    return setup.options.knowledge and besides_advice(setup.options) <= _HEEDED


class Options(OptionSet):
    alpha_beta: bool = option(
        False, checks.flag, needs=Need("the tree's options at their defaults", has_no_tree_option)
    )


class SelectiveAlphaBeta(Planner):
    """Each move that it makes counts as a playout."""

    name = "alpha-beta"

    @staticmethod
    def suits(setup: Setup, root: Root) -> bool:
        if not (getattr(setup.options, "alpha_beta", False) and has_no_tree_option(setup)):
            return False
        if isinstance(root, CompiledRoot) and not (root.traits.chance or root.traits.secrets):
            rules, players = root.position.rules, len(root.position.state["rewards"])
            if rules.knowledge.evaluate and rules.max_return and players == 2:
                return True
        raise ValueError(
            "alpha_beta needs a compiled game of two players, with no chance or secrets, that has "
            "a max_return and Knowledge(evaluate=...)."
        )

    def __init__(self, setup: Setup, root: Root, capacity: int, rng: Random) -> None:
        super().__init__(root, capacity, rng)
        reason = "a tree search, and this game asks for alpha-beta"
        warn_unused(dict.fromkeys(setup.options.given & PARALLEL, reason))
        settings = Settings(proves=True, keys="state", rates=True, informed=True)
        self._game = game = _without_codes(root).new_game(settings)
        game.frame.rng, self.legal = rng, game.frame.legal
        slots = min(capacity, setup.options.max_memory // loop.KNOWN.itemsize, _MOST_SLOTS)
        self._minimax = minimax = loop.new_minimax(game, MAX_MARKS - 1, slots)
        minimax.estimates, minimax.playouts = True, 1
        minimax.estimate = game.method(loop.estimate_by_playouts, minimax)
        self._selective = selective.Selective(minimax, game)  # a method holds only its address
        minimax.pick = bind(selective.pick, self._selective)
        evaluator = setup.options.evaluator
        self._adviser = None if evaluator is None else Adviser(evaluator, root, game)

    def take_up(self, root: Root, budget: Budget) -> None:
        self.root, self.budget = root, budget
        self._game.load(_without_codes(root))

    def searching(self) -> AbstractContextManager[object]:
        return self._game.searching()

    def start(self) -> None:
        self._minimax.lines[:, 0] = self._minimax.efforts[:] = 0
        first = NO_MOVE
        if self._adviser:
            self._game.restart()
            self._adviser.ask(self.root)
            first = self._adviser.favourite
        self._rounds = Deepening(self._game, self._minimax, new_generator(self.rng), first)
        self.player = self._minimax.player

    def search(self, budget: Budget) -> None:
        self._rounds.search(budget)
        if not self._rounds.is_proven:
            self._rounds.take_stock()

    def statistics(self) -> RootStatistics:
        """The best move's value is known, and the others' only to be no higher."""
        visits = self._minimax.efforts.copy()
        return RootStatistics(visits, visits * self._rounds.value)

    def finish(self) -> int:
        return self._rounds.action

    def assess(self, best: int) -> Assessment:
        rounds, is_best = self._rounds, np.arange(len(self._minimax.efforts)) == best
        proven_values = np.where(is_best & rounds.is_proven, rounds.value, np.nan)
        proven = rounds.is_proven and self._game.omits_nothing_above(rounds.value)
        return Assessment(rounds.value, is_best.astype(float), proven_values, proven)

    def details(self, best: int) -> Details:
        visits, line = self.statistics().visits, []
        with self._game.searching():
            self._game.restart()
            for action in self._rounds.line:
                line.append((self._game.frame.player, action))
                self._game.play(action)
        means = np.where(np.arange(len(visits)) == best, self._rounds.value, np.nan)
        none = Estimate.of(*np.zeros((2, len(visits))))
        return Details((Estimate(means, visits), none, none), line)

    def forget(self) -> None:
        self.played = None

    @property
    def is_solved(self) -> bool:
        return self._rounds.is_finished

    @property
    def mean_depth(self) -> float:
        return self._rounds.depth


def _without_codes(root: Root) -> CompiledRoot:
    """No statistics are shared here, so the moves' codes would only cost time."""
    assert isinstance(root, CompiledRoot)
    coding = Coding(None, len(root.position.mask))
    return CompiledRoot(root.route, root.position._replace(coding=coding))
