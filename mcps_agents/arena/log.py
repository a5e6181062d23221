"""Reading and writing the JSON Lines log of a match, a tournament or ratings."""

import json
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import BinaryIO

import msgspec

from mcps_agents.arena.identity import identity
from mcps_agents.arena.records import AddedMatches, Header, MatchSettings, Record, Round, Run
from mcps_agents.jobs.lock import sole_writer
from mcps_agents.report.display import one_line
from mcps_envs import checks

FORMAT, VERSION = "mcps-log", 1
GROWN_VERSION = 2  # of a log from the line on which it gains a match
LIBRARIES = ("mcps-agents", "pettingzoo", "gymnasium", "numpy", "numba")
_BAD_LINE = ValueError, RecursionError, msgspec.ValidationError

PathLike = str | os.PathLike[str]
Entry = Record | Run | AddedMatches | Round


class _AnyEntry(msgspec.Struct):
    type: str


class LogReader:
    """Iterates over the games of a log, and checks each line on the way. `matches` may grow."""

    def __init__(self, file: BinaryIO, name: object) -> None:
        self._file, self._name = file, name
        try:
            header = json.loads(file.readline())
        except _BAD_LINE:
            header = None
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise ValueError(
                f"{name} is not a match log: line 1 is not its header, as one line of UTF-8 JSON."
            )
        self._check_version(header.get("version"), VERSION)
        try:
            self.matches = msgspec.convert(header, Header).matches
        except _BAD_LINE as error:
            raise self._damaged(1, error, "Mend it") from None
        self.rounds: list[Round] = []
        self.intact = file.tell()
        """The size of the part read so far that holds whole entries."""

    def __iter__(self) -> Iterator[Record]:
        for number, line in enumerate(self._file, 2):
            try:
                entry = self._parse(line) if line.strip() else None
            except _BAD_LINE as error:
                if isinstance(error, json.JSONDecodeError) and not line.endswith(b"\n"):
                    return  # the run was killed while it wrote this line
                raise self._damaged(number, error, "Mend or delete that line") from None
            self.intact += len(line)
            if isinstance(entry, Record):
                yield entry
            elif isinstance(entry, Run):
                for match, games in zip(self.matches, entry.games, strict=True):
                    match.games = max(match.games, games)
            elif isinstance(entry, AddedMatches):
                self._check_version(entry.version, GROWN_VERSION)
                self.matches += entry.matches
            elif isinstance(entry, Round):
                self.rounds.append(entry)

    def _parse(self, line: bytes) -> Entry | None:
        """None for a type of line that a later release added."""
        fields = json.loads(line)  # msgspec's own parser refuses the NaN that an env may pay
        kind = msgspec.convert(fields, _AnyEntry).type
        if kind not in ("game", "run", "matches", "round"):
            if fields.keys() >= {"index", "score", "actions"}:  # skipping it would lose a game
                raise ValueError(f"The type of a game must be 'game', not {kind!r}.")
            return None
        entry: Entry = msgspec.convert(fields, Entry)
        if isinstance(entry, Run) and len(entry.games) != len(self.matches):
            raise ValueError(f"games must be a list of {len(self.matches)}, not {entry.games}.")
        if isinstance(entry, Record | Round):
            match = self.matches[checks.integer("match", entry.match, 0, len(self.matches) - 1)]
            for index in entry.indexes if isinstance(entry, Round) else [entry.index]:
                checks.integer("index", index, 0, match.games - 1)
        return entry

    def _check_version(self, version: object, expected: int) -> None:
        if version != expected:
            raise ValueError(
                f"{self._name} is a version {one_line(repr(version))} log; "
                f"this release reads {expected} there."
            )

    def _damaged(self, number: int, error: Exception, remedy: str) -> ValueError:
        cause = one_line(error).removesuffix(".")
        if isinstance(error, json.JSONDecodeError | UnicodeError | RecursionError):
            cause = "It is not one JSON object in UTF-8"
        return ValueError(f"{self._name}, line {number} is damaged. {cause}. {remedy} to go on.")


def logged_games(path: PathLike) -> Iterator[tuple[MatchSettings, Record]]:
    """Each game of a log, with its match."""
    with open(path, "rb") as file:
        log = LogReader(file, path)
        yield from ((log.matches[game.match], game) for game in log)


def to_log(settings: MatchSettings, game: Record) -> bytes:
    """A whole log of one game."""
    return _encode(Header(FORMAT, VERSION, [settings])) + _encode(game)


@contextmanager
def open_log(path: PathLike) -> Iterator["LogWriter"]:
    """Open a log that no other run may write to meanwhile."""
    with open(path, "a+b", buffering=0) as file:
        log = LogWriter(file)
        if not Path(path).is_file():  # such as /dev/null
            yield log
            return
        with sole_writer(Path(path)):
            try:
                yield log
            except Exception:
                log.withdraw_plan()
                raise


class LogWriter:
    """Appends to an unbuffered file, so that a killed run leaves at most half a line.

    A run numbers its matches as it planned them, and the log as they came in over all runs.
    `matches` and `rounds` are those of the log.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.matches: list[MatchSettings] = []
        self.rounds: list[Round] = []
        self._numbers: list[int] = []  # in the log, of each planned match
        self._intact = 0
        self._has_only_planned = False  # whether this run has written, but no game yet

    def read(self, planned: list[MatchSettings]) -> Iterator[Record]:
        """Yield the games that the log holds, with its own numbers for their matches."""
        header = _encode(Header(FORMAT, VERSION, planned))
        size = os.fstat(self._file.fileno()).st_size
        with open(self._file.fileno(), "rb", closefd=False) as file:
            file.seek(0)
            if size < len(header) and header.startswith(file.read(size)):
                return  # the log is new, or its first run was killed while it wrote the header
            file.seek(0)
            reader = LogReader(file, self._file.name)
            self.matches, self.rounds = reader.matches, reader.rounds
            yield from reader
            self._intact = reader.intact

    def refusal(self, change: str) -> ValueError:
        return ValueError(
            f"{self._file.name} was made with other settings: {change}. "
            "Restore them, or choose another file."
        )

    def begin(self, planned: list[MatchSettings]) -> None:
        """After reading, start a run of these matches. Those that the log lacks join it."""
        self._has_only_planned = True
        if not self.matches:
            self.matches = list(planned)
            header = _encode(Header(FORMAT, VERSION, planned))
            self._write(header[os.fstat(self._file.fileno()).st_size :])
        else:
            self._file.truncate(self._intact)
            self._file.seek(self._intact - 1)
            if self._file.read(1) != b"\n":
                self._write(b"\n")
        self.plan(planned)
        games = [match.games for match in self.matches]
        for number, match in zip(self._numbers, planned, strict=True):
            games[number] = match.games
        versions = {"python": platform.python_version()} | {n: _version(n) for n in LIBRARIES}
        self._write(_encode(Run(games, datetime.now(UTC).isoformat(timespec="seconds"), versions)))

    def plan(self, matches: Sequence[MatchSettings]) -> None:
        """Add matches to this run, and to the log if it lacks them."""
        known = {identity(match): number for number, match in enumerate(self.matches)}
        if new := [match for match in matches if identity(match) not in known]:
            self._write(_encode(AddedMatches(GROWN_VERSION, new)))
            known |= {identity(match): n for n, match in enumerate(new, len(self.matches))}
            self.matches += new
        self._numbers += [known[identity(match)] for match in matches]

    def withdraw_plan(self) -> None:
        """Undo a run that failed before its first game, so that its settings may still change."""
        if self._has_only_planned:
            self._file.truncate(self._intact)

    def append(self, entry: Record | Round) -> None:
        self._write(_encode(msgspec.structs.replace(entry, match=self._numbers[entry.match])))
        self._has_only_planned &= isinstance(entry, Round)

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


def _encode(entry: Header | Entry) -> bytes:
    return json.dumps(msgspec.to_builtins(entry), separators=(",", ":")).encode() + b"\n"


def _version(library: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=library)), None)
