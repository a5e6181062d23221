"""An env's state as a flat table of attributes, which can be compared, named and replaced."""

import contextlib
import enum
import hashlib
import numbers
from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from logging import Logger
from types import MethodType, ModuleType
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from mcps_adapters.copying.chance import GENERATORS, Dice
from mcps_adapters.copying.snapshot import key_of
from mcps_adapters.reading.layers import through_conversions
from mcps_envs.native.random import Random

Path = tuple[Any, ...]
"""The name of a layer's class, and then attributes, keys and indices."""
SCALARS = (numbers.Number, np.bool_, str, bytes, enum.Enum, type(None))
_GENERATORS = (*GENERATORS, Random)  # the last is that of a compiled game
_OPAQUE = (*SCALARS, *_GENERATORS, gymnasium.Space, ModuleType, Logger)
_NO_STATE = {"_np_random", "_np_random_seed", "render_mode", "spec", "_cached_spec"}
_DEEPEST, _WIDEST, _MOST_OBJECTS = 6, 16, 10_000


def table(env: object, names: Sequence[str] = (), deep: bool = False) -> dict[Path, Any]:
    """The live values. A record of scalars, such as a card, is one value unless `deep` is set.

    Whatever one of the `names` leads into is taken apart in any case.
    """
    found, stack = dict[Path, Any](), _layers(env)
    seen, wanted = set(map(id, stack.values())), [name.split(".") for name in names]

    def visit(path: Path, value: object) -> None:
        if id(value) in seen or isinstance(value, GENERATORS):
            return
        parts = _parts(value) if len(path) < _DEEPEST else None
        if parts and not (deep and len(parts) <= 4 * _WIDEST and not isinstance(value, list)):
            words = _words(path)
            is_asked = any(name[: len(words)] == words != name for name in wanted)
            parts = parts if is_asked or _is_composite(value, parts) else None
        if not parts:
            found[path] = value
            return
        seen.add(id(value))
        for key, part in [*parts.items()]:
            visit((*path, key), part)

    for name, layer in stack.items():
        for attribute, value in [*vars(layer).items()]:
            if attribute not in _NO_STATE:
                visit((name, attribute), value)
    return found


def name_of(path: Path) -> str:
    """As a user writes it, such as `players.hand` for the hand of each item of a list."""
    return ".".join(_words(path))


def is_named(path: Path, names: Iterable[str]) -> bool:
    return any(f"{name_of(path)}.".startswith(f"{name}.") for name in names)


def named(env: object, names: Sequence[str]) -> dict[Path, Any]:
    return {path: value for path, value in table(env, names).items() if is_named(path, names)}


def put(env: object, values: Mapping[Path, object]) -> None:
    """A list or an array is refilled, as other attributes may refer to it."""
    stack = _layers(env)
    for path, value in values.items():
        holder, last = _holder(stack, path), path[-1]
        old = holder[last] if isinstance(holder, list) else holder.get(last)
        if type(old) is type(value) is list or _can_refill(old, value):
            old[:] = value
        else:
            holder[last] = value


def digest(value: object) -> Hashable:
    """Equal for equal values, whichever of their parts are one object."""
    if isinstance(form := _form(value, {}), tuple):
        return hashlib.sha1(repr(form).encode(), usedforsecurity=False).digest()
    return form


def digests(env: object, names: Sequence[str] = (), deep: bool = False) -> dict[Path, Hashable]:
    return {path: digest(value) for path, value in table(env, names, deep).items()}


def values_at(env: object, paths: Iterable[Path]) -> dict[Path, Any]:
    """Those of these attributes that the env has."""
    stack, found = _layers(env), {}
    for path in paths:
        with contextlib.suppress(LookupError, TypeError):
            found[path] = _holder(stack, path)[path[-1]]
    return found


def digests_at(env: object, paths: Collection[Path]) -> dict[Path, Hashable]:
    """It gives `...` for each attribute that the env lacks."""
    values = values_at(env, paths)
    return {path: digest(values[path]) if path in values else ... for path in paths}


def differing(own: Mapping[Path, Hashable], other: Mapping[Path, Hashable]) -> list[Path]:
    """Of two tables of digests."""
    return [path for path in {**own, **other} if own.get(path, ...) != other.get(path, ...)]


def _form(value: Any, seen: dict[int, int]) -> Hashable:
    """Scalars in nested tuples. A generator or an env inside a value counts for nothing."""
    if isinstance(value, SCALARS):
        value = value.item() if isinstance(value, np.generic) else value
        return "nan" if value != value else value
    if isinstance(value, np.ndarray | np.void):
        if value.dtype.hasobject:
            return _form(value.tolist(), seen)
        return value.shape, hashlib.sha1(value.tobytes(), usedforsecurity=False).digest()
    if isinstance(value, (*_GENERATORS, gymnasium.Env, AECEnv, ParallelEnv, Logger)):
        return None
    if isinstance(value, gymnasium.Space):
        return value.shape, str(getattr(value, "n", None))
    if isinstance(value, set | frozenset):
        return tuple(sorted(repr(_form(item, seen)) for item in value))
    if isinstance(value, list | tuple | deque | dict):
        items = value.items() if isinstance(value, dict) else value
        return tuple([item if type(item) is int else _form(item, seen) for item in items])
    if _has_attributes(value) and vars(value) and len(seen) < _MOST_OBJECTS:
        if id(value) not in seen:
            seen[id(value)] = len(seen)
            with contextlib.suppress(RecursionError):
                return type(value).__name__, _form(vars(value), seen)
        return "object", seen[id(value)]
    if isinstance(value, MethodType):
        return (value.__func__.__qualname__,)
    return (key_of([value], Dice(), {}),)


def _layers(env: object) -> dict[str, Any]:
    """By name and not by place, as a copy has fewer wrappers than its source."""
    found: dict[str, Any] = {}
    for layer in reversed([*through_conversions(env)]):
        name = type(layer).__name__
        while name in found:
            name += "'"
        found[name] = layer
    return found


def _holder(stack: Mapping[str, object], path: Path) -> Any:
    """The dict or the list in which the last step of a path is looked up."""
    holder = vars(stack[path[0]])
    for step in path[1:-1]:
        holder = holder[step] if isinstance(holder[step], dict | list) else vars(holder[step])
    return holder


def _words(path: Path) -> list[str]:
    return [step for step in path[1:] if isinstance(step, str)]


def _parts(value: object) -> Mapping[Any, object] | None:
    if isinstance(value, dict):
        is_small = len(value) <= _WIDEST and all(isinstance(key, str | int) for key in value)
        return value if is_small else None
    if isinstance(value, list):
        is_small = len(value) <= _WIDEST and all(map(_has_attributes, value))
        return dict(enumerate(value)) if is_small else None
    return vars(value) if _has_attributes(value) else None


def _has_attributes(value: object) -> bool:
    is_data = not (isinstance(value, (*_OPAQUE, list, dict, tuple)) or callable(value))
    return is_data and type(getattr(value, "__dict__", None)) is dict


def _is_composite(value: object, parts: Mapping[Any, object]) -> bool:
    if isinstance(value, list):  # players are, and cards or pieces are not
        inner: Iterator[object] = (each for item in value for each in vars(item).values())
        return any(isinstance(each, list | dict | set) or _has_attributes(each) for each in inner)
    return not all(isinstance(part, (*SCALARS, tuple)) for part in parts.values())


def _can_refill(old: object, new: object) -> bool:
    if not (type(old) is np.ndarray and type(new) is np.ndarray):
        return False
    return old.ndim > 0 and old.flags.writeable and (old.shape, old.dtype) == (new.shape, new.dtype)
