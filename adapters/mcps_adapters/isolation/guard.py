"""Keeping the throw-away process from changing files, or from reaching other processes.

A file that it writes is replaced by a shadow in its own folder, so most code runs on as usual. What
cannot be diverted so raises `PermissionError`. Native code that opens a file itself is not seen
here, and only `landlock.py` stops it.
"""

import contextlib
import functools
import gc
import itertools
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

LARGEST_COPY = 2**26  # bytes; the shadow of a larger file begins empty
_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_SIGNALS = {"os.kill", "os.killpg"}
_CONNECTS = {f"socket.{name}" for name in ("bind", "connect", "sendmsg", "sendto", "getaddrinfo")}
_STARTS = {"os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.startfile"}
_STARTS |= {"os.system", "subprocess.Popen", "_winapi.CreateProcess"}
_CHANGES = {f"os.{name}" for name in ("chmod", "chown", "mkdir", "remove", "rmdir", "truncate")}
_CHANGES |= {"os.utime", "os.rename", "os.link", "os.symlink", "sqlite3.connect"}


class Attempt(NamedTuple):
    verb: str  # "write", "remove", "connect", "start" or "signal"
    target: str  # a path, an address or a command
    stopped: bool = False  # whether it raised, as it could not be diverted


_attempts: dict[Attempt, None] = {}
_is_installed = threading.Event()
watchers: list[Callable[[], None]] = []
"""Each notes the writes that it has seen since it was last called."""


def attempts() -> list[Attempt]:
    """What this throw-away process has tried since the last call, each thing once.

    A write to a file that was already open counts once it is flushed.
    """
    for watch in watchers:
        watch()
    found = [*_attempts]
    forget()
    return found


def is_inside() -> bool:
    """Whether this is a throw-away process, which can start no other."""
    return _is_installed.is_set()


def note(verb: str, target: object, stopped: bool = False) -> None:
    _attempts[Attempt(verb, str(target), stopped)] = None


def forget() -> None:
    _attempts.clear()


def install(folder: Path) -> None:
    """There is no way back."""
    import sqlite3

    _is_installed.set()
    shadows = _Shadows(folder)
    sys.dont_write_bytecode = True
    tempfile.tempdir = os.environ["TMPDIR"] = shadows.temporary
    diverted: dict[Any, Any] = {open: shadows.open, os.open: shadows.os_open}
    diverted |= {os.mkdir: shadows.mkdir, sqlite3.connect: shadows.connect}
    diverted |= dict.fromkeys([os.stat, os.lstat, os.listdir], shadows.read)
    diverted |= dict.fromkeys([os.remove, os.unlink, os.rmdir], shadows.remove)
    diverted |= dict.fromkeys([os.rename, os.replace], shadows.rename)
    diverted |= dict.fromkeys([os.chmod, os.utime, os.truncate], shadows.change)
    _replace_everywhere({id(real): (real, new) for real, new in diverted.items()})
    sys.addaudithook(shadows.audit)
    gc.freeze()  # a collection would copy every page of a fork, and finalise the parent's garbage


def _replace_everywhere(pairs: dict[int, tuple[Any, Any]]) -> None:
    """Libraries keep `open` under names of their own, as numpy does for `savetxt`."""
    for holder in gc.get_referrers(*(real for real, _ in pairs.values())):
        if type(holder) is dict:
            for name, value in [*holder.items()]:
                if id(value) in pairs:
                    holder[name] = functools.partial(pairs[id(value)][1], value)


class _Shadows:
    """Each public method but `audit` stands in for a function, which is its first argument."""

    def __init__(self, folder: Path) -> None:
        self._inside, self.temporary = f"{folder}{os.sep}", str(folder / "temporary")
        self._root, self._stat = folder / "shadows", os.stat
        self._count = itertools.count()
        self._removed: set[str] = set()  # the shadows of what must seem to be gone
        os.mkdir(self.temporary)

    def open(self, real: Callable, file: object, mode: str = "r", *more: Any, **named: Any) -> Any:
        if set(mode) & set("wax+"):
            return real(self._to_write(file, keeps="w" not in mode), mode, *more, **named)
        return real(self._to_read(file), mode, *more, **named)

    def os_open(self, real: Callable, path: object, flags: int, *more: int, **named: Any) -> Any:
        if flags & _WRITES:
            return real(self._to_write(path, keeps=not flags & os.O_TRUNC), flags, *more, **named)
        return real(self._to_read(path), flags, *more, **named)

    def connect(self, real: Callable, database: object, *more: Any, **named: Any) -> Any:
        if database != ":memory:" and not _is_read_only_uri(database):
            database = self._to_write(database, keeps=True, verb=None)
        connection = real(database, *more, **named)
        connection.set_trace_callback(functools.partial(self._trace, database))
        return connection

    def read(self, real: Callable, path: object = ".", **named: Any) -> Any:
        return real(path if self._is_there(path) else self._to_read(path), **named)

    def mkdir(self, real: Callable, path: object, *more: int, **named: Any) -> None:
        if self._is_there(path):
            raise FileExistsError(17, "File exists", path)
        real(self._to_write(path, keeps=False), *more, **named)

    def remove(self, real: Callable, path: object, dir_fd: int | None = None) -> None:
        note("remove", path)
        if dir_fd is None:
            self._removed |= {shadow} if (shadow := self._shadow(path)) else set()
            with contextlib.suppress(OSError):  # a folder may still be full, so it is moved away
                os.rename(shadow or path, f"{self._inside}removed-{next(self._count)}")  # type: ignore[arg-type]

    def rename(self, real: Callable, src: object, dst: object) -> None:
        real(self._to_write(src, keeps=True), self._to_write(dst, keeps=False))

    def change(self, real: Callable, path: object, *more: Any, **named: Any) -> None:
        real(self._to_write(path, keeps=True), *more, **named)

    def audit(self, event: str, arguments: tuple) -> None:
        if event in _CONNECTS:
            self._stop("connect", arguments[event != "socket.getaddrinfo"])
        elif event in _STARTS:
            self._stop("start", arguments[0] if arguments else "a fork")
        elif event in _SIGNALS and arguments[0] != os.getpid() and arguments[1]:
            self._stop("signal", f"process {arguments[0]}")
        elif event in _CHANGES or (event == "open" and arguments[2] & _WRITES):
            for path in arguments[: 2 if event in ("os.rename", "os.link", "os.symlink") else 1]:
                if self._shadow(path) and path != ":memory:" and not _is_read_only_uri(path):
                    self._stop("write", path)

    def _stop(self, verb: str, target: object) -> None:
        note(verb, target, stopped=True)
        raise PermissionError(f"A trial of an env may not {verb} {target}.")

    def _trace(self, database: object, statement: str) -> None:
        verbs = "INSERT", "UPDATE", "DELETE", "REPLACE"
        if database != ":memory:" and statement.lstrip().upper().startswith(verbs):
            note("write", str(database).removeprefix(str(self._root)))

    def _shadow(self, path: Any) -> str | None:
        """There is none for a descriptor, for the null device, or for what is ours already."""
        if isinstance(path, int) or path == os.devnull:
            return None
        whole = os.path.abspath(os.fsdecode(path))
        if (whole + os.sep).startswith(self._inside):
            return None
        return os.path.join(self._root, os.path.splitdrive(whole)[1].lstrip(os.sep))

    def _exists(self, path: Any) -> bool:
        try:
            return bool(self._stat(path))
        except (OSError, ValueError):
            return False

    def _is_removed(self, path: object) -> bool:
        shadow = self._shadow(path) if self._removed else None
        places = [Path(shadow), *Path(shadow).parents] if shadow else ()
        return not self._removed.isdisjoint(map(str, places))

    def _is_there(self, path: object) -> bool:
        """Whether the real file exists, and has not been removed here."""
        return self._exists(path) and not self._is_removed(path)

    def _to_read(self, path: object) -> object:
        shadow = self._shadow(path)
        if self._is_removed(path):
            return shadow
        if shadow and self._exists(shadow) and not (os.path.isdir(shadow) and self._exists(path)):
            return shadow
        return path

    def _to_write(self, path: Any, keeps: bool, verb: str | None = "write") -> object:
        if (shadow := self._shadow(path)) is None:
            if verb and not isinstance(path, int) and str(path).startswith(self.temporary):
                note(verb, "a temporary file")
            return path
        if verb:
            note(verb, os.path.abspath(os.fsdecode(path)))
        os.makedirs(os.path.dirname(shadow), exist_ok=True)
        is_new = (
            keeps and not self._exists(shadow) and os.path.isfile(path) and self._is_there(path)
        )
        if is_new and self._stat(path).st_size <= LARGEST_COPY:
            content = Path(path).read_bytes()
            Path(shadow).write_bytes(content)
        return shadow


def _is_read_only_uri(database: object) -> bool:
    return isinstance(database, str) and database.startswith("file:") and "mode=ro" in database
