"""What an agent asks of a model that has learned a game with secrets."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from mcps_adapters.game import Game
from mcps_adapters.information.state import InformationState
from mcps_adapters.root import Root
from mcps_agents.models.evaluator import Evaluator
from mcps_agents.models.model import Model


class Mixture(NamedTuple):
    odds: np.ndarray
    """The probability of each legal action."""
    value: float
    """The return that the player expects, or NaN."""


class Strategy(Model):
    """It gives a mixture of moves for each information state, and guides no tree search."""

    reads_numbers: ClassVar[bool]
    """Whether it needs observations as arrays, where a game also has them as text."""
    actions: int
    """How many the player with the most has."""

    def prepare(self) -> None:
        """Compile now, and not during the first move."""

    @abstractmethod
    def mixture(self, state: InformationState) -> Mixture: ...

    @abstractmethod
    def knows(self, state: InformationState) -> bool:
        """Whether a player could have had such turns, as far as it can tell."""

    @property
    def typical_error(self) -> float:
        return np.inf

    def evaluator(self, root: Root, game: Game, rows: int) -> Evaluator:
        raise ValueError(
            "These weights are of a game with secrets. Play them with strong or policy."
        )


def place_of(uniform: float, odds: np.ndarray) -> int:
    """The place in `odds` on which a number from 0 to 1 falls."""
    ends = odds.cumsum()
    return min(int(ends.searchsorted(uniform * float(ends[-1]), "right")), len(odds) - 1)


def sharpened(odds: np.ndarray, temperature: float) -> np.ndarray:
    """At temperature 1 the same odds, and at 0 only the likeliest move."""
    if temperature == 0:
        return (np.arange(len(odds)) == odds.argmax()).astype(float)
    powers = (odds.astype(float) / odds.max()) ** (1 / temperature)
    return powers / powers.sum()
