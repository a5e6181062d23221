"""The JSON Lines log of a match or a tournament: see docs/log-format.md."""

import json
import os
import platform
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib import metadata
from typing import Any, BinaryIO

from mcps_agents.arena.referee import Record

FORMAT, VERSION = "mcps-log", 1
LIBRARIES = ("mcps-agents", "pettingzoo", "gymnasium", "numpy", "numba")
GAME_KEYS = {"first", "score", "ending", "reason", "returns", "actions", "env_seed", "efforts"}

MatchSettings = dict[str, Any]
"""What decides the games of one match."""


class LogReader:
    def __init__(self, file: BinaryIO, name: object) -> None:
        self._file, self._name = file, name
        try:
            header = json.loads(file.readline())
            known, version, self.matches = header["format"], header["version"], header["matches"]
        except (ValueError, KeyError, TypeError):
            known = None
        if known != FORMAT:
            raise ValueError(f"{name} is not a match log.")
        if version != VERSION:
            raise ValueError(f"{name} is a version {version} log; this release reads {VERSION}.")
        self.intact = file.tell()
        """The size of the part read so far that holds whole entries."""

    def __iter__(self) -> Iterator[Record]:
        for number, line in enumerate(self._file, 2):
            try:
                entry = json.loads(line) if line.strip() else {"type": "blank"}
                is_game = entry["type"] == "game"
                if is_game and not self._belongs(entry):
                    raise ValueError
                if entry["type"] == "run":
                    for match, games in zip(self.matches, entry["games"], strict=True):
                        match["games"] = max(match["games"], games)
            except (ValueError, LookupError, TypeError):
                if not line.endswith(b"\n"):  # the run was killed while it wrote this line
                    return
                raise ValueError(
                    f"{self._name}, line {number} is damaged. Delete that line to go on."
                ) from None
            self.intact += len(line)
            if is_game:
                yield entry

    def _belongs(self, game: Record) -> bool:
        return (
            game.keys() >= GAME_KEYS and 0 <= game["index"] < self.matches[game["match"]]["games"]
        )


class LogWriter:
    """Appends to an unbuffered file, so that a killed run leaves at most half a line."""

    def __init__(self, file: BinaryIO, matches: list[MatchSettings]) -> None:
        self._file, self._matches = file, matches
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                raise ValueError(f"Another run is writing to {file.name}.") from None

    def resume(self) -> Iterator[Record]:
        """Yield the games that the log holds, then make it ready for more."""
        header = _encode({"format": FORMAT, "version": VERSION, "matches": self._matches})
        size = os.fstat(self._file.fileno()).st_size
        with open(self._file.fileno(), "rb", closefd=False) as file:
            file.seek(0)
            if size < len(header) and header.startswith(start := file.read(size)):
                self._write(header[len(start) :])
            else:
                file.seek(0)
                reader = LogReader(file, self._file.name)
                self._refuse_other_settings(reader.matches)
                yield from reader
                self._file.truncate(reader.intact)
                file.seek(reader.intact - 1)
                if file.read(1) != b"\n":
                    self._write(b"\n")
        versions = {"python": platform.python_version()} | {n: _version(n) for n in LIBRARIES}
        started = datetime.now(UTC).isoformat(timespec="seconds")
        run = {"started": started, "games": [match["games"] for match in self._matches]}
        self._write(_encode({"type": "run", **run, "versions": versions}))

    def append(self, game: Record) -> None:
        self._write(_encode({"type": "game"} | game))

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write to {self._file.name}: {error.strerror}. The games in it are safe: "
                "make room and run the same command again.",
            ) from None

    def _refuse_other_settings(self, logged: list[MatchSettings]) -> None:
        changes = [
            f"{key} was {old.get(key)!r:.400} and is now {value!r:.400}"
            for old, new in zip(logged, self._matches, strict=False)
            for key, value in new.items()
            if old.get(key) != value and key != "games"  # no game depends on how many follow
        ]
        if len(logged) != len(self._matches):
            changes = [f"it has {len(logged)} matches, and there are now {len(self._matches)}"]
        if changes:
            raise ValueError(
                f"{self._file.name} was made with other settings: {changes[0]}. "
                "Restore them, or choose another file."
            )


def _encode(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


def _version(library: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=library)), None)
