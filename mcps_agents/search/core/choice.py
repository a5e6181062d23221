"""The step `choose`, which picks the move to play among a node's tried moves that are `allowed`."""

from typing import Any

import numpy as np

from mcps_agents.search.core.state import Search
from mcps_agents.search.storage.edges import edge_of
from mcps_agents.search.storage.statistics import total_at
from mcps_agents.search.storage.tree import NO_MOVE
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random, below


@entry
def most_visited(search: Search, node: int, allowed: np.ndarray, rng: Random) -> None:
    """Ties go to the higher mean, and then to chance."""
    _best(search, node, allowed, rng, 1)


@entry
def highest_mean(search: Search, node: int, allowed: np.ndarray, rng: Random) -> None:
    _best(search, node, allowed, rng, 0)


@kernel
def _best(search: Search, node: int, allowed: np.ndarray, rng: Random, by_visits: int) -> None:
    tree, search.path.action, ties = search.tree, NO_MOVE, 0
    best: Any = (0, -np.inf)
    for action in range(len(allowed)):
        edge = edge_of(tree, node, action)
        visits = search.policy[action] = np.int64(tree.direct.visits[edge]) * allowed[action]
        if visits == 0:
            continue
        rank = (visits * by_visits, total_at(tree.direct, edge) / visits)
        if rank >= best:
            ties = ties + 1 if rank == best else 1
            best = rank
            if below(rng, ties) == 0:
                search.path.action = action
