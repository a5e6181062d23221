"""Finding out how far a game's shared statistics can be trusted.

Each search compares two means for the root's moves: the direct one, and AMAF without the direct
playouts. Where they differ by more than chance explains, the order of moves matters. If that excess
has a variance of 1/k of one playout's, shared statistics are worth k playouts at the most.
"""

import math

import numpy as np

from mcps_agents.search.result import Estimate

# A direct mean also drifts from AMAF as its subtree finds good moves. So much is harmless.
_HARMLESS = 0.01
_MOST_WEIGHT = 1_000  # of one search, in playouts, so that a long one does not outvote all others
_GUESS_WEIGHT = 500
_MEMORY = 0.9  # what each search leaves of the earlier ones' weight
_LEAST_VARIANCE = 0.05  # of returns from 0 to 1. Below it the game is decided, and shows nothing.


class Evidence:
    """The excess variance, as a weighted mean over the searches so far."""

    def __init__(self) -> None:
        self._total = self._weight = 0.0

    def trust(self, legal_moves: int) -> float:
        guess = 1 / (3 * legal_moves)  # the fewer the moves, the more their order tends to matter
        excess = (self._total + guess * _GUESS_WEIGHT) / (self._weight + _GUESS_WEIGHT)
        return max(1 / (excess - _HARMLESS), 1.0) if excess > _HARMLESS else math.inf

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
        # DerSimonian and Laird's estimate. An offset that all moves share misleads no choice.
        weights, errors = 1 / (1 / visits + 1 / others), means - shared
        errors -= weights @ errors / weights.sum()
        excess = weights @ errors**2 / variance - (len(errors) - 1)
        weight = weights.sum() - weights @ weights / weights.sum()
        share = min(_MOST_WEIGHT / weight, 1.0)
        self._total = _MEMORY * self._total + share * excess
        self._weight = _MEMORY * self._weight + share * weight
