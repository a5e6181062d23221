"""Priors and values from a user's evaluator, which is given the leaves in batches."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mcps_agents.search.budget import Budget
from mcps_agents.search.core.memory import NONE
from mcps_agents.search.core.tree import ROOT
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.extensions import priors
from mcps_agents.search.extensions.evaluator.answers import ask
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.worker import Leaf
from mcps_envs import checks
from mcps_envs.rules import GAME_OVER

_EVALUATOR = "an evaluator", lambda options, _: options.evaluator is not None


def _heeds_priors(options: Any, setup: Setup) -> bool:
    return setup.rule.is_selective and (setup.rule.reads_priors or options.prior_weight > 0)


class Options(OptionSet):
    evaluator: Callable[[Any, np.ndarray], tuple[Any, Any]] | None = option(None, checks.function)
    batch_size: int | None = option(8, checks.integer, 1, 1_024, needs=_EVALUATOR)
    playout_weight: float | None = option(None, checks.number, 0, 1, needs=_EVALUATOR)
    root_noise: float | None = option(
        0.0, checks.number, 0, 1, needs=("a rule that heeds priors", _heeds_priors)
    )
    noise_alpha: float | None = option(
        0.3, checks.number, 1e-3, 1e6, needs=("root_noise", lambda options, _: options.root_noise)
    )


class Evaluator(Extension, options=Options):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return options.evaluator is not None or bool(options.root_noise)

    def __init__(self, options: Any, setup: Setup) -> None:
        if setup.threads > 1:
            raise ValueError("An evaluator and root noise need threads=1. See batch_size.")
        self.options, setup.has_priors = options, True
        if options.evaluator is not None:
            setup.workers, setup.game.observes = options.batch_size, True

    def start(self, planner: Any, inner: Any) -> None:
        options, worker = self.options, planner.workers[0]
        generator, self._mix = np.random.default_rng(planner.rng.state), options.playout_weight
        if self._mix is None:  # shared statistics come from the moves of playouts
            self._mix = 0.5 if planner.tree.rho else 0.0
        planner.game.restart()
        root = worker.leaf_here()
        # A Gymnasium env does not keep its last observation.
        [(prior, values)] = ask(None if root.observation is None else options.evaluator, [root])
        self._has_values = values is not None  # until then, every leaf gets a playout
        if options.root_noise:
            noise = generator.dirichlet(np.full(np.count_nonzero(root.mask), options.noise_alpha))
            prior[root.mask] += options.root_noise * (noise - prior[root.mask])
        self._priors = worker.find(priors.State)
        self._priors.table[ROOT, : len(prior)] = prior
        inner()

    def grow(self, planner: Any, inner: Any, budget: Budget) -> None:
        while True:
            leaves = self.leaves(planner, budget.playouts)
            unfinished = [leaf for leaf in leaves if leaf.player != GAME_OVER]
            self.back_up(leaves, ask(self.options.evaluator, unfinished) if unfinished else [])
            budget = budget.less(len(leaves))
            if not budget.playouts or planner.tree.finished or budget.is_late():
                return

    def leaves(self, planner: Any, most: int) -> list[Leaf]:
        """Send the workers down the tree. The search then waits for `back_up`."""
        workers = planner.workers[: 1 if planner.tree.finished else most]
        return [worker.to_leaf(bool(self._mix) or not self._has_values) for worker in workers]

    def back_up(self, leaves: Sequence[Leaf], answers: Sequence[tuple[Any, Any]]) -> None:
        """Go on with an answer for each leaf whose game is not over."""
        remaining = iter(answers)
        for leaf in leaves:
            if leaf.player == GAME_OVER:
                leaf.back_up(leaf.returns)
                continue
            (prior, values), returns = next(remaining), leaf.returns
            self._has_values = values is not None
            if values is not None:
                bound = leaf.worker.game.frame.max_return
                estimate = np.clip(leaf.earned + leaf.weight * values, -bound, bound)
                returns = estimate + (0 if returns is None else self._mix * (returns - estimate))
            elif returns is None:
                raise ValueError("The evaluator must give values in every call or in none.")
            if (node := leaf.back_up(returns)) != NONE:
                self._priors.table[node, : len(prior)] = prior
