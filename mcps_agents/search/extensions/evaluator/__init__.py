"""Priors and values from a user's evaluator, which is given the leaves in batches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mcps_agents.search.budget import Budget
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.extensions.evaluator.batching import Batcher
from mcps_agents.search.options import OptionSet, option
from mcps_envs import checks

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
        setup.has_priors = True
        if options.evaluator is not None:
            setup.workers, setup.game.observes = options.batch_size, True

    def build(self, planner: Any, inner: Any, position: Any) -> None:
        inner(position)
        # The planners of a forest share its batcher, which also evaluates their roots.
        self._batcher = None if planner.is_in_forest else Batcher([planner], position)

    def start(self, planner: Any, inner: Any) -> None:
        if self._batcher:
            self._batcher.start(1, map(np.random.default_rng, [planner.rng.state]))
        inner()

    def grow(self, planner: Any, inner: Any, budget: Budget) -> None:
        self._batcher.grow(1, budget)  # type: ignore[union-attr]
