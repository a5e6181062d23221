"""Choosing among moves that have had only a few playouts each, so that visits say little."""

import numpy as np

from mcps_agents.search.core.state import Hook
from mcps_agents.search.result import Estimate
from mcps_agents.search.storage.edges import edge_of
from mcps_agents.search.storage.tree import ROOT
from mcps_envs.native.compiler import entry

_TRUST = 5  # the most playouts for which a move's AMAF statistics count
_PRIOR = 4  # playouts at the mean of all, with which each move begins


class Turns(Hook):
    is_on: bool  # whether the root's moves take turns


@entry
def select(turns: Turns) -> None:
    """At the root, put a move with fewer visits in the place of the rule's choice."""
    turns.inner.select()
    tree, frame, path = turns.search.tree, turns.search.frame, turns.search.path
    if turns.is_on and path.depth == 0:
        for action in range(frame.num_actions):
            least = tree.direct.visits[edge_of(tree, ROOT, path.action)]
            if frame.legal[action] and tree.direct.visits[edge_of(tree, ROOT, action)] < least:
                path.action = action


def best_by_evidence(direct: Estimate, amaf: Estimate | None, candidates: np.ndarray) -> int:
    """The candidate whose returns are surest to lie above the mean. It need not have been tried."""
    amaf, mean = amaf or direct, np.nansum(direct.mean * direct.count) / direct.count.sum()
    own, shared = (np.nan_to_num(each.mean - mean) * each.count for each in (direct, amaf))
    others = np.maximum(amaf.count - direct.count, 0)
    weight = _TRUST / (others + _TRUST) * (others > 0)
    excess = (own + weight * (shared - own)) / (direct.count + weight * others + _PRIOR)
    return int(candidates[np.argmax(excess[candidates])])
