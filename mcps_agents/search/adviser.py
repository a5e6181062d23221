"""A user's evaluator in a planner that is too quick to wait for it at every position.

So it is asked once a move, and decides between the root's moves that the planner finds about equal.
"""

from typing import Any, NamedTuple

import numpy as np

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.game import Game
from mcps_adapters.reading.moves import without_mask
from mcps_adapters.root import Root
from mcps_agents.models.evaluator import checked_answer
from mcps_agents.models.function import Function, FunctionEvaluator
from mcps_agents.search.options import Values

_MOST_DOUBT = 0.3  # as much as the best-first search holds against a move with one visit
_REMEMBERED = 20  # moves
_USELESS = 0.33  # a shortfall, as a share of the span of the moves' values, that earns no say


def besides_advice(options: Values) -> frozenset[str]:
    """The options that the user gave, but for an evaluator that may only advise."""
    return options.given - {"evaluator"} if options.evaluator_trust == "auto" else options.given


class _Env(NamedTuple):
    """Shows the root in place of a twin that has no observations."""

    env: Any

    def publish(self) -> None:
        pass

    def observe(self) -> object:
        return without_mask(self.env.observe(self.env.agent_selection))


class Adviser:
    def __init__(self, function: Function, root: Root, game: Game) -> None:
        self._evaluator, self._game = FunctionEvaluator(function, root, game, 1), game
        self.shortfalls: list[float] = []
        """For each earlier move, how much worse than the best move its choice was found."""

    def ask(self, root: Root) -> None:
        """The game must stand at the root."""
        evaluator = self._evaluator
        is_blind = isinstance(root, CompiledRoot) and not root.position.planes
        evaluator.show(_Env(root.env) if is_blind else self._game, 0)
        evaluator.masks[0] = self._game.frame.legal[: evaluator.masks.shape[1]]
        checked_answer(evaluator)
        priors, shortfall = evaluator.priors[0], np.mean([_USELESS, *self.shortfalls])
        share = _MOST_DOUBT * max(1 - shortfall / _USELESS, 0)
        self.favourite = int(priors.argmax())
        self.doubts = share * (priors.max() - priors)
        """[action]: what it holds against each move, in units of the own model's typical error"""

    def judge(self, actions: np.ndarray, values: np.ndarray) -> None:
        """Record how far its priors fall short of the best of the values that the search found."""
        if span := np.ptp(values):
            shortfall = self._evaluator.priors[0, actions] @ (values.max() - values) / span
            self.shortfalls[:] = [*self.shortfalls[-_REMEMBERED:], float(shortfall)]
