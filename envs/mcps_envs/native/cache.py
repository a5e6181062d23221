"""A disk cache for machine code, keyed on the content of everything compiled into it.

numba's own cache looks only at the file that defines the cached function, so it runs stale code
after an edit elsewhere, and it never hits for a closure over another compiled function.
"""

import contextlib
import functools
import hashlib
import logging
import multiprocessing
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numba
import numpy as np
import platformdirs
from numba import config

from mcps_envs.native.internals import (
    CompileResult,
    Context,
    Signature,
    caching,
    dump_result,
    load_result,
    python_function,
)

logger = logging.getLogger("mcps_envs.compile")

_LIBRARIES = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}
_KEPT_SECONDS = 30 * 24 * 3600  # since an entry was last used


def cache_folder() -> Path:
    if config.CACHE_DIR:
        return Path(config.CACHE_DIR, "mcps-agents")
    return platformdirs.user_cache_path("mcps-agents")


def is_of_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def fingerprint(function: Callable[..., object]) -> str:
    """It changes whenever the function would compile differently."""
    return _digest(repr(_describe(function, {})).encode())


class ContentCache(caching.NullCache):
    """One file per compiled function, written whole, so that processes cannot race."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._paths: dict[str, Path] = {}

    def load_overload(self, signature: Signature, context: Context) -> CompileResult | None:
        machine = (context.codegen().magic_tuple(), config.BOUNDSCHECK, str(config.OPT))
        versions = (sys.version, numba.__version__, np.__version__, _toolkit())
        content = fingerprint(self._function)
        key = _digest(repr((str(signature), machine, versions, content)).encode())
        name = f"{self._function.__name__}_{key[:32]}"
        path = self._paths[str(signature)] = cache_folder() / f"{name}.nbc"
        try:
            stored = path.read_bytes()
        except OSError:
            stored = b""
        checksum, payload = stored[:64], stored[64:]
        if checksum == _digest(payload).encode():
            with contextlib.suppress(OSError):
                os.utime(path)
            with contextlib.suppress(ImportError):  # of the module of code that came from `exec`
                return load_result(context, payload)
        _announce()
        logger.info("Compiling %s", self._function.__name__)
        # The linker knows a function by this name, and two games' closures must not share one.
        self._function.__qualname__ = name
        return None

    def save_overload(self, signature: Signature, result: CompileResult) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses that die with this process
            return
        path = self._paths[str(signature)]
        payload = dump_result(result)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        with contextlib.suppress(OSError):  # with nowhere to write, each process compiles
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(_digest(payload).encode() + payload)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            _drop_unused(path.parent)


@functools.cache  # once in a process is enough
def _announce() -> None:
    """Say why the first move takes long. The process that started a worker has said so."""
    if multiprocessing.parent_process() is None:
        logger.warning("Compiling for this machine; later runs use the cache...")


@functools.cache  # once in a process is enough
def _drop_unused(folder: Path) -> None:
    for path in folder.glob("*.nbc"):
        if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
            path.unlink(missing_ok=True)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@functools.cache
def _toolkit() -> str:
    """Operators and attributes compile through this folder without any function naming it."""
    return _digest(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))


def _describe(value: object, seen: dict[int, int], names: tuple[str, ...] = ()) -> object:
    """Plain data that changes whenever `value` would compile differently.

    `names` are the names that the referring code uses: all it can reach of a module.
    """
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, _digest(value.tobytes())
    if isinstance(value, tuple | list):
        return getattr(value, "_fields", ()), [_describe(item, seen, names) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _describe(value.co_consts, seen)
    if isinstance(value, ModuleType):
        if is_of_library(value.__name__):
            return value.__name__
        used = [name for name in names if name in vars(value)]
        rest = tuple(name for name in names if name not in used)
        return [(name, _describe(vars(value)[name], seen, rest)) for name in used]
    if isinstance(value, type):
        members = getattr(value, "__members__", getattr(value, "_fields", ()))
        return value.__qualname__, repr(members), _source(value)
    function = python_function(value)
    if not isinstance(function, FunctionType):
        return repr(value)
    if is_of_library(function.__module__):
        return function.__module__, function.__name__
    if id(function) in seen:
        return seen[id(function)]
    seen[id(function)] = len(seen)
    names = tuple(dict.fromkeys(_names(function.__code__)))
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    parts = [function.__code__, function.__defaults__, used, cells]
    # A plain function may be a stub, whose `@overload` stands elsewhere in its file.
    source = _source(function) if function is value else None
    options = repr(getattr(value, "targetoptions", None))
    module = function.__module__  # which loading imports
    code = function.__code__  # a user's machine code holds its lines, to name them in errors
    lines = None if hasattr(value, "trusted") else (code.co_filename, list(code.co_lines()))
    watch = repr(getattr(value, "watch", None))
    return module, options, _describe(parts, seen, names), source, lines, watch


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _source(definition: type | FunctionType) -> str | None:
    file = getattr(sys.modules.get(definition.__module__), "__file__", None)
    return _content(file, os.stat(file).st_mtime_ns) if file and os.path.isfile(file) else None


@functools.cache
def _content(file: str, changed: int) -> str:
    return _digest(Path(file).read_bytes())
