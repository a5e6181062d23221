"""Checks on what users pass, with errors that name the cause."""

import contextlib
import difflib
import inspect
import math
import numbers
import os
import sys
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

STUCK = "The game is not over, but the player to move has no legal move."


def unknown(kind: str, name: object, known: Iterable[str]) -> ValueError:
    """The error for a name that does not exist, suggesting the nearest one that does."""
    known = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return ValueError(f"Unknown {kind} {name!r}.{hint} Known: {', '.join(known) or 'none'}.")


def one_of(name: str, value: object, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise unknown(name, value, known)
    return value


def integer(name: str, value: object, low: int, high: int) -> int:
    if type(value) is np.int64:  # as common as `int`, and the general test is slow
        value = int(value)
    elif type(value) is not int:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise TypeError(f"{name} must be an integer, not {value!r}.")
        value = int(value)
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low:,} to {high:,}, not {value}.")
    return value


def integers(name: str, values: object, count: int) -> np.ndarray:
    """`values` as an array, if they are `count` integers."""
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{name} must be an array of {count:,} integers: {error}") from error
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers, not of type {array.dtype}.")
    if array.shape != (count,):
        raise ValueError(f"{name} must have the shape {(count,)}, not {array.shape}.")
    return array


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    given: Any = value  # compared before it is converted, as a huge integer would overflow
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not max(low, -sys.float_info.max) <= given <= min(high, sys.float_info.max):
        raise ValueError(f"{name} must be a finite number from {low:g} to {high:g}, not {value}.")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def function(name: str, value: object) -> Callable[..., Any]:
    if not callable(value):
        raise TypeError(f"{name} must be a function, not {value!r}.")
    return value


def fits_in_memory(name: str, count: int, bytes_each: int) -> None:
    """Refuse a batch that would need more memory than this process can have."""
    limit = _memory_limit()
    if count * bytes_each > limit:
        raise MemoryError(
            f"{name}={count:,} needs {count * bytes_each:,} bytes, but the limit here is "
            f"{limit:,}. That is room for {limit // bytes_each:,}."
        )


def _memory_limit() -> int:
    """The least of the machine's memory, the container's and the process's, where known."""
    limits = [sys.maxsize]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with contextlib.suppress(ValueError, OSError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text("ascii")))
    with contextlib.suppress(ImportError):
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def option_names(factory: Callable[..., object]) -> list[str]:
    """The keywords that `factory` takes, following a class's `**options` up to its bases."""
    chain = [factory]
    if isinstance(factory, type):
        chain = [vars(base)["__init__"] for base in factory.__mro__ if "__init__" in vars(base)]
    names: list[str] = []
    for function in chain:
        parameters = inspect.signature(function).parameters.values()
        names += [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.name not in names]
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            break
    return names


def options(owner: str, factory: Callable[..., object], given: Iterable[str]) -> None:
    """Refuse keywords that `factory` does not take."""
    known = option_names(factory)
    for name in given:
        if name not in known:
            raise unknown(f"{owner} option", name, known)
