"""Finding the games in what a user gives: a log, an SGF file, a result or a list of moves."""

import codecs
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from mcps_agents.arena.log import LogReader
from mcps_agents.arena.replay import Replay
from mcps_agents.arena.results import MatchResult, games_of
from mcps_agents.play.entrants import freeze, thaw
from mcps_agents.play.games import make_game
from mcps_agents.play.session import Session
from mcps_agents.play.sgf.games import read_sgf
from mcps_agents.play.transcript import Transcript
from mcps_envs import checks

SUFFIXES = (".sgf", ".hsgf", ".jsonl")


def names_a_file(text: str) -> bool:
    """Whether an argument that may be a game is a file. One called `hex` does not hide Hex."""
    has_suffix = text.lower().endswith(SUFFIXES)
    return has_suffix or (any(mark in text for mark in "./\\") and os.path.isfile(text))


def is_sgf(path: Path) -> bool:
    """By its name, or else by how it starts."""
    if path.suffix.lower() in SUFFIXES:
        return path.suffix.lower() != ".jsonl"
    with open(path, "rb") as file:
        return file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"(")


def read_one(path: Path, game: str | None, match: int, index: int) -> Transcript:
    if not is_sgf(path):
        return Replay.from_log(path, match, index).transcript(game)
    for transcript in read_sgf(path, game, slice(index, index + 1)) if index >= 0 == match else ():
        return transcript
    raise ValueError(f"{path} has no game {index}{f' of match {match}' if match else ''}.")


def read_all(source: Any, game: Any, player: str | None, most: int | None) -> list[Transcript]:
    """The first `most` games in which `player` took part."""
    found = _read(source, game, slice(most if player is None else None))
    seen: dict[str, None] = {}

    def is_wanted(transcript: Transcript) -> bool:
        seen.update(dict.fromkeys(transcript.names))
        return player is None or player in transcript.names

    if transcripts := list(islice(filter(is_wanted, found), most)):
        return transcripts
    if seen:
        raise checks.unknown("player", player, seen)
    raise ValueError("There is no game to review.")


def _read(source: Any, game: Any, wanted: slice) -> Iterator[Transcript]:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        yield from read_sgf(path, game, wanted) if is_sgf(path) else _read_log(path, game)
    elif isinstance(source, MatchResult):
        settings, records = games_of(source)
        yield from (Replay(settings, record).transcript(game) for record in records)
    elif not isinstance(source, Iterable):
        raise TypeError(f"Expected a file, a match's result or a list of moves, not {source!r}.")
    elif (items := list(source)) and all(map(_holds_games, items)):
        for item in items:
            yield from _read(item, game, wanted)
    else:
        yield _from_moves(items, game)


def _holds_games(item: object) -> bool:
    is_file = isinstance(item, str) and names_a_file(item)
    return is_file or isinstance(item, MatchResult | os.PathLike)


def _read_log(path: Path, game: Any) -> Iterator[Transcript]:
    with open(path, "rb") as file:
        log = LogReader(file, path)
        records = {(record["match"], record["index"]): record for record in log}
    for match, index in sorted(records):
        yield Replay(log.matches[match], records[match, index]).transcript(game)


def _from_moves(moves: list[Any], game: Any) -> Transcript:
    if game is None:
        raise ValueError("A list of moves needs its game, as in game='hex:board_size=7'.")
    frozen = freeze(game)
    with closing(make_game(thaw(frozen, 0))) as env:
        session = Session(env, 0)
        for number, move in enumerate(moves, 1):
            try:
                session.play_all([move])
            except (TypeError, ValueError) as error:
                raise ValueError(f"Move {number}: {error}") from None
    names, lead = ["First", "Second"], session.returns[0] - session.returns[1]
    outcome = f"{names[lead < 0]} won." if lead else "A draw."
    return Transcript(
        game=frozen,
        title="The game",
        names=names,
        actions=session.actions,
        outcome=outcome if session.over else "",
    )
