"""Keeping the code of an env's copies from changing files, printing or calling other programs.

For the length of a search, stand-ins take the place of the functions that do such things. They act
only in a thread that is running a copy, and pass every other call on. An audit hook would see more,
but it cannot be removed, and it makes `copy.deepcopy` over twice as slow for the whole process.
"""

import contextlib
import functools
import os
import shutil
import sqlite3
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import IO, Any, NoReturn

import numpy as np

from mcps_adapters.copying import databases
from mcps_adapters.copying.chance import after_fork
from mcps_adapters.copying.drafts import Drafts, null_descriptor
from mcps_adapters.errors import CopyError

ALLOW = "If that does no harm, set env.unwrapped.allow_side_effects = True."
_KEEP_CACHES = ("importlib", "_frozen_importlib", "numba")  # what these write is their own affair
_CALLS_COPIES = "mcps_adapters.copying.surroundings"
_Function = Callable[..., Any]


class Effects:
    """What the copies in one search have tried to do to the world."""

    entropy: np.random.Generator
    """It takes the place of the operating system's, so that a seed decides the search."""

    def __init__(self) -> None:
        self.drafts, self.rows = Drafts(), databases.Rows()
        self.is_instance = False
        """Whether this is the making of a second instance, which may start an engine of its own."""
        self.caches: set[str] = set()
        """The paths that imports and compilers have used."""
        self.temporary: set[str] = set()
        """The files and folders that they got from `tempfile`. These are real."""
        self.refusal: CopyError | None = None
        """It is kept, because the env may catch it."""

    def is_temporary(self, path: str) -> bool:
        parent = os.path.dirname(path)
        return path in self.temporary or (parent != path and self.is_temporary(parent))

    def remove_temporary_files(self) -> None:
        with running_as(None):
            while self.temporary:
                shutil.rmtree(path := self.temporary.pop(), ignore_errors=True)
                with contextlib.suppress(OSError):
                    os.remove(path)


class _Running(threading.local):
    effects: Effects | None = None  # of the copy whose code this thread is in


running = _Running()


@contextlib.contextmanager
def running_as(effects: Effects | None) -> Iterator[None]:
    outer, running.effects = running.effects, effects
    try:
        yield
    finally:
        running.effects = outer


def refusal(deed: str) -> CopyError:
    """The error for an env that does this as it plays."""
    error = CopyError(
        f"The env {deed} as it plays, and so would every playout. Turn that off, or plan in a "
        f"second env without it. {ALLOW}"
    )
    if running.effects:
        running.effects.refusal = error
    return error


def database_authorizer(path: str) -> databases.Authorizer:
    rows = running.effects.rows if running.effects else databases.Rows()

    def authorize(action: int, table: str | None, *_: object) -> int:
        if (answer := rows.judge(action, table)) is None:
            refusal(f"keeps state in the table {table} of the database {path}, which it changes")
        return sqlite3.SQLITE_DENY if answer is None else answer

    return authorize


# Each stand-in takes the effects, the real function, and then the arguments of the call.


def _skip(effects: Effects, real: _Function, *arguments: object, **options: object) -> bool:
    return True


def _pass(effects: Effects, real: _Function, *arguments: object, **options: object) -> Any:
    with running_as(None):
        return real(*arguments, **options)


def _open(
    effects: Effects, real: _Function, file: object, mode: str = "r", *more: Any, **options: Any
) -> IO[Any]:
    path, writes = _path(effects, file), not set(mode).isdisjoint("wax+")
    if path and (writes or path in effects.drafts) and not _is_called_by("tempfile"):
        return effects.drafts.open(path, mode, *more, **options)
    return real(file, mode, *more, **options)


def _open_descriptor(
    effects: Effects, real: _Function, path: object, flags: int, *more: int, **options: object
) -> int:
    if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) and (whole := _path(effects, path)):
        if _is_called_by("tempfile"):
            descriptor = real(path, flags, *more, **options)
            effects.temporary.update([] if os.path.isdir(whole) else [whole])
            return descriptor
        if flags & os.O_RDWR:
            raise refusal(f"opens {whole} to read and write, by os.open,")
        return os.dup(null_descriptor())
    return real(path, flags, *more, **options)


def _make_folder(effects: Effects, real: _Function, path: object, *more: int, **named: Any) -> None:
    if (whole := _path(effects, path)) is None or os.path.exists(whole):
        real(path, *more, **named)
    elif _is_called_by("tempfile"):
        real(path, *more, **named)
        effects.temporary.add(whole)


def _change(effects: Effects, real: _Function, path: object, *more: Any, **named: Any) -> None:
    if not isinstance(path, int) and named.get("dir_fd") is None and not _path(effects, path):
        real(path, *more, **named)


def _rename(effects: Effects, real: _Function, src: Any, dst: Any, **options: object) -> None:
    if target := _path(effects, dst):
        effects.drafts.move(os.path.abspath(os.fsdecode(src)), target)
    elif not _path(effects, src):
        real(src, dst, **options)


def _save_text(effects: Effects, real: _Function, fname: object, *more: Any, **named: Any) -> None:
    """numpy keeps a reference of its own to the built-in `open`."""
    path = _path(effects, fname)
    real(effects.drafts.open(path, "w") if path else fname, *more, **named)


def _load_text(effects: Effects, real: _Function, fname: object, *more: Any, **named: Any) -> Any:
    path = _path(effects, fname) or ""
    return real(effects.drafts.open(path, "r") if path in effects.drafts else fname, *more, **named)


def _save_natively(effects: Effects, real: _Function, obj: object, f: object, **named: Any) -> None:
    path = _path(effects, f)
    real(obj, effects.drafts.open(path, "wb") if path else f, **named)


def _connect_database(effects: Effects, real: _Function, *arguments: Any, **options: Any) -> Any:
    return databases.connect(
        functools.partial(_pass, effects, real), database_authorizer, *arguments, **options
    )


def _random_bytes(effects: Effects, real: _Function, size: int) -> bytes:
    return effects.entropy.bytes(size)


def _seed(
    effects: Effects, real: _Function, rng: object, a: object = None, version: int = 2
) -> None:
    is_drawn = a is None and not _is_called_by("tempfile")
    real(rng, effects.entropy.bytes(16) if is_drawn else a, version)


def _forbid(deed: Callable[..., str]) -> _Function:
    def stand_in(effects: Effects, real: _Function, *arguments: Any, **options: Any) -> NoReturn:
        if effects.is_instance:
            return _pass(effects, real, *arguments, **options)  # type: ignore[misc]
        raise refusal(deed(*arguments, **options))

    return stand_in


_connect = _forbid(lambda socket, *arguments: f"connects to {arguments[-1]}")
_send = _forbid(lambda socket, *arguments: f"sends data through {socket}")
_STAND_INS: dict[str, dict[str, _Function]] = {  # by their module, if that has been imported
    "builtins": {"open": _open},
    "io": {"open": _open},
    "os": {
        "open": _open_descriptor,
        "mkdir": _make_folder,
        "urandom": _random_bytes,
        "system": _forbid(lambda command: f"starts {command!r}"),
        **dict.fromkeys(["rename", "replace"], _rename),
        **dict.fromkeys(["chmod", "remove", "rmdir", "truncate", "unlink", "utime"], _change),
        **dict.fromkeys(["fdatasync", "fsync", "link", "symlink"], _skip),
    },
    "logging": dict.fromkeys(
        [
            "Logger.handle",
            "Logger.addHandler",
            "Logger.removeHandler",
            "Logger.setLevel",
            "FileHandler.close",
        ],
        _skip,
    ),
    "warnings": {"showwarning": _pass},  # one that a copy swallowed would never be shown again
    # `secrets`, and every numpy generator that is given no seed, draw from the first of these.
    "random": {"_urandom": _random_bytes, "Random.seed": _seed},
    "sqlite3": {"connect": _connect_database},
    "socket": {
        **dict.fromkeys(["socket.connect", "socket.connect_ex", "socket.sendto"], _connect),
        **dict.fromkeys(["socket.send", "socket.sendall"], _send),
    },
    "subprocess": {"Popen.__init__": _forbid(lambda _, args, *more, **named: f"starts {args!r}")},
    "numpy": {"savetxt": _save_text, "loadtxt": _load_text},
    "torch": {"save": _save_natively},
    "cv2": dict.fromkeys(["imshow", "imwrite"], _skip),
    "pygame": {"quit": _skip},
    "pygame.display": dict.fromkeys(["flip", "quit", "update"], _skip),
    "pygame.image": {"save": _skip},
}


def _path(effects: Effects, file: object) -> str | None:
    """The whole path, unless this is no path or one that a copy may really write to."""
    if not isinstance(file, str | bytes | os.PathLike) or file == os.devnull:
        return None
    whole = os.path.abspath(os.fsdecode(file))
    return None if effects.temporary and effects.is_temporary(whole) else whole


def _is_called_by(*libraries: str) -> bool:
    """Whether one of them has a call under way, inside the planner's call of the copy."""
    frame: FrameType | None = sys._getframe()
    while frame and (module := str(frame.f_globals.get("__name__"))) != _CALLS_COPIES:
        if module.startswith(libraries):
            return True
        frame = frame.f_back
    return False


def _guarded(real: _Function, stand_in: _Function) -> _Function:
    def guarded(*arguments: object, **options: object) -> Any:
        if (effects := running.effects) is None:
            return real(*arguments, **options)
        if _is_called_by(*_KEEP_CACHES):
            effects.caches.update(filter(None, (_path(effects, each) for each in arguments[:2])))
            return real(*arguments, **options)
        return stand_in(effects, real, *arguments, **options)

    return guarded


class _Stream:
    """Stands before `sys.stdout` or `sys.stderr`."""

    def __init__(self, real: IO[str]) -> None:
        self._real = real

    def write(self, text: str) -> int:
        return len(text) if running.effects else self._real.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


@functools.lru_cache(maxsize=16)
def _places(modules: tuple[str, ...]) -> list[tuple[object, str, _Function]]:
    places = []
    for module in modules:
        for dotted, stand_in in _STAND_INS[module].items():
            kind, _, name = dotted.rpartition(".")
            owner = getattr(sys.modules[module], kind) if kind else sys.modules[module]
            places += [(owner, name, stand_in)] * hasattr(owner, name)
    return places


class _Guard:
    """Where searches overlap, the first in sets the stand-ins up and the last takes them down."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.RLock(), 0
        self._replaced: list[tuple[Any, str, object, object]] = []  # where, the old and the new
        self._guarded: dict[int, _Function] = {}  # by the id of the real function

    @contextlib.contextmanager
    def held(self, aliases: Iterable[tuple[Any, str]] = ()) -> Iterator[None]:
        """`aliases` are globals that may hold such a function, as after `from os import remove`."""
        with self._lock:
            self._holders += 1
            if self._holders == 1:
                self._set_up()
            for scope, name in aliases:
                if guarded := self._guarded.get(id(vars(scope).get(name))):
                    self._put(scope, name, guarded)
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._take_down()

    def _set_up(self) -> None:
        for owner, name, stand_in in _places(tuple(filter(sys.modules.get, _STAND_INS))):
            real = getattr(owner, name)
            self._put(owner, name, self._guarded.setdefault(id(real), _guarded(real, stand_in)))
        for name in "stdout", "stderr":
            if stream := getattr(sys, name):
                self._put(sys, name, _Stream(stream))

    def _put(self, owner: object, name: str, new: object) -> None:
        self._replaced.append((owner, name, vars(owner).get(name), new))
        setattr(owner, name, new)

    def _take_down(self) -> None:
        """Whoever has replaced a stand-in meanwhile will put it back, and it does no harm."""
        self._guarded.clear()
        while self._replaced:
            owner, name, old, new = self._replaced.pop()
            if vars(owner).get(name) is new:
                delattr(owner, name) if old is None else setattr(owner, name, old)


stand_ins = _Guard()
after_fork(lambda: setattr(stand_ins, "_lock", threading.RLock()))
after_fork(lambda: setattr(running, "effects", None))  # a trial may begin in a copy's opponent
