"""Keeping an env's copies from writing to the real env's files and logs."""

import builtins
import contextlib
import csv
import io
import logging
import os
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from mcps_adapters.errors import CopyError

# Whatever the code of these modules calls, it calls on a copy.
_PLAY_COPIES = {
    "mcps_adapters.copying.copies",
    "mcps_adapters.copying.rehearsal",
    "mcps_adapters.python.envs",
    "mcps_adapters.python.rounds",
}
_EXPERIMENTS = "mcps_adapters.hidden.games"  # they must go on, or a secret would stay unfound
_WRITE_FOR_THEMSELVES = {"importlib", "matplotlib", "numba", "tempfile"}  # caches and scratch files


class Sink:
    """What a copy has in place of a file that is open for writing. It forgets all that it gets."""

    closed, name, encoding = False, os.devnull, "utf-8"

    def write(self, data: str | bytes) -> int:
        return len(data)

    def writelines(self, lines: Iterable[str | bytes]) -> None:
        for line in lines:
            self.write(line)

    def _ignore(self, *arguments: object) -> None:
        pass

    flush = close = seek = truncate = __exit__ = _ignore

    def _refuse(self, *arguments: object) -> Any:
        raise CopyError(
            "The env needs a real file where its copies have one that discards what they write. "
            "Give it clone_state() and restore_state(state), and let those cover the file."
        )

    read = readline = readlines = fileno = __iter__ = _refuse

    def tell(self) -> int:
        return 0

    def isatty(self) -> bool:
        return False

    def __enter__(self) -> "Sink":
        return self


class _Appender(Sink):
    """What a copy opens to append. The real env may find it in a global, and must lose nothing."""

    def __init__(self, open_file: Callable[[], Any]) -> None:
        self._open_file = open_file

    def write(self, data: str | bytes) -> int:
        if not _route_of_caller():
            with self._open_file() as file:
                file.write(data)
        return len(data)


SINK = Sink()
_CSV_SINK = csv.writer(SINK)
WRITERS = (io.IOBase, tempfile._TemporaryFileWrapper, type(_CSV_SINK))


def stand_in(writer: Any, has_hooks: bool) -> object | None:
    """What takes the place of one of the `WRITERS` in copies, unless it may hold the game."""
    if type(writer) is type(_CSV_SINK):
        return _CSV_SINK
    try:
        if writer.closed:
            return writer
        if writer in (sys.stdout, sys.stderr):
            return SINK
        is_log = writer.writable() and stat.S_ISREG(os.fstat(writer.fileno()).st_mode)
    except (OSError, ValueError):  # it lives in memory, and so is copied
        return None
    may_be_state = has_hooks and writer.readable() and "a" not in str(getattr(writer, "mode", ""))
    return SINK if is_log and not may_be_state else None


def _route_of_caller() -> str | None:
    """The route of the copy whose code is running in this thread, if it is a copy's."""
    frame: FrameType | None = sys._getframe()
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module == _EXPERIMENTS:
            return module
        if module in _PLAY_COPIES:
            return getattr(frame.f_locals.get("self"), "route", "snapshot")
        if module.partition(".")[0] in _WRITE_FOR_THEMSELVES:
            break
        frame = frame.f_back
    return None


class _Guard:
    """Stands before the `_GUARDED` functions during searches. Only calls by a copy are changed.

    Where searches overlap in threads, the first in sets it up and the last takes it down.
    """

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._originals: list[tuple[object, str, Any]] = []

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._originals = [(owner, name, getattr(owner, name)) for owner, name in _GUARDED]
                for owner, name, original in self._originals:
                    setattr(owner, name, _GUARDED[owner, name](original))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                for owner, name, original in () if self._holders else self._originals:
                    setattr(owner, name, original)


def _guarded_open(original: Callable[..., object]) -> Callable[..., object]:
    def guarded(file: object, mode: str = "r", *arguments: object, **options: object) -> object:
        is_path = isinstance(file, str | bytes | os.PathLike) and file != os.devnull
        if is_path and not set(mode).isdisjoint("wax+") and (route := _route_of_caller()):
            if "a" in mode:
                return _Appender(lambda: original(file, mode, *arguments, **options))
            if route == _EXPERIMENTS:
                return SINK
            if route == "snapshot":  # to discard this could change the game, if it is read again
                raise CopyError(
                    f"The env writes over the file {file!r} as it plays, and so would every "
                    "playout. Turn that off, or append to the file, which copies then leave alone. "
                    "If the game needs the file, let clone_state() and restore_state() cover it."
                )
        return original(file, mode, *arguments, **options)

    return guarded


def _guarded_handle(original: Callable[..., None]) -> Callable[..., None]:
    def guarded(logger: logging.Logger, record: logging.LogRecord) -> None:
        if not _route_of_caller():
            original(logger, record)

    return guarded


def _guarded_removal(original: Callable[..., None]) -> Callable[..., None]:
    """A `reset` may clear away the last game's files, and only the experiments call it."""

    def guarded(*arguments: object, **options: object) -> None:
        if _route_of_caller() != _EXPERIMENTS:
            original(*arguments, **options)

    return guarded


_GUARDED: dict[tuple[object, str], Callable[[Any], object]] = {
    (builtins, "open"): _guarded_open,
    (io, "open"): _guarded_open,  # which `pathlib` calls
    (logging.Logger, "handle"): _guarded_handle,
    **{(os, name): _guarded_removal for name in ("remove", "unlink", "rmdir", "rename", "replace")},
}
file_guard = _Guard()
