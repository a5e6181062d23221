"""Finding the games in what a user gives: a log, SGF, PGN, a result or a list of moves."""

import codecs
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from mcps_agents.arena.log import logged_games
from mcps_agents.arena.replay import Replay
from mcps_agents.arena.results import MatchResult, games_of
from mcps_agents.play.entrants import freeze
from mcps_agents.play.session import Session
from mcps_agents.play.sgf.reading import read_sgf
from mcps_agents.play.transcript import Transcript
from mcps_envs import checks

FORMATS = {".sgf": "SGF", ".hsgf": "SGF", ".pgn": "PGN", ".jsonl": "log"}


def names_a_file(text: str) -> bool:
    """Whether an argument that may be a game is a file. One called `hex` does not hide Hex."""
    has_suffix = text.lower().endswith(tuple(FORMATS))
    return has_suffix or (any(mark in text for mark in "./\\") and os.path.isfile(text))


def format_of(path: Path) -> str:
    """One of `FORMATS`, by the file's name, or else by how it starts."""
    if path.suffix.lower() in FORMATS:
        return FORMATS[path.suffix.lower()]
    with open(path, "rb") as file:
        start = file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    return "SGF" if start.startswith(b"(") else "PGN" if start.startswith((b"[", b"1.")) else "log"


@dataclass(frozen=True)
class Reader:
    """Reads games, with what the user says in place of what the files do."""

    game: object = None
    komi: float | None = None
    encoding: str | None = None

    def one(self, path: Path, match: int, index: int) -> Transcript:
        if format_of(path) == "log":
            return self._logged(Replay.from_log(path, match, index))
        wanted = slice(index, index + 1)
        for transcript in self._records(path, wanted) if index >= 0 == match else ():
            return transcript
        raise ValueError(f"{path} has no game {index}{f' of match {match}' if match else ''}.")

    def all(self, source: object, player: str | None, most: int | None) -> list[Transcript]:
        """The first `most` games in which `player` took part."""
        found = self._read(source, slice(most if player is None else None))
        seen: dict[str, None] = {}

        def is_wanted(transcript: Transcript) -> bool:
            seen.update(dict.fromkeys(transcript.names))
            return player is None or player in transcript.names

        if transcripts := list(islice(filter(is_wanted, found), most)):
            return list(map(_with_two_names, transcripts))
        if seen:
            raise checks.unknown("player", player, seen)
        raise ValueError("There is no game to review.")

    def _read(self, source: object, wanted: slice) -> Iterator[Transcript]:
        if isinstance(source, str | os.PathLike):
            if format_of(path := Path(source)) == "log":
                yield from map(self._logged, replays_in(path))
            else:
                yield from self._records(path, wanted)
        elif isinstance(source, MatchResult):
            settings, records = games_of(source)
            yield from (self._logged(Replay(settings, record)) for record in records)
        elif not isinstance(source, Iterable):
            raise TypeError(
                f"Expected a file, a match's result or a list of moves, not {source!r}."
            )
        elif all(map(_holds_games, items := list(source))):
            for item, label in zip(items, _labels(items), strict=True):
                for each in self._read(item, wanted):
                    yield _from(label, each) if len(items) > 1 else each
        else:
            yield self.moves(items)

    def moves(self, moves: Iterable[object], seed: int = 0) -> Transcript:
        """The game that these moves make."""
        self._refuse_komi()
        if self.game is None:
            raise ValueError("A list of moves needs its game, as in game='hex:board_size=7'.")
        names = ["First", "Second"]
        start = Transcript(game=freeze(self.game), title="The game", names=names, seed=seed)
        with closing(start.make_env()) as env:
            session = Session(env, seed)
            for number, move in enumerate(moves, 1):
                try:
                    session.play_all([move])
                except (TypeError, ValueError) as error:
                    raise ValueError(f"Move {number}: {error}") from None
        return replace(
            start, actions=session.actions, outcome=session.outcome(names), score=session.score
        )

    def _records(self, path: Path, wanted: slice) -> Iterable[Transcript]:
        if format_of(path) == "PGN":
            from mcps_agents.play.pgn.reading import read_pgn

            self._refuse_komi()
            if self.game not in (None, "chess_v6"):
                raise ValueError(f"A PGN file holds chess_v6, and not {self.game!r}.")
            return read_pgn(path, wanted, self.encoding)
        if not isinstance(self.game, str | None):
            raise TypeError(f"The game of an SGF file is a name such as 'hex', not {self.game!r}.")
        return read_sgf(path, wanted, self.game, self.komi, self.encoding)

    def _logged(self, replay: Replay) -> Transcript:
        self._refuse_komi()
        return replay.transcript(self.game)

    def _refuse_komi(self) -> None:
        if self.komi is not None:
            raise ValueError("Only an SGF file takes a komi. Give it with the game: go:komi=6.5.")


def _labels(sources: list[object]) -> list[str]:
    """A name for each that tells it from the others: a file's own, or else its whole path."""
    paths = [Path(each) if isinstance(each, str | os.PathLike) else None for each in sources]
    names = Counter(path.name for path in paths if path)
    return [
        (path.name if names[path.name] == 1 else str(path)) if path else f"Result {number}"
        for number, path in enumerate(paths)
    ]


def _from(label: str, game: Transcript) -> Transcript:
    """A record's title begins with the name of its file already."""
    name, title = Path(label).name, game.title
    rest = title.removeprefix(name) if title.startswith(name) else f", {title.lower()}"
    return replace(game, title=label + rest)


def _with_two_names(game: Transcript) -> Transcript:
    first, second = game.names
    return replace(game, names=[f"{first} (1)", f"{second} (2)"]) if first == second else game


def _holds_games(item: object) -> bool:
    is_file = isinstance(item, str) and names_a_file(item)
    return is_file or isinstance(item, MatchResult | os.PathLike)


def replays_in(path: Path) -> Iterator[Replay]:
    """The games of a log, in order."""
    games = {(game.match, game.index): Replay(match, game) for match, game in logged_games(path)}
    return (games[place] for place in sorted(games))
