"""Putting back what a copy's `reset` changes in the globals and class attributes of its code."""

import contextlib
import copy
import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = {"builtins", "typing", "gymnasium", "pettingzoo", "mcps_envs", "mcps_adapters"}
_LIBRARIES |= {"abc", "mcps_agents"}
_SCALARS = {type(None), bool, int, float, str, bytes}
_UNSET = object()


@contextlib.contextmanager
def restoring(envs: Iterable[object]) -> Iterator[None]:
    """Afterwards, restore the data that the envs' classes reach by name, within their packages."""
    level: list[Any] = [base for env in envs for base in type(env).__mro__]
    packages = {_package(kind) for kind in level} - _LIBRARIES
    repairs, seen = list[Callable[[], None]](), dict[int, object]()
    while level:
        value = level.pop()
        if type(value) not in _SCALARS and id(value) not in seen:
            seen[id(value)] = value
            level.extend(_note(value, packages, repairs))
    try:
        yield
    finally:
        for repair in repairs:
            repair()


def _note(value: Any, packages: set[str], repairs: list[Callable[[], None]]) -> Iterable[object]:
    """Add the repair of one object, and return the objects that it leads to."""
    kind = type(value)

    def attributes(owner: object, names: Iterable[str]) -> list[object]:
        before = {name: vars(owner)[name] for name in names if name in vars(owner)}
        repairs.append(functools.partial(_set_attributes, owner, before))
        return [*before.values()]

    if kind is FunctionType and _package(value) in packages:
        names = _names_in(value.__code__)
        used = {name: value.__globals__[name] for name in names & value.__globals__.keys()}
        repairs.append(lambda: value.__globals__.update(used))
        modules = (m for m in used.values() if type(m) is ModuleType and _package(m) in packages)
        inner = [each for module in modules for each in attributes(module, names)]
        return [*used.values(), *inner, *(value.__closure__ or ()), value.__defaults__]
    if kind is CellType:
        with contextlib.suppress(ValueError):  # an empty one
            repairs.append(functools.partial(setattr, value, "cell_contents", value.cell_contents))
            return [value.cell_contents]
    elif kind is property:
        return value.fget, value.fset
    elif kind in (staticmethod, classmethod):
        return [value.__func__]
    elif issubclass(kind, tuple):
        return value
    elif issubclass(kind, list | dict | set | deque | np.ndarray):
        if kind is not np.memmap:
            repairs.append(functools.partial(_refill, value, copy.copy(value)))
        return () if isinstance(value, np.ndarray) else _items(value)
    elif issubclass(kind, type):
        if _package(value) in packages:
            return attributes(value, [name for name in vars(value) if not name.startswith("__")])
    elif _package(kind) in packages and hasattr(value, "__dict__"):
        return [kind, *attributes(value, [*vars(value)])]
    return ()


def _package(value: object) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(name).partition(".")[0]


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _items(container: Iterable[object]) -> list[object]:
    return [*container, *container.values()] if isinstance(container, dict) else [*container]


def _set_attributes(owner: object, before: dict[str, object]) -> None:
    for name, value in before.items():
        if vars(owner).get(name, _UNSET) is not value:
            setattr(owner, name, value)


def _refill(container: Any, before: Any) -> None:
    if isinstance(container, np.ndarray):
        if container.flags.writeable:
            container[...] = before
    elif [*map(id, _items(container))] != [*map(id, _items(before))]:
        container.clear()
        (container.update if isinstance(container, dict | set) else container.extend)(before)
