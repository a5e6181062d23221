"""An env's state as a flat table of attributes, which can be compared, named and replaced."""

import enum
import hashlib
import numbers
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from logging import Logger
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

from mcps_adapters.copying.chance import GENERATORS, Dice
from mcps_adapters.copying.snapshot import key_of
from mcps_adapters.reading.layers import through_conversions

Path = tuple[Any, ...]
"""The name of a layer's class, and then attributes, keys and indices."""
SCALARS = (numbers.Number, np.bool_, str, bytes, enum.Enum, type(None))
_OPAQUE = (*SCALARS, *GENERATORS, gymnasium.Space, ModuleType, Logger)
_NO_STATE = {"_np_random", "_np_random_seed", "render_mode", "spec", "_cached_spec"}
_DEEPEST, _WIDEST = 6, 16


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


def digest(value: Any, env: object = None) -> Hashable:
    """Equal for equal values. A reference back to the env counts for nothing."""
    if isinstance(value, SCALARS):
        return "nan" if value != value else value
    if isinstance(value, gymnasium.Space):
        return value.shape, str(getattr(value, "n", None))
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return value.shape, hashlib.sha1(value.tobytes(), usedforsecurity=False).digest()
    if type(value) in (list, tuple) and all(isinstance(item, SCALARS) for item in value):
        return tuple(map(digest, value))
    key = key_of([value], Dice(), {id([*through_conversions(env)][-1]): None})
    return key and hashlib.sha1(key, usedforsecurity=False).digest()


def digests(env: object, names: Sequence[str] = (), deep: bool = False) -> dict[Path, Hashable]:
    return {path: digest(value, env) for path, value in table(env, names, deep).items()}


def digests_at(env: object, paths: Iterable[Path]) -> dict[Path, Hashable]:
    """Those of only some attributes, with `...` for each that the env lacks."""
    stack, found = _layers(env), dict[Path, Hashable]()
    for path in paths:
        try:
            found[path] = digest(_holder(stack, path)[path[-1]], env)
        except (LookupError, TypeError):
            found[path] = ...
    return found


def differing(own: Mapping[Path, Hashable], other: Mapping[Path, Hashable]) -> list[Path]:
    """Of two tables of digests."""
    return [path for path in {**own, **other} if own.get(path, ...) != other.get(path, ...)]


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
