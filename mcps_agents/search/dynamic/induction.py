"""What a model's moves are worth when only so many steps are left."""

import numpy as np

from mcps_agents.search.budget import Budget
from mcps_agents.search.dynamic.model import Node

_LEAST_NODES = 512


def backward_induction(
    root: Node,
    actions: int,
    steps: int,
    discounts: tuple[float, float],
    effort: int,
    budget: Budget,
) -> np.ndarray:
    """`[discount, action]`: the return of each tried move at the root, and else minus infinity.

    Later moves are the best under the first discount, and the second values that same policy. It
    works through about `effort` of the nearest nodes. For the others it takes the model's own
    values, which know no limit on steps. If half of the time does not do, it starts from those too.
    """
    nodes, places = [root], {root: 0}
    tried, outcomes = list[tuple[int, int, float]](), list[tuple[int, int, float]]()
    for place, node in enumerate(nodes):  # which grows meanwhile
        for action, move in node.moves.items():
            paid = move.rewards
            for following, count in move.outcomes.items():
                if following not in places and len(nodes) < _LEAST_NODES + effort:
                    places[following] = len(nodes)
                    nodes.append(following)
                if following in places:
                    outcomes.append((len(tried), places[following], count / move.count))
                else:
                    paid += count * discounts[0] * following.value
            if move.count:
                tried.append((place, action, paid / move.count))
    owners, taken, rewards = map(np.array, zip(*tried, strict=True))
    moves, targets, chances = np.array(outcomes).reshape(-1, 3).T
    moves, targets = moves.astype(int), targets.astype(int)

    values, firsts = np.zeros((2, len(nodes))), np.flatnonzero(np.diff(owners, prepend=-1))
    first_half, is_exact = budget.share(1 / 2), True
    for step in range(steps):
        if is_exact and step > 0 and first_half.is_late():
            values[:], is_exact = [node.value for node in nodes], False
        later = [np.bincount(moves, chances * each[targets], len(tried)) for each in values]
        returns = rewards + np.array(discounts)[:, None] * later
        best = np.lexsort((-returns[0], owners))[firsts]
        has_settled = abs(values[:, owners[best]] - returns[:, best]).max() <= 1e-12
        if has_settled or (not is_exact and budget.is_late()):
            break
        values[:, owners[best]] = returns[:, best]
    found = np.full((2, actions), -np.inf)
    found[:, taken[owners == 0]] = returns[:, owners == 0]
    return found
