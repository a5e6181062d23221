"""All that the search may ask of a game."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from mcps_adapters.frame import Explored, Frame, Line
from mcps_adapters.root import Root
from mcps_envs.native.structs import Struct

Loaded = TypeVar("Loaded", bound=Root, contravariant=True)


class Game(Protocol[Loaded]):
    """A private copy of a game. Each method that moves describes the new position in `frame`."""

    frame: Frame
    compiled: bool
    """Whether it runs as machine code, without the GIL."""

    def restart(self) -> None:
        """Go back to the root."""

    def play(self, action: int) -> None:
        """Make a legal move."""

    def playout(self) -> None:
        """Play on to the end, and flag the moves' codes in `frame.played`."""

    def mark(self, slot: int) -> None:
        """Remember this position. It needs `Settings.proves`."""

    def rewind(self, slot: int) -> None:
        """Go back to a mark, without listing its moves again."""

    def find_key(self) -> None:
        """Set `frame.key`, and publish. It needs `Settings.keys`."""

    def load(self, root: Loaded) -> None:
        """Go on from a `Root` of the same `kind` as the one that made this game."""

    def line_to(self, root: Loaded, played: int, explored: Explored) -> Line | None:
        """The moves, from `played` on, that led from the last root to this one, if certain."""

    def omits_nothing_above(self, value: float) -> bool:
        """Whether it is sure that no move which `narrow` took from the root earns more than this.

        Only then is a proof of the root's other moves a proof of the position.
        """

    def searching(self) -> AbstractContextManager[object]:
        """Hold this while making moves. It leaves the root in the frame."""

    def until(self, clock: Callable[[], float], deadline: float) -> AbstractContextManager[object]:
        """A slow game leaves this block at its first move after the deadline."""

    def observe(self) -> Any:
        """What the mover sees."""

    def publish(self) -> None:
        """Put the rewards so far in the frame. Otherwise they are there only at the end."""

    def method(
        self, function: Callable[..., object], struct: Struct, *arguments: object
    ) -> Callable[..., Any]:
        """An entry `(struct, game, ...)` as a method of the struct, compiled if the game is."""

    def equip_chooser(self, state: Struct) -> None:
        """Give `Settings.chooser` the struct that it finds as `game.chooser_state`."""
