"""Limiting what a move's shared statistics count for, and finding out how far to trust them.

Each search compares two means for the root's moves: the direct one, and AMAF without the direct
playouts. Where they differ by more than chance explains, the order of moves matters. If that excess
has a variance of 1/k of one playout's, shared statistics are worth k playouts at the most.

That test is also passed by statistics that say nothing, wherever the root's moves are about as good
as each other. So it also asks whether the two means go together: see `Evidence.ceiling`.
"""

import math
from collections.abc import Callable

import numpy as np

from mcps_agents.search.core.moves import Moves
from mcps_agents.search.extension import Extension, Setup, Term
from mcps_agents.search.extensions import exploration
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.planner import Memory
from mcps_agents.search.reading import estimates
from mcps_agents.search.result import Estimate
from mcps_agents.search.rules import grave, mcps
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import kernel
from mcps_envs.native.vectors import Vector

# A direct mean also drifts from AMAF as its subtree finds good moves. So much is harmless.
_HARMLESS = 0.01
_MOST_WEIGHT = 1_000  # of one search, in playouts, so that a long one does not outvote all others
_GUESS_WEIGHT = 500
_MEMORY = 0.9  # what each search leaves of the earlier ones' weight
_LEAST_VARIANCE = 0.05  # of returns from 0 to 1. Below it the game is decided, and shows nothing.
_CONTRARY = -1.5  # standard errors of a correlation, below which AMAF is taken to say nothing
_NARROW = 4  # moves, among which such statistics count for one playout


def _trust(name: str, value: object) -> str | float:
    if isinstance(value, str):
        return checks.one_of(name, value, ["auto"])
    return checks.number(name, value, 1e-3, 1e9)


class Options(OptionSet):
    trust: float | str | None = option(None, _trust)


@kernel
def formula(parameters: grave.Parameters, moves: Moves) -> Vector:
    """To count m shared playouts as m k / (m + k) is GRAVE's formula, with a bias of 1 / k."""
    if parameters.bias == 0:
        return mcps.formula(parameters, moves)
    return grave.formula(parameters, moves)


class Trust(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return options.trust is not None

    def __init__(self, options: Options, setup: Setup) -> None:
        self.options = options
        self.forget()

    def attach(self, worker: Worker) -> None:
        worker.formula = Term(formula, grave.Parameters())

    def forget(self) -> None:
        self._evidence = Evidence()

    def recall(self, memory: Memory) -> None:
        self._evidence = memory.setdefault(Evidence, self._evidence)

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        trust = self.options.trust
        if not isinstance(trust, float):
            planner.game.restart()
            legal_moves = int(np.count_nonzero(planner.frame.legal))
            trust = min(self._evidence.trust(legal_moves), self._evidence.ceiling(legal_moves))
        for parameters in planner.find(grave.Parameters):
            parameters.bias = 1 / trust
        for term in planner.find(exploration.Parameters):
            term.equivalent_visits = max(trust, 1.0)
        inner()

    def conclude(self, planner: TreePlanner, inner: Callable[[int], int], best: int) -> int:
        if self.options.trust == "auto":
            tree, player = planner.tree, planner.frame.player
            direct, amaf, _ = estimates(planner.trees, planner.frame)
            self._evidence.add(direct, amaf, tree.lowest[player], tree.highest[player])
        return inner(best)


class Evidence:
    """The excess variance, as a weighted mean over the searches so far."""

    def __init__(self) -> None:
        self._total = self._weight = 0.0
        self._scatter = np.zeros((2, 2))  # sums of products of the direct and the shared means
        self._freedom = 0.0  # its degrees of freedom

    def trust(self, legal_moves: int) -> float:
        guess = 1 / (3 * legal_moves)  # the fewer the moves, the more their order tends to matter
        excess = (self._total + guess * _GUESS_WEIGHT) / (self._weight + _GUESS_WEIGHT)
        return max(1 / (excess - _HARMLESS), 1.0) if excess > _HARMLESS else math.inf

    def ceiling(self, legal_moves: int) -> float:
        """The most trust for shared means that tell nothing about their moves.

        In Mancala nearly every playout holds every code. So each shared mean is that of the whole
        search, which drowns the direct means and stifles exploration. The sign of this is that a
        good move's other playouts, which began with worse moves, look bad. Among many moves the
        ceiling is high, as there is then little else to go by.
        """
        (direct, joint), (_, shared) = self._scatter
        if joint * math.sqrt(self._freedom) >= _CONTRARY * math.sqrt(direct * shared):
            return math.inf
        return max((legal_moves / _NARROW) ** 2, 1.0)

    def add(self, direct: Estimate, amaf: Estimate, lowest: float, highest: float) -> None:
        others = amaf.count - direct.count
        usable = (direct.count >= 2) & (others >= 5)
        if np.count_nonzero(usable) < 2 or lowest == highest:
            return
        visits, means, others = direct.count[usable], direct.mean[usable], others[usable]
        shared = (amaf.mean[usable] * amaf.count[usable] - means * visits) / others
        mean = means @ visits / visits.sum()
        variance = (highest - mean) * (mean - lowest)  # exact for wins and losses, and else a bound
        if variance < _LEAST_VARIANCE * (highest - lowest) ** 2:
            return
        self._scatter = _MEMORY * self._scatter + np.cov(means, shared) * (len(means) - 1)
        self._freedom = _MEMORY * self._freedom + len(means) - 1
        # DerSimonian and Laird's estimate. An offset that all moves share misleads no choice.
        weights, errors = 1 / (1 / visits + 1 / others), means - shared
        errors -= weights @ errors / weights.sum()
        excess = weights @ errors**2 / variance - (len(errors) - 1)
        weight = weights.sum() - weights @ weights / weights.sum()
        share = min(_MOST_WEIGHT / weight, 1.0)
        self._total = _MEMORY * self._total + share * excess
        self._weight = _MEMORY * self._weight + share * weight
