"""The JSON Lines log of a match or a tournament: see docs/formats.md."""

import json
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO

from mcps_agents.arena.log_fields import check_entry, check_matches
from mcps_agents.arena.referee import Record
from mcps_agents.report.display import one_line

FORMAT, VERSION = "mcps-log", 1
GROWN_VERSION = 2  # of a log from the line on which it gains a match
LIBRARIES = ("mcps-agents", "pettingzoo", "gymnasium", "numpy", "numba")
# Not among them is `games`, as no game depends on how many follow.
_DECISIVE = ("game", "budget", "players", "names", "seed", "openings", "sprt", "max_moves")
_BAD_LINE = KeyError, TypeError, ValueError, RecursionError

MatchSettings = dict[str, Any]
"""What decides the games of one match."""


class LogReader:
    """Iterates over the games of a log, and checks each line on the way. `matches` may grow."""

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
        self._check_version(version, VERSION)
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
            elif entry["type"] == "matches":
                self._check_version(entry["version"], GROWN_VERSION)
                self.matches += entry["matches"]

    def _check_version(self, version: object, expected: int) -> None:
        if version != expected:
            raise ValueError(
                f"{self._name} is a version {one_line(repr(version))} log; "
                f"this release reads {expected} there."
            )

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
    """Appends to an unbuffered file, so that a killed run leaves at most half a line.

    A run numbers its matches as it planned them, and the log as they came in over all runs.
    """

    def __init__(self, file: BinaryIO, planned: list[MatchSettings]) -> None:
        self._file, self._planned = file, planned
        self.matches: list[MatchSettings] = []
        """Those of the log."""
        self._numbers: list[int] = []  # in the log, of each planned match
        self._intact = 0

    def read(self) -> Iterator[Record]:
        """Yield the games that the log holds, with its own numbers for their matches."""
        header, size = _header(self._planned), os.fstat(self._file.fileno()).st_size
        with open(self._file.fileno(), "rb", closefd=False) as file:
            file.seek(0)
            if size < len(header) and header.startswith(file.read(size)):
                return  # the log is new, or its first run was killed while it wrote the header
            file.seek(0)
            reader = LogReader(file, self._file.name)
            self.matches = reader.matches
            yield from reader
            self._intact = reader.intact

    def resume(self, *, may_grow: bool) -> Iterator[Record]:
        """Yield the games that the log holds, then make it ready for more."""
        planned = {identity(match): number for number, match in enumerate(self._planned)}
        numbers: list[int | None] = []  # in the plan, of each logged match
        for game in self.read():
            numbers += [planned.get(identity(match)) for match in self.matches[len(numbers) :]]
            if numbers[game["match"]] is not None:
                yield game | {"match": numbers[game["match"]]}
        if self.matches and (change := _change(self.matches, self._planned, may_grow)):
            raise self.refusal(change)
        self.begin(self._planned)

    def refusal(self, change: str) -> ValueError:
        return ValueError(
            f"{self._file.name} was made with other settings: {change}. "
            "Restore them, or choose another file."
        )

    def begin(self, planned: list[MatchSettings]) -> None:
        """After reading, start a run of these matches. Those that the log lacks join it."""
        if not self.matches:
            self.matches = list(planned)
            self._write(_header(planned)[os.fstat(self._file.fileno()).st_size :])
        else:
            self._file.truncate(self._intact)
            self._file.seek(self._intact - 1)
            if self._file.read(1) != b"\n":
                self._write(b"\n")
        self.plan(planned)
        games = [match["games"] for match in self.matches]
        for number, match in zip(self._numbers, planned, strict=True):
            games[number] = match["games"]
        versions = {"python": platform.python_version()} | {n: _version(n) for n in LIBRARIES}
        started = datetime.now(UTC).isoformat(timespec="seconds")
        run = {"type": "run", "started": started, "games": games, "versions": versions}
        self._write(_encode(run))

    def plan(self, matches: Sequence[MatchSettings]) -> None:
        """Add matches to this run, and to the log if it lacks them."""
        known = {identity(match): number for number, match in enumerate(self.matches)}
        if new := [match for match in matches if identity(match) not in known]:
            self._write(_encode({"type": "matches", "version": GROWN_VERSION, "matches": new}))
            known |= {identity(match): n for n, match in enumerate(new, len(self.matches))}
            self.matches += new
        self._numbers += [known[identity(match)] for match in matches]

    def append(self, game: Record) -> None:
        self._write(_encode({"type": "game"} | game | {"match": self._numbers[game["match"]]}))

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


def identity(match: MatchSettings) -> str:
    """The same for two matches that have the same games."""
    return json.dumps([match.get(key) for key in _DECISIVE], sort_keys=True)


def _change(logged: list[MatchSettings], planned: list[MatchSettings], may_grow: bool) -> str:
    """How the plan departs from the log, or nothing if it only adds to it."""
    if len(planned) < len(logged) or (len(planned) > len(logged) and not may_grow):
        return f"it has {len(logged)} matches, and there are now {len(planned)}"
    kept, old_ones = set(map(identity, planned)), set(map(identity, logged))
    for old in logged:
        if identity(old) not in kept:
            changes = (
                [
                    f"{key} was {old.get(key)!r:.400} and is now {new[key]!r:.400}"
                    for key in _DECISIVE
                    if json.dumps(old.get(key)) != json.dumps(new[key])
                ]
                for new in planned
                if identity(new) not in old_ones
            )
            return min(changes, key=len)[0]  # the most similar match is the one that was edited
    return ""


def _header(matches: list[MatchSettings]) -> bytes:
    return _encode({"format": FORMAT, "version": VERSION, "matches": matches})


def _encode(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


def _version(library: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=library)), None)
