"""What a finished search says."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MIXING = "learned mixture", "improved mixture", "regret minimisation"
"""The planners that draw their action from the result's `policy`."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """One estimate of the mover's return, as two arrays over the action space."""

    mean: np.ndarray
    """NaN where `count` is 0."""
    count: np.ndarray

    @classmethod
    def of(cls, count: np.ndarray, total: np.ndarray) -> Self:
        mean = np.divide(total, count, out=np.full(len(count), np.nan), where=count > 0)
        return cls(mean, count.astype(np.int64))


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchResult:
    action: int
    """The move to play: the best, unless `temperature` or `random_moves` drew another."""
    value: float
    """The mover's expected return after the best move, in the env's reward units."""
    proven: bool
    """Whether the solver has shown `value` to be the position's, with best play by all."""
    proven_values: np.ndarray
    """The proven return of each action, or NaN."""
    direct: Estimate
    amaf: Estimate
    permutation: Estimate
    principal_variation: tuple[int, ...]
    playouts: int
    reused: int
    """The visits that were taken over from the last search, on top of `playouts`."""
    mean_depth: float
    """How many moves a playout made inside the tree."""
    seconds: float
    compiled: bool
    """Whether the game itself ran as machine code."""
    route: str
    policy: np.ndarray
    """What the search makes of each action, as probabilities. `self_play` teaches these."""
    planner: str = "tree search"
    """Or "best-first search", "alpha-beta" or "dynamic programming", which make no playouts.

    With secrets it may also be "blueprint search", or one of `MIXING`.
    """

    @property
    def visits(self) -> np.ndarray:
        """The playouts that began with each action."""
        return self.direct.count

    def _repr_html_(self) -> str:
        from mcps_agents.search.notebook import search_table

        return search_table(self)
