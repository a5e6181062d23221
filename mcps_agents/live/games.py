"""A game whose positions a page can look at, and branch off from."""

from collections.abc import Sequence
from typing import TypeVar

from mcps_agents.live.commands import Place
from mcps_agents.pages.pictures import Painter
from mcps_agents.play.games import Env
from mcps_agents.play.session import Session
from mcps_agents.play.transcript import Transcript


class ShownGame:
    def __init__(self, transcript: Transcript, painter: Painter) -> None:
        self.transcript, self.painter = transcript, painter

    def position(self, place: Place, scratch: "Scratch") -> Session:
        """The caller may play on in it."""
        if place.played > (length := len(self.transcript.actions)):
            raise ValueError(f"This game has only {length} moves.")
        session = self.transcript.position(scratch.env_for(self.transcript), place.played)
        session.declines_draws_until = 0
        session.play_all(place.line)
        return session

    def look(self, place: Place, scratch: "Scratch") -> Session | None:
        """A position to search and leave as it is, unless it is none of the page's business."""
        return self.position(place, scratch)


class Scratch:
    """The one env in which games are played again."""

    def __init__(self) -> None:
        self._made: tuple[bytes, Env] | None = None

    def env_for(self, transcript: Transcript) -> Env:
        if not self._made or self._made[0] != transcript.game:
            self.close()
            self._made = transcript.game, transcript.make_env()
        return self._made[1]

    def close(self) -> None:
        made, self._made = self._made, None
        if made:
            made[1].close()


Game = TypeVar("Game", bound=ShownGame)


def numbered(games: Sequence[Game], number: int) -> Game:
    if number >= len(games):
        raise ValueError(f"There is no game {number}.")
    return games[number]
