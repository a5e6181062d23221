"""All that the search may ask of a game."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from mcps_adapters.compiled.game import CompiledGame
from mcps_adapters.frame import Explored, Frame, Line
from mcps_adapters.python.game import stepped_game
from mcps_adapters.settings import Settings
from mcps_envs.rules import Position


class Game(Protocol):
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

    def suits(self, position: Any) -> bool:
        """Whether this is a position of the same game."""

    def load(self, position: Any) -> None:
        """Make a position that suits this game its root."""

    def line_to(self, position: Any, played: int, explored: Explored) -> Line | None:
        """The moves, from `played` on, by which the root became `position`, if that is certain."""

    def searching(self) -> AbstractContextManager[Any]:
        """Hold this while making moves. It leaves the root in the frame."""

    def until(self, clock: Callable[[], float], deadline: float) -> AbstractContextManager[Any]:
        """A slow game leaves this block at its first move after the deadline."""

    def observe(self) -> Any:
        """What the mover sees."""

    def publish(self) -> None:
        """Put the rewards so far in the frame. Otherwise they are there only at the end."""

    def method(self, function: Any, struct: Any, *arguments: object) -> Callable[..., Any]:
        """An entry `(struct, game, ...)` as a method of the struct, compiled if the game is."""

    def equip_chooser(self, state: Any) -> None:
        """Give `Settings.chooser` the struct that it finds as `game.chooser_state`."""


def is_compiled(position: Any) -> bool:
    return isinstance(position, Position)


class Traits(NamedTuple):
    """What kind of game a position is of. `Setup` explains the fields."""

    compiled: bool
    hides: bool | None
    at_once: bool


def traits_of(position: Any) -> Traits:
    if is_compiled(position):
        return Traits(True, position.rules.resample_hidden is not None, False)
    return Traits(False, bool(position.hides_information), position.moves_at_once)


def env_action(position: Any, player: int, index: int) -> Any:
    """The action that the search knows by this index, as the env takes it."""
    return index if is_compiled(position) else position._action(player, index)


def new_game(position: Any, settings: Settings) -> Game:
    if is_compiled(position):
        return CompiledGame(position, settings)
    return stepped_game(position, settings)
