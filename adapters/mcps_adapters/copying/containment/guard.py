"""Keeping the code of an env's copies from changing files, printing or calling other programs.

For the length of a search, stand-ins take the place of the functions that do such things. They act
only in a thread that is running a copy, and pass every other call on. An audit hook would see more,
but it cannot be removed, and it makes `copy.deepcopy` over twice as slow for the whole process.
"""

import contextlib
import functools
import os
import pkgutil
import shutil
import signal
import sqlite3
import sys
import threading
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain
from types import CodeType, FrameType, FunctionType, MethodDescriptorType, MethodType
from typing import IO, Any, NoReturn

import numpy as np

from mcps_adapters.copying.chance import after_fork
from mcps_adapters.copying.containment import databases
from mcps_adapters.copying.containment.drafts import Drafts, null_descriptor
from mcps_adapters.errors import CopyError

ALLOW = "If that does no harm, set env.unwrapped.allow_side_effects = True."
# Imports, compilers and finalizers run in the middle of a step, but are no part of it.
_BYSTANDERS = ("importlib", "_frozen_importlib", "numba", "weakref")
_CALLS_COPIES = "mcps_adapters.copying.containment.surroundings"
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
        self.removed: set[str] = set()
        """The folders that they have tried to remove, and so may make again."""
        self.refusal: CopyError | None = None

    @functools.cached_property
    def signal_handlers(self) -> set[CodeType]:
        """They may interrupt a step, as to save a checkpoint before the process is ended."""
        handlers = filter(callable, map(signal.getsignal, signal.valid_signals()))
        functions = [getattr(each, "func", each) for each in handlers]  # it may be a partial
        functions += [type(each).__call__ for each in functions]
        return {each.__code__ for each in functions if hasattr(each, "__code__")}

    def remove_temporary_files(self) -> None:
        while self.temporary:
            _pass(self, shutil.rmtree, path := self.temporary.pop(), ignore_errors=True)
            with contextlib.suppress(OSError):
                _pass(self, os.remove, path)


class _Running(threading.local):
    effects: Effects | None = None  # of the copy whose code this thread is in


running = _Running()


def is_in_copy() -> bool:
    """Whether the caller is a part of a copy's code."""
    effects = running.effects
    return effects is not None and not _is_called_by(*_BYSTANDERS, codes=effects.signal_handlers)


def refusal(deed: str) -> CopyError:
    """The error for an env that does this as it plays."""
    advice = f"Turn that off, or plan in a second env without it. {ALLOW}"
    return kept(CopyError(f"The env {deed} as it plays, and so would every playout. {advice}"))


def kept(error: CopyError) -> CopyError:
    """Have it raised again when the copy's code returns, in case that has caught it."""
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
    outer, running.effects = running.effects, None
    try:
        return real(*arguments, **options)
    finally:
        running.effects = outer


def _drop_text(effects: Effects, real: _Function, text: str) -> int:
    return len(text)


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
    if (whole := _path(effects, path)) and _is_within(whole, effects.removed):
        return
    if whole is None or os.path.exists(whole):
        real(path, *more, **named)
    elif _is_called_by("tempfile"):
        real(path, *more, **named)
        effects.temporary.add(whole)


def _remove_folder(
    effects: Effects, real: _Function, path: object, *more: Any, **named: Any
) -> None:
    if whole := _path(effects, path):
        effects.removed.add(whole)
    else:
        _pass(effects, real, path, *more, **named)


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
        "rmdir": _remove_folder,
        "urandom": _random_bytes,
        "system": _forbid(lambda command: f"starts {command!r}"),
        **dict.fromkeys(["rename", "replace"], _rename),
        **dict.fromkeys(["chmod", "remove", "truncate", "unlink", "utime"], _change),
        **dict.fromkeys(["fdatasync", "fsync", "link", "symlink"], _skip),
    },
    "shutil": {"rmtree": _remove_folder},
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
    return None if _is_within(whole, effects.temporary) else whole


def _is_within(path: str, places: set[str]) -> bool:
    return path in places or any(path.startswith(each + os.sep) for each in places)


def _is_called_by(*libraries: str, codes: Container[CodeType] = ()) -> bool:
    """Whether any of these has a call under way, inside the planner's call of the copy."""
    frame: FrameType | None = sys._getframe()
    while frame and (module := str(frame.f_globals.get("__name__"))) != _CALLS_COPIES:
        if module.startswith(libraries) or frame.f_code in codes:
            return True
        frame = frame.f_back
    return False


class StandIn:
    """Outside a copy it passes for the real function, as other code may come to keep it."""

    def __init__(self, real: _Function, in_copies: _Function) -> None:
        self.real = self.__wrapped__ = real
        self._in_copies = in_copies

    def __call__(self, /, *arguments: object, **options: object) -> Any:
        if effects := running.effects:
            if is_in_copy():
                return self._in_copies(effects, self.real, *arguments, **options)
            effects.caches.update(filter(None, (_path(effects, each) for each in arguments[:2])))
        return self.real(*arguments, **options)

    def __get__(self, instance: object, kind: type | None = None) -> _Function:
        is_method = isinstance(self.real, FunctionType | MethodDescriptorType)
        return MethodType(self, instance) if is_method and instance is not None else self

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def __eq__(self, other: object) -> bool:
        return self is other or self.real == other

    def __hash__(self) -> int:
        return hash(self.real)

    def __reduce__(self) -> tuple:
        return pkgutil.resolve_name, (f"{self.real.__module__}:{self.real.__qualname__}",)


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
        self._lock, self._holders = threading.RLock(), set[object]()
        self._replaced: list[tuple[Any, str, object, object]] = []  # where, the old and the new
        self._by_real: dict[int, StandIn] = {}  # by the id of the real function

    @contextlib.contextmanager
    def held(self, aliases: Iterable[tuple[Any, str]] = ()) -> Iterator[None]:
        """`aliases` are globals that may hold such a function, as after `from os import remove`."""
        holder = object()
        try:
            with self._lock:
                self._holders.add(holder)
                if len(self._holders) == 1:
                    self._set_up()
                for scope, name in aliases:
                    if stand_in := self._by_real.get(id(vars(scope).get(name))):
                        self._put(scope, name, stand_in)
            yield
        finally:
            with self._lock:
                self._holders.discard(holder)
                if not self._holders:
                    self._take_down()

    def _set_up(self) -> None:
        # The streams themselves must stay, as a `print` in another thread crashes if its own goes.
        streams = [each for each in (sys.stdout, sys.stderr) if hasattr(each, "__dict__")]
        places = _places(tuple(filter(sys.modules.get, _STAND_INS)))
        for owner, name, in_copies in chain(places, [(s, "write", _drop_text) for s in streams]):
            if isinstance(real := getattr(owner, name), StandIn):
                real = real.real
            self._put(owner, name, self._by_real.setdefault(id(real), StandIn(real, in_copies)))

    def _put(self, owner: object, name: str, new: object) -> None:
        self._replaced.append((owner, name, vars(owner).get(name), new))
        setattr(owner, name, new)

    def _take_down(self) -> None:
        """Whoever has replaced a stand-in meanwhile will put it back, and it does no harm."""
        self._by_real.clear()
        while self._replaced:
            owner, name, old, new = self._replaced.pop()
            if vars(owner).get(name) is new:
                delattr(owner, name) if old is None else setattr(owner, name, old)


stand_ins = _Guard()
after_fork(lambda: setattr(stand_ins, "_lock", threading.RLock()))
after_fork(lambda: setattr(running, "effects", None))  # a trial may begin in a copy's opponent
