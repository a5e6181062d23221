"""Choosing the move to play at a node, among the tried moves that `allowed` flags."""

from typing import Any

import numpy as np

from mcps_agents.search.core.tree import NO_MOVE, Tree, edge_of
from mcps_envs.native.compiler import fixed_entry
from mcps_envs.native.random import Random, below


def most_visited(tree: Tree, node: int, allowed: np.ndarray, rng: Random) -> int:
    """Ties go to the higher mean, and then to chance."""
    return _best(tree, node, allowed, rng, True)


def highest_mean(tree: Tree, node: int, allowed: np.ndarray, rng: Random) -> int:
    return _best(tree, node, allowed, rng, False)


@fixed_entry
def _best(tree: Tree, node: int, allowed: np.ndarray, rng: Random, by_visits: bool) -> int:
    chosen, ties = NO_MOVE, 0
    best: Any = (0, -np.inf)
    for action in range(len(allowed)):
        edge = edge_of(tree, node, action)
        visits = np.int64(tree.direct.visits[edge])
        if visits == 0 or not allowed[action]:
            continue
        rank = (visits if by_visits else 1, tree.direct.totals[edge] / visits)
        if rank >= best:
            ties = ties + 1 if rank == best else 1
            best = rank
            if below(rng, ties) == 0:
                chosen = action
    return chosen
