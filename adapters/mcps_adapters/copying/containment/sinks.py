"""What copies hold in place of an env's open files, progress bars and other recorders."""

import functools
import io
import os
import stat
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, Self

from mcps_adapters.copying.classes import is_named
from mcps_adapters.copying.containment import databases
from mcps_adapters.copying.containment.effects import database_authorizer, is_in_copy, refusal
from mcps_adapters.copying.containment.memory_files import null_descriptor

# The names of classes, by their library. Subclasses count too.
_RECORDERS = {
    "_csv": {"writer"},
    "av": {"OutputContainer"},
    "cv2": {"VideoWriter"},
    "imageio": {"Writer"},
    "logging": {"Handler"},
    "pygame": {"Channel", "Sound"},
    "rich": {"Console", "Live", "Progress"},
    "stable_baselines3": {"Logger"},
    "tensorboardX": {"SummaryWriter"},
    "torch": {"SummaryWriter"},
    "tqdm": {"tqdm"},
    "wandb": {"Run"},
}
_FILES = {"_io": {"_IOBase"}, "tempfile": {"_TemporaryFileWrapper"}}


class NullFile:
    """Stands for a file that is open for writing, and forgets all that it gets."""

    closed, name, mode, encoding = False, os.devnull, "w", "utf-8"

    def write(self, data: str | bytes) -> int:
        return len(data)

    def writelines(self, lines: Iterable[str | bytes]) -> None:
        for line in lines:
            self.write(line)

    def _ignore(self, *arguments: object) -> None:
        pass

    flush = close = seek = truncate = __exit__ = _ignore

    def _refuse(self, *arguments: object) -> NoReturn:
        raise refusal("reads from a file that it keeps open for writing")

    read = readline = readlines = __iter__ = _refuse

    def fileno(self) -> int:
        return null_descriptor()

    def tell(self) -> int:
        return 0

    def isatty(self) -> bool:
        return False

    def __enter__(self) -> Self:
        return self


class NullRecorder:
    """Stands for a recorder. Each of its methods does nothing, and returns 0."""

    def __getattr__(self, name: str) -> Callable[..., int]:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *arguments, **options: 0

    def __setattr__(self, name: str, value: object) -> None:
        pass


NULL_FILE, NULL_RECORDER = NullFile(), NullRecorder()


class Proxy:
    """The value, during a search, of a variable that both copies and the user's other code use.

    It forwards a copy's calls to what `for_copies` returns, and all other calls to `real`.
    """

    def __init__(self, real: object, for_copies: Callable[[], object]) -> None:
        vars(self)["_choose"] = lambda: for_copies() if is_in_copy() else real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._choose(), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._choose(), name, value)

    def __iter__(self) -> Any:
        return iter(self._choose())

    def __next__(self) -> Any:
        return next(self._choose())

    def __enter__(self) -> Any:
        return self._choose().__enter__()

    def __exit__(self, *error: object) -> Any:
        return self._choose().__exit__(*error)


@functools.lru_cache(maxsize=4096)
def is_output(kind: type) -> bool:
    """Whether objects of this class may carry what they are given out of the process."""
    return is_named(kind, _FILES) or is_named(kind, _RECORDERS) or databases.is_handle(kind)


def drops_writes(value: object) -> bool:
    """Whether it is what `stand_in` gives for an open output."""
    return value is NULL_FILE or value is NULL_RECORDER or databases.is_stand_in(value)


def stand_in(output: Any, shares_state: bool) -> object | None:
    """What takes the place of an output in copies, if anything can.

    With `shares_state`, a database or a file that can be read back is not replaced.
    """
    kind: type = type(output)
    if is_named(kind, _RECORDERS):
        return NULL_RECORDER
    if databases.is_handle(kind):
        return None if shares_state else databases.stand_in(output, database_authorizer)
    try:
        if output.closed:
            return output
        if output is sys.stdout or output is sys.stderr or output.fileno() in (1, 2):
            return NULL_FILE
        mode = os.fstat(output.fileno()).st_mode
        is_log = output.writable() and (stat.S_ISREG(mode) or stat.S_ISCHR(mode))
    except (io.UnsupportedOperation, OSError, ValueError):  # it lives in memory, and is copied
        return None
    return NULL_FILE if is_log and not (shares_state and output.readable()) else None
