"""The JSON Lines log of a match or a tournament: see docs/log-format.md."""

import json
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO

from mcps_agents.arena.display import one_line
from mcps_agents.arena.log_fields import check_entry, check_matches
from mcps_agents.arena.referee import Record

FORMAT, VERSION = "mcps-log", 1
LIBRARIES = ("mcps-agents", "pettingzoo", "gymnasium", "numpy", "numba")
_BAD_LINE = KeyError, TypeError, ValueError, RecursionError

MatchSettings = dict[str, Any]
"""What decides the games of one match."""


class LogReader:
    """Iterates over the games of a log, and checks each line on the way."""

    def __init__(self, file: BinaryIO, name: object) -> None:
        self._file, self._name = file, name
        try:
            header = json.loads(file.readline())
            known, version, self.matches = header["format"], header["version"], header["matches"]
        except _BAD_LINE:
            known = None
        if known != FORMAT:
            raise ValueError(
                f"{name} is not a match log: line 1 is not its header, as one line of UTF-8 JSON."
            )
        if version != VERSION:
            found = one_line(repr(version))
            raise ValueError(f"{name} is a version {found} log; this release reads {VERSION}.")
        try:
            check_matches(self.matches)
        except _BAD_LINE as error:
            raise self._damaged(1, error, "Mend it") from None
        self.intact = file.tell()
        """The size of the part read so far that holds whole entries."""

    def __iter__(self) -> Iterator[Record]:
        for number, line in enumerate(self._file, 2):
            try:
                entry = json.loads(line) if line.strip() else {"type": "blank"}
                check_entry(entry, self.matches)
            except _BAD_LINE as error:
                if isinstance(error, json.JSONDecodeError) and not line.endswith(b"\n"):
                    return  # the run was killed while it wrote this line
                raise self._damaged(number, error, "Mend or delete that line") from None
            self.intact += len(line)
            if entry["type"] == "game":
                yield entry
            elif entry["type"] == "run":
                for match, games in zip(self.matches, entry["games"], strict=True):
                    match["games"] = max(match["games"], games)

    def _damaged(self, number: int, error: Exception, remedy: str) -> ValueError:
        cause = one_line(error)
        if isinstance(error, KeyError):
            cause = f"The field {cause} is missing."
        elif isinstance(error, json.JSONDecodeError | UnicodeError | RecursionError):
            cause = "It is not one JSON object in UTF-8."
        return ValueError(f"{self._name}, line {number} is damaged. {cause} {remedy} to go on.")


@contextmanager
def open_log(path: str | os.PathLike[str], matches: list[MatchSettings]) -> Iterator["LogWriter"]:
    """Open a log that no other run may write to meanwhile."""
    from filelock import FileLock, Timeout

    with open(path, "a+b", buffering=0) as file:
        log = Path(path).resolve()
        if not log.is_file():  # such as /dev/null
            yield LogWriter(file, matches)
            return
        # The lock is a file of its own, as on Windows a lock on the log would keep readers out.
        lock = log.with_name(f".{log.name}.lock")
        try:
            held = FileLock(lock).acquire(timeout=0)
        except Timeout:
            raise ValueError(f"Another run is writing to {path}.") from None
        with held:
            try:
                yield LogWriter(file, matches)
            finally:
                with suppress(OSError):  # Windows refuses, and there filelock removes it
                    lock.unlink()


class LogWriter:
    """Appends to an unbuffered file, so that a killed run leaves at most half a line."""

    def __init__(self, file: BinaryIO, matches: list[MatchSettings]) -> None:
        self._file, self._matches = file, matches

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
