"""What a move asks of any way of planning."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mcps_adapters.root import Root
from mcps_agents.search import variety
from mcps_agents.search.budget import Budget
from mcps_agents.search.result import Estimate
from mcps_envs.native.random import Random

Memory = dict[type, Any]
"""What the searches of one game have found out about it, under the class that keeps each part."""

# A planner that cannot heed these options ignores them, as they are not worth a weaker search.
PARALLEL = {"threads", "parallel", "processes", "executor"}
# Setting one of these is no reason to give up a planner for the tree search.
FOR_ANY_PLANNER = PARALLEL | {
    *("playouts", "seconds", "clock", "seed", "random_moves", "wind_down"),
    *("max_memory", "route", "allow_peeking", "knowledge"),
}


class RootStatistics(NamedTuple):
    """For each action: the playouts that began with it, and the sum of the mover's returns."""

    visits: np.ndarray
    totals: np.ndarray

    def merged(self, other: "RootStatistics") -> "RootStatistics":
        """With those of an independent search of the same root."""
        return RootStatistics(self.visits + other.visits, self.totals + other.totals)


@dataclass
class Assessment:
    """What a search makes of its root. `SearchResult` explains the fields."""

    value: float
    policy: np.ndarray
    proven_values: np.ndarray
    proven: bool = False


class Details(NamedTuple):
    """The rest of a `SearchResult`, which takes longer to read."""

    estimates: tuple[Estimate, Estimate, Estimate]
    line: list[tuple[int, int]]  # the principal variation, as each move's player and action


class Planner(ABC):
    """Plans in one kind of game, for up to `capacity` playouts a move. `Move` takes its steps."""

    name: ClassVar[str]

    # Of the move in hand
    player: int
    legal: np.ndarray  # a padded mask
    budget: Budget
    reused = 0  # the visits that were taken over from the last search
    closing_seconds = 0.0  # that `finish` needs, and that playouts must leave for it
    played: int | None = None  # the agent's move, once it has been chosen

    def __init__(self, root: Root, capacity: int, rng: Random) -> None:
        self.root, self.capacity, self.rng = root, capacity, rng

    @abstractmethod
    def take_up(self, root: Root, budget: Budget) -> None:
        """Turn to a new root, which is to get this budget in all."""

    @abstractmethod
    def searching(self) -> AbstractContextManager[object]:
        """Hold this from `start` to `finish`."""

    def start(self) -> None:  # noqa: B027
        """Do what must come before the first playout."""

    @abstractmethod
    def search(self, budget: Budget) -> None:
        """Spend a slice of the budget, and make at least one playout."""

    @abstractmethod
    def statistics(self) -> RootStatistics:
        """As they stand. They may change with the next slice."""

    @abstractmethod
    def finish(self) -> int:
        """The best move at the root."""

    def conclude(self, best: int) -> int:
        """The last word on the best move, once the game has been put back."""
        return best

    def draw(self, best: int, weights: np.ndarray, temperature: float) -> int:
        """A move for a player who varies."""
        return variety.quick_draw(weights.astype(np.float64), temperature, self.rng)

    @abstractmethod
    def assess(self, best: int) -> Assessment: ...

    @abstractmethod
    def details(self, best: int) -> Details: ...

    @abstractmethod
    def forget(self) -> None:
        """Have the next search start as a new planner's would."""

    def recall(self, memory: Memory) -> None:  # noqa: B027
        """Go on from what is in `memory`, and add to it. So one planner can serve many games."""

    @property
    def playouts(self) -> int:
        """Those of this move so far."""
        return int(self.statistics().visits.sum()) - self.reused

    @property
    def is_solved(self) -> bool:
        """Whether this search has ended early, as more playouts could change nothing."""
        return False

    @property
    @abstractmethod
    def mean_depth(self) -> float: ...


def new_generator(rng: Random) -> np.random.Generator:
    """One of numpy's, seeded from `rng`, which moves on."""
    generator = np.random.default_rng(int(rng.state))
    rng.state = np.uint64(generator.bit_generator.random_raw())
    return generator
