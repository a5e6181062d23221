"""A game in extensive form: a tree in which chance moves too, with known odds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Self

CHANCE = -2  # as a node's player


class Node(ABC):
    player: int
    """Who moves: a player's number, `CHANCE`, or `GAME_OVER`."""

    @abstractmethod
    def moves(self) -> Sequence[int]:
        """The legal actions, or the outcomes of chance."""

    @abstractmethod
    def odds(self) -> Sequence[float]:
        """The probability of each of chance's `moves`."""

    @abstractmethod
    def child(self, move: int) -> Self: ...

    @abstractmethod
    def view(self) -> int:
        """The hash of what the mover sees, as `state.view_of` makes it."""

    @abstractmethod
    def returns(self) -> Sequence[float]:
        """What each player has gained, once the game is over."""


class GameTree(NamedTuple):
    key: Hashable
    """The same for two trees of one game."""
    players: int
    is_zero_sum: bool
    """Whether the players' returns always add up to the same."""
    has_opponents: bool
    """Whether they can differ."""
    start: Callable[[], Node]
