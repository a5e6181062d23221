"""A position to plan from, and what a search must know about its game."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mcps_adapters.settings import Settings

if TYPE_CHECKING:
    from mcps_adapters.game import Game

Action = int | np.ndarray | tuple | dict
"""As an env's `step` takes it. The search knows an action by its index in the action space."""


class Traits(NamedTuple):
    """What kind of game a root is of. A search is put together to suit these."""

    compiled: bool
    """Whether a step runs as machine code. One in Python costs hundreds of times as much."""
    chance: bool = False
    """Whether the game says that it has moves of chance. Others may have them too."""
    secrets: bool = False
    """Whether each playout begins by redrawing what the mover cannot see."""
    simultaneous: bool = False
    """Whether the players move in rounds, each blind to the others' moves."""
    fully_observed: bool = False
    """Whether an observation is known to be the whole state, and so can serve as its key."""


class Root(ABC):
    """What a route makes of an env. It is valid until the env next changes."""

    route: str
    traits: Traits
    env: object | None
    """What the user handed in, or `None` for a bare position of a compiled game."""

    @property
    @abstractmethod
    def kind(self) -> Hashable:
        """Equal for two roots if a `Game` that was made for one can load the other."""

    @property
    def tuning(self) -> Mapping[str, object] | None:
        """The options with which the game asks `strong` to play it."""
        return None

    @abstractmethod
    def new_game(self, settings: Settings) -> "Game[Any]":
        """A private copy for a search to play in."""

    def env_action(self, player: int, index: int) -> Action:
        return index

    def env_line(self, line: list[tuple[int, int]]) -> list[Action]:
        """A line of the tree, given as each move's player and index, as far as the env allows."""
        return [self.env_action(player, index) for player, index in line]
