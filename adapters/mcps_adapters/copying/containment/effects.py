"""Whether a thread is running the code of a copy, and what the copies in a search have done."""

import contextlib
import functools
import os
import shutil
import signal
import sqlite3
import sys
import threading
from collections.abc import Callable, Container
from types import CodeType, FrameType
from typing import TypeVar

import numpy as np

from mcps_adapters.copying.chance import after_fork
from mcps_adapters.copying.containment import databases
from mcps_adapters.copying.containment.memory_files import MemoryFiles
from mcps_adapters.errors import CopyError

T = TypeVar("T")
ALLOW = "If that does no harm, set env.unwrapped.allow_side_effects = True."
# Imports, compilers and finalizers run in the middle of a step, but are no part of it.
_BYSTANDERS = ("importlib", "_frozen_importlib", "numba", "weakref")
_ENTRY_MODULE = "mcps_adapters.copying.containment.surroundings"  # makes every call into a copy


class Effects:
    """What the copies in one search have tried to do to the world."""

    entropy: np.random.Generator
    """Replaces the operating system's entropy, so that the agent's seed decides the search."""

    def __init__(self) -> None:
        self.files, self.tables = MemoryFiles(), databases.TableUse()
        self.is_second_instance = False
        """Whether the code is that of a second instance, which may start an engine of its own."""
        self.bystander_paths: set[str] = set()
        """The paths that imports and compilers have used during a step, as for their caches."""
        self.temporary: set[str] = set()
        """The files and folders that copies got from `tempfile`. These are real."""
        self.removed: set[str] = set()
        """The folders that copies have tried to remove, and so may make again."""
        self.refusal: CopyError | None = None

    @functools.cached_property
    def signal_handlers(self) -> set[CodeType]:
        """A handler may interrupt a step, as to save a checkpoint, and must then act for real."""
        handlers = filter(callable, map(signal.getsignal, signal.valid_signals()))
        functions = [getattr(each, "func", each) for each in handlers]  # it may be a partial
        functions += [type(each).__call__ for each in functions]
        return {each.__code__ for each in functions if hasattr(each, "__code__")}

    def protected_path(self, file: object) -> str | None:
        """The absolute path, or `None` if `file` is no path or one that copies may write to."""
        if not isinstance(file, str | bytes | os.PathLike) or file == os.devnull:
            return None
        path = os.path.abspath(os.fsdecode(file))
        return None if is_within(path, self.temporary) else path

    def remove_temporary_files(self) -> None:
        while self.temporary:
            call_for_real(shutil.rmtree, path := self.temporary.pop(), ignore_errors=True)
            with contextlib.suppress(OSError):
                call_for_real(os.remove, path)


class _Running(threading.local):
    effects: Effects | None = None  # is set while this thread runs the code of a copy


running = _Running()
# A trial may be forked in the middle of a copy's step, if the env holds an agent as its opponent.
after_fork(lambda: setattr(running, "effects", None))


def is_in_copy() -> bool:
    """Whether the caller is a part of a copy's code."""
    effects = running.effects
    return effects is not None and not is_called_by(*_BYSTANDERS, codes=effects.signal_handlers)


def is_called_by(*libraries: str, codes: Container[CodeType] = ()) -> bool:
    """Whether any of these is on the stack, between here and the planner's call into the copy."""
    frame: FrameType | None = sys._getframe()
    while frame and (module := str(frame.f_globals.get("__name__"))) != _ENTRY_MODULE:
        if module.startswith(libraries) or frame.f_code in codes:
            return True
        frame = frame.f_back
    return False


def call_for_real(function: Callable[..., T], /, *arguments: object, **options: object) -> T:
    """Call a function as if no copy were running, so that no stand-in acts."""
    outer, running.effects = running.effects, None
    try:
        return function(*arguments, **options)
    finally:
        running.effects = outer


def refusal(what: str) -> CopyError:
    """The error for an env that does `what` as it plays."""
    advice = f"Turn that off, or plan in a second env without it. {ALLOW}"
    return recorded(CopyError(f"The env {what} as it plays, and so would every playout. {advice}"))


def recorded(error: CopyError) -> CopyError:
    """Have the error raised again when the copy's code returns, in case that code catches it."""
    if running.effects:
        running.effects.refusal = error
    return error


def database_authorizer(path: str) -> databases.Authorizer:
    """An SQLite authorizer that refuses the env if a statement cannot be simulated."""
    tables = running.effects.tables if running.effects else databases.TableUse()

    def authorize(action: int, table: str | None, *_: object) -> int:
        if (answer := tables.judge(action, table)) is None:
            refusal(f"keeps state in the table {table} of the database {path}, which it changes")
        return sqlite3.SQLITE_DENY if answer is None else answer

    return authorize


def is_within(path: str, places: set[str]) -> bool:
    return path in places or any(path.startswith(each + os.sep) for each in places)
