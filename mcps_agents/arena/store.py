"""Where a result finds its games again: in its log, or else in memory."""

import json
from pathlib import Path

import msgspec

from mcps_agents.arena.identity import identity
from mcps_agents.arena.log import PathLike, logged_games
from mcps_agents.arena.records import MatchSettings, Record

MOST_STORED = 20_000  # games of a run without a log


class GameStore:
    """The games of one match."""

    def __init__(self, log: PathLike | None, most: int = MOST_STORED) -> None:
        self._log, self._most = None if log is None else Path(log).absolute(), most
        self._lines: list[str] = []
        self._counted = bytearray()  # by index. A log can hold games that a result does not count.

    def add(self, game: Record) -> None:
        self._counted += bytes(max(0, game.index + 1 - len(self._counted)))
        self._counted[game.index] = True
        if self._log is None and len(self._lines) < self._most:
            self._lines.append(json.dumps(msgspec.to_builtins(game), separators=(",", ":")))

    def read(self, match: MatchSettings, count: int) -> list[Record]:
        """All `count` games, in the order of their indexes."""
        if self._log is None:
            if count > self._most:
                raise ValueError(
                    f"Without a log, a run keeps {MOST_STORED:,} games at most. Give it out=."
                )
            stored = (msgspec.convert(json.loads(line), Record) for line in self._lines)
            return sorted(stored, key=lambda game: game.index)
        wanted, games = identity(match), dict[int, Record]()
        is_ours: dict[int, bool] = {}  # for each match of the log
        for logged, game in logged_games(self._log):
            if game.match not in is_ours:
                is_ours[game.match] = identity(logged) == wanted
            if is_ours[game.match] and any(self._counted[game.index : game.index + 1]):
                games.setdefault(game.index, game)
        if len(games) != count:
            raise ValueError(f"{self._log} now holds {len(games):,} of these {count:,} games.")
        return [games[index] for index in sorted(games)]


KeptGames = GameStore  # its name in the results that version 0.2 pickled
