"""What copies hold in place of an env's open files, progress bars and other recorders."""

import functools
import io
import os
import stat
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, Self

from mcps_adapters.copying.containment import databases, guard
from mcps_adapters.copying.containment.drafts import null_descriptor

# The classes are named by their library, which need not be installed. Subclasses count too.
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


class Sink:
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
        raise guard.refusal("reads from a file that it keeps open for writing")

    read = readline = readlines = __iter__ = _refuse

    def fileno(self) -> int:
        return null_descriptor()

    def tell(self) -> int:
        return 0

    def isatty(self) -> bool:
        return False

    def __enter__(self) -> Self:
        return self


class Mute:
    """Stands for a recorder. Each of its methods does nothing, and returns 0."""

    def __getattr__(self, name: str) -> Callable[..., int]:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *arguments, **options: 0

    def __setattr__(self, name: str, value: object) -> None:
        pass


SINK, MUTE = Sink(), Mute()


class Switch:
    """Stands in a variable that the user's other code may use too, and gives that the real thing.

    `for_copies` returns what a copy gets instead.
    """

    def __init__(self, real: object, for_copies: Callable[[], object]) -> None:
        vars(self)["_choose"] = lambda: for_copies() if guard.is_in_copy() else real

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
def is_outlet(kind: type) -> bool:
    """Whether objects of this class may carry what they are given out of the process."""
    return is_named(kind, _FILES) or is_named(kind, _RECORDERS) or databases.is_handle(kind)


def drops_writes(value: object) -> bool:
    """Whether it is what `stand_in` gives for an open outlet."""
    return value is SINK or value is MUTE or databases.is_stand_in(value)


def stand_in(outlet: Any, shares_state: bool) -> object | None:
    """What takes the place of an outlet in copies, if anything can.

    With `shares_state`, nothing takes that of a database, or of a file that can be read back.
    """
    kind: type = type(outlet)
    if is_named(kind, _RECORDERS):
        return MUTE
    if databases.is_handle(kind):
        return None if shares_state else databases.stand_in(outlet, guard.database_authorizer)
    try:
        if outlet.closed:
            return outlet
        if outlet is sys.stdout or outlet is sys.stderr or outlet.fileno() in (1, 2):
            return SINK
        mode = os.fstat(outlet.fileno()).st_mode
        is_log = outlet.writable() and (stat.S_ISREG(mode) or stat.S_ISCHR(mode))
    except (io.UnsupportedOperation, OSError, ValueError):  # it lives in memory, and is copied
        return None
    return SINK if is_log and not (shares_state and outlet.readable()) else None


class _Reader(io.FileIO):
    def _dealloc_warn(self, source: object) -> None:
        """Nobody closes a copy of an env, so its files need not be closed before they go."""

    def __del__(self) -> None:
        self.close()


def is_reader(value: Any) -> bool:
    """Whether it is a file that is only read, and that can be opened again by its name."""
    is_plain = type(value) in (io.TextIOWrapper, io.BufferedReader) and not value.closed
    raw = getattr(getattr(value, "buffer", value), "raw", None) if is_plain else None
    return isinstance(raw, io.FileIO) and not raw.writable() and os.path.isfile(str(raw.name))


def reduce_reader(file: Any) -> tuple:
    """How to pickle such a file, so that each copy reads on from the same place."""
    text = (file.encoding, file.errors) if isinstance(file, io.TextIOWrapper) else None
    return _reopen, (os.path.abspath(file.name), file.tell(), text)


def _reopen(path: str, place: int, text: tuple[str, str] | None) -> io.IOBase:
    binary = io.BufferedReader(_Reader(path))
    file = binary if text is None else io.TextIOWrapper(binary, *text)
    file.seek(place)
    return file


def is_named(kind: type, names: dict[str, set[str]]) -> bool:
    """Whether the class or one of its bases has one of the names that go with its library."""
    return any(base.__name__ in names.get(library_of(base), ()) for base in kind.__mro__)


def library_of(kind: type) -> str:
    return str(getattr(kind, "__module__", "")).partition(".")[0]  # a native class may have none
