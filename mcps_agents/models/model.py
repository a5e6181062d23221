"""What a file of weights asks of the model in it. `weights.py` lists the models."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np

from mcps_adapters.game import Game
from mcps_adapters.root import Root
from mcps_agents.models.evaluator import Evaluator

Arrays = Mapping[str, np.ndarray]
LARGEST = 1e3  # weight


class Model(ABC):
    name: ClassVar[str]
    discount: float = 1.0
    """For each move, in the returns that it predicts."""
    has_idle_moves: bool = False
    """Whether a move that changes nothing never will, as an illegal one in an env with no mask.

    Such moves are ruled out, or a player would put off a bad end for ever.
    """
    glances: bool = False
    """Whether it values a position by a waiting player's observation, as `glancing.py` explains."""

    @property
    @abstractmethod
    def typical_error(self) -> float:
        """How far off its values tend to be, in units of the return."""

    @property
    def for_policy(self) -> "Model":
        """What the agent `policy` plays by: itself, or a smaller model that imitates it."""
        return self

    @abstractmethod
    def evaluator(self, root: Root, game: Game, rows: int) -> Evaluator:
        """One for this game, or else an error that says why the model does not fit it."""

    @abstractmethod
    def to_arrays(self) -> dict[str, object]: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Compiled code trusts the shapes, so this must check all of them."""


def numbers(arrays: Arrays, name: str) -> np.ndarray:
    if not (abs(arrays[name]) <= LARGEST).all():
        raise ValueError(f"{name} holds a NaN, or a number larger than {LARGEST:g}")
    return arrays[name].astype(np.float32, order="C")


def whole_numbers(arrays: Arrays, name: str, most: int) -> np.ndarray:
    array = arrays[name]
    if array.dtype.kind not in "iu" or not ((array >= 0) & (array <= most)).all():
        raise ValueError(f"{name} must hold whole numbers from 0 to {most:,}")
    return array.astype(np.int32, order="C")
