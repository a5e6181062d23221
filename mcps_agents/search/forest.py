"""Running playouts in step, so that one call of an evaluator gets a leaf from each."""

import math
from collections.abc import Sequence

import numpy as np

from mcps_agents.search.budget import CLOCKS, Budget
from mcps_agents.search.extensions import priors
from mcps_agents.search.extensions.evaluation import leaves
from mcps_agents.search.extensions.evaluation.options import Options, new_evaluator
from mcps_agents.search.planner import new_generator
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker, hurried
from mcps_envs.native.structs import address_of, bind
from mcps_envs.native.vectors import aligned

_UNTIMED = Budget(1, CLOCKS["wall"], math.inf)  # for the roots, which get no playout
_ROUND = 256  # playouts in each tree between two checks of its room, against the clock


class Forest:
    """It runs all the workers of one planner, or the only worker of each of many.

    Its methods take the number of planners that are in use, which are the first ones.
    """

    def __init__(self, planners: Sequence[TreePlanner]) -> None:
        first, self.planners = planners[0], planners
        self._workers = workers = [worker for planner in planners for worker in planner.workers]
        self._options = options = first.setup.options.of(Options)
        self._each = len(first.workers)  # workers for each tree
        self._evaluator = evaluator = new_evaluator(
            leaves.model_at_leaves(first.setup), first.root, first.game, len(workers)
        )
        evaluator.has_repeats = shares_tree = self._each > 1
        weight = options.playout_weight
        self._batch = batch = leaves.Batch(
            evaluator=evaluator,
            left=np.zeros(len(planners), np.int64),
            shares_tree=shares_tree,
            ends_at_collision=shares_tree and first.setup.rule.reads_priors,
            # Shared statistics come from the moves of playouts.
            playout_weight=(0.5 if first.tree.rho else 0.0) if weight is None else weight,
            noise_share=options.root_noise,
            noise=aligned(evaluator.priors.shape, np.float64),
        )
        self._leaves = [self._leaf(each, place // self._each) for place, each in enumerate(workers)]
        batch.leaves = np.array([address_of(leaf) for leaf in self._leaves])
        self._gather = bind(leaves.gather, batch, 0) if evaluator.shows_compiled else None
        self._resume = bind(leaves.resume, batch, 0)

    def evaluate_roots(self, count: int) -> None:
        batch, alpha = self._batch, self._options.noise_alpha
        batch.is_at_roots, batch.left[:] = True, np.arange(len(batch.left)) < count
        self._evaluate(count, _UNTIMED)
        if batch.noise_share:
            batch.noise[:], generator = 0, new_generator(self.planners[0].rng)
            for noise, legal in zip(batch.noise, self._evaluator.masks[:count] != 0, strict=False):
                noise[legal] = generator.dirichlet(np.full(np.count_nonzero(legal), alpha))
        self._resume(count)
        batch.is_at_roots = False

    def search(self, count: int, budget: Budget) -> None:
        """Spend a budget in each tree, in rounds between which the trees get more room."""
        planners, whole_batches = self.planners[:count], math.ceil(_ROUND / self._each) * self._each
        while True:
            part = budget.at_most(whole_batches) if budget.deadline < math.inf else budget
            for planner in planners:
                planner.reserve(part.playouts)
            self.grow(count, part)
            budget = budget.less(part.playouts)
            if not budget.playouts or budget.is_late() or all(p.tree.finished for p in planners):
                return

    def grow(self, count: int, budget: Budget) -> None:
        """Give each tree the budget's playouts, and at least one. They must have room."""
        left, workers = self._batch.left, count * self._each
        left[:count] = [1 if p.tree.finished else budget.playouts for p in self.planners[:count]]
        while True:
            self._evaluate(workers, budget)
            if not self._resume(workers) or budget.is_late():
                return

    def _evaluate(self, workers: int, budget: Budget) -> None:
        """Send so many workers to their leaves, and have the evaluator answer for those."""
        batch = self._batch
        batch.size, batch.is_closed = 0, False
        # Until the evaluator has given values, every leaf gets a playout.
        batch.plays_out = batch.playout_weight > 0 or not self._evaluator.value_columns
        if self._gather:
            self._gather(workers)
        else:
            for leaf, worker in zip(self._leaves[:workers], self._workers, strict=False):
                with hurried(worker.game, budget):
                    leaves.advance.py_func(leaf, worker.game)  # type: ignore[attr-defined]
        if batch.size:
            self._evaluator.evaluate(batch.size)

    def _leaf(self, worker: Worker, tree: int) -> leaves.Leaf:
        frame = worker.game.frame
        earned, returns = np.zeros((2, frame.num_players))
        leaf = leaves.Leaf(
            batch=self._batch,
            search=worker.search,
            table=worker.tree.tables(priors.Table),
            tree=tree,
            earned=earned,
            returns=returns,
            played=np.zeros_like(frame.played),
            **({"game": worker.game} if worker.game.compiled else {}),
        )
        leaf.enter, leaf.set_aside = bind(leaves.enter, leaf), bind(leaves.set_aside, leaf)
        return leaf
