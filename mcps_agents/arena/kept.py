"""Where a result finds its games again: in its log, or else in memory."""

import json
import os
from pathlib import Path

from mcps_agents.arena.log import LogReader, MatchSettings, identity
from mcps_agents.arena.referee import Record

MOST_KEPT = 20_000  # games of a run without a log


class KeptGames:
    """The games of one match."""

    def __init__(self, log: str | os.PathLike[str] | None, most: int = MOST_KEPT) -> None:
        self._log, self._most = None if log is None else Path(log).absolute(), most
        self._lines: list[str] = []
        self._counted = bytearray()  # by index. A log can hold games that a result does not count.

    def add(self, game: Record) -> None:
        self._counted += bytes(max(0, game["index"] + 1 - len(self._counted)))
        self._counted[game["index"]] = True
        if self._log is None and len(self._lines) < self._most:
            self._lines.append(json.dumps(game, separators=(",", ":")))

    def read(self, match: MatchSettings, count: int) -> list[Record]:
        """All `count` games, in the order of their indexes."""
        if self._log is None:
            if count > self._most:
                raise ValueError(
                    f"Without a log, a run keeps {MOST_KEPT:,} games at most. Give it out=."
                )
            return sorted(map(json.loads, self._lines), key=lambda game: game["index"])
        wanted, games = identity(match), dict[int, Record]()
        with open(self._log, "rb") as file:
            log, is_ours = LogReader(file, self._log), list[bool]()
            for game in log:
                is_ours += [identity(other) == wanted for other in log.matches[len(is_ours) :]]
                index = game["index"]
                if is_ours[game["match"]] and index < len(self._counted) and self._counted[index]:
                    games.setdefault(index, game)
        if len(games) != count:
            raise ValueError(f"{self._log} now holds {len(games):,} of these {count:,} games.")
        return [games[index] for index in sorted(games)]
