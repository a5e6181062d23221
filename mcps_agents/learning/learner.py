"""What a run asks of each way of learning. `run.py` lists them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

import numpy as np

from mcps_agents.models.model import Model
from mcps_agents.play.games import Env

Played = TypeVar("Played")


class Unsuited(ValueError):
    """A model cannot learn this game. The message says why."""


class Learner(ABC, Generic[Played]):
    """It hands out jobs of self-play, and trains one model on what they bring back."""

    learns: ClassVar[type[Model]]
    searches: ClassVar[tuple[str, ...]]
    """Those that are worth a trial with this model, the likeliest first."""
    measure: ClassVar[str] = "return"
    """What `take_returns` gives the mean of."""

    is_done = False
    """Whether more time could gain nothing."""
    positions: int
    """How many it has trained on, in this run and before."""
    game_length = 0.0
    """The usual number of moves in its latest games, if it counts them."""

    @abstractmethod
    def __init__(
        self, env: Env, model: Model | None, positions: int, rng: np.random.Generator
    ) -> None:
        """Go on from a model that has had so many positions, or begin. It may raise `Unsuited`."""

    def add_form(self, env: Env, game: bytes) -> None:
        """Also learn from the same game with other settings. `game` is from `freeze`."""
        raise Unsuited(f"{self.learns.name} learn only one form of a game")

    @abstractmethod
    def model(self) -> Model:
        """A copy, as it stands."""

    @abstractmethod
    def round_seconds(self, spent: float, total: float) -> float:
        """How long the next jobs should play, after `spent` of this model's `total` seconds."""

    @abstractmethod
    def job(self, game: bytes, seconds: float) -> Callable[[int], Played]:
        """A function of a seed, which any process can run. `game` is from `freeze`."""

    @abstractmethod
    def add(self, played: Played) -> None: ...

    def take_returns(self) -> tuple[int, float]:
        """The games that ended since the last call, and the first player's mean return in them."""
        return 0, np.nan

    @abstractmethod
    def train(self, left: float, seconds: float, deadline: float) -> None:
        """Learn from the jobs that were added, which each played for `seconds`.

        `left` is the share of the run that is still to come. At `deadline`, by the monotonic
        clock, many workers would stand idle.
        """
