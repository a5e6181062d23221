"""Finding out how far to trust a user's evaluator, while the search uses it.

The search goes on as it would alone, with the game's own model if there is one, and a `Blend` mixes
the user's answers in. After each move, the playouts judge both sources. They do so by their returns
and not by their visits, which follow the priors and would only confirm them.
"""

import math
from collections.abc import Callable

import numpy as np

from mcps_agents.models.blend import Blend, Opinions
from mcps_agents.models.track_record import Shares, TrackRecord, foresight
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.extensions.evaluation import lazy
from mcps_agents.search.extensions.evaluation.options import Options, is_blended
from mcps_agents.search.planner import Memory
from mcps_agents.search.reading import estimates
from mcps_agents.search.storage.tree import ROOT
from mcps_agents.search.tree_planner import TreePlanner

_MOST_NODES = 64  # of a search, at which the answers are judged
_SHARED_PART = 0.5  # of what a move gains, that shows in its shared mean
_LEAST_TIME = 0.02  # of a move's seconds, in which the evaluator is asked


class Credit(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return is_blended(setup)

    def __init__(self, options: Options, setup: Setup) -> None:
        self.options = options
        self.forget()

    def forget(self) -> None:
        self._record = TrackRecord()

    def recall(self, memory: Memory) -> None:
        self._record = memory.setdefault(TrackRecord, self._record)

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        [state], budget = planner.find(lazy.State), planner.budget
        blend, path, frame = state.evaluator, state.search.path, planner.frame
        assert isinstance(blend, Blend)
        trust = self.options.evaluator_trust
        shares = (
            self._record.shares(blend.has_own) if isinstance(trust, str) else Shares(trust, trust)
        )
        blend.weigh(shares)
        state.evaluate_after, planner.workers[0].batch_growth = self.options.evaluate_after, 2
        if not blend.has_own:  # even priors would not leave the search alone, but make it explore
            state.policy_weight = shares.priors * self.options.policy_weight
            state.log_weight = shares.priors * self.options.log_weight
        began = budget.clock()
        until = began + (budget.deadline - began) * max(max(shares) ** 2, _LEAST_TIME)
        self._heard = heard = dict[int, tuple[Opinions, float, float]]()

        def note(opinions: Opinions) -> None:
            if len(heard) < _MOST_NODES:
                heard[path.nodes[path.depth]] = opinions, frame.returns[frame.player], frame.weight
            if until < math.inf and budget.clock() >= until:
                blend.asks = False
                if not blend.has_own:
                    state.evaluate_after = 2**62

        self._blend, blend.on_answer = blend, note
        inner()

    def conclude(self, planner: TreePlanner, inner: Callable[[int], int], best: int) -> int:
        self._blend.on_answer = None  # a cycle would keep the tree alive
        tree, player = planner.tree, planner.frame.player
        spread = float(tree.highest[player] - tree.lowest[player]) / 2
        if ROOT in self._heard and spread > 0:
            shared = self._judge_root(planner) * [[_SHARED_PART], [_SHARED_PART**2]]
            self._record.add_priors((self._judge_nodes(planner) + shared) / [[spread], [1]])
        return inner(best)

    def _judge_nodes(self, planner: TreePlanner) -> np.ndarray:
        """Record the values, and return how well the priors foretold the tried moves' means."""
        tree, evidence, values, returns = planner.tree, np.zeros((2, 2)), [], []
        for node, (opinions, earned, weight) in self._heard.items():
            visits, totals = (
                tree.by_action(t, node) for t in (tree.direct.visits, tree.direct.totals)
            )
            if weight and (tried := visits.nonzero()[0]).size:
                visits, totals = visits[tried], totals[tried]
                evidence += foresight(opinions.priors[:, tried], totals / visits, visits)
                values.append(opinions.values)
                returns.append((totals.sum() / visits.sum() - earned) / weight)
        if values:
            self._record.add_values(np.array(values), np.array(returns))
        return evidence

    def _judge_root(self, planner: TreePlanner) -> np.ndarray:
        """The same for the shared means of the root's moves, without their own playouts."""
        direct, amaf, _ = estimates(planner.trees, planner.frame)
        priors = self._heard[ROOT][0].priors[:, : len(direct.count)]
        others = amaf.count - direct.count
        if not (usable := (others > 0) & (priors[0] > 0)).any():
            return np.zeros((2, 2))
        totals = (amaf.mean * amaf.count - np.nan_to_num(direct.mean) * direct.count)[usable]
        return foresight(priors[:, usable], totals / others[usable], others[usable])
