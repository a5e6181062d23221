"""Noting the values of variables, so as to put back any that a search has changed."""

import operator
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import Space

from mcps_adapters.copying import sinks
from mcps_adapters.copying.chance import GENERATORS
from mcps_adapters.copying.variables import Reach, Variable

_MOST_ITEMS = 2_000  # that are noted of one variable, as this is done for every move
_ITEM_BYTES = 64  # of an array, that count as an item
_ATOMS = frozenset({type(None), bool, int, float, str, bytes})


class Note:
    """One variable's value, and the items of the containers in it."""

    def __init__(self, variable: Variable, reach: Reach) -> None:
        self.variable, self._value = variable, variable.get()
        self._items: list[tuple[Any, Any]] = []
        self.generators: list[Any] = []
        self.is_final = False
        """Whether it holds a file or an iterator, whose use cannot be undone."""
        self._size = size_of(self._value)
        if type(self._value) not in _ATOMS:
            self._walk(reach)

    def has_grown(self) -> bool:
        return size_of(self.variable.get()) > self._size

    def undo(self) -> bool:
        """Return whether there was anything to undo."""
        changed = [(each, items) for each, items in self._items if _differs(each, items)]
        for container, items in changed:
            _refill(container, items)
        if is_rebound := self.variable.get() is not self._value:
            self.variable.set(self._value)
        return is_rebound or bool(changed)

    def _walk(self, reach: Reach) -> None:
        waiting, seen, room = deque([self._value]), set(), _MOST_ITEMS
        while waiting:
            if id(value := waiting.popleft()) in seen:
                continue
            seen.add(id(value))
            kind: Any = type(value)
            parts: Iterable[object] = ()
            if issubclass(kind, dict | list | set | deque | tuple):
                if len(value) <= room:
                    room, parts = room - len(value), _items_of(value)
                    self._items += [(value, parts)] * (not isinstance(value, tuple))
            elif issubclass(kind, np.ndarray):
                if value.flags.writeable and value.nbytes <= room * _ITEM_BYTES:
                    room -= value.nbytes // _ITEM_BYTES
                    self._items.append((value, value.copy()))
            elif issubclass(kind, GENERATORS):
                self.generators.append(value)
            elif sinks.is_outlet(kind) or issubclass(kind, Iterator):
                self.is_final = True
            elif reach.is_own(kind) or issubclass(kind, Space):
                parts = [getattr(value, "__dict__", None)]
            waiting += [part for part in parts if type(part) not in _ATOMS]


def size_of(value: object) -> int:
    """It rises when a cache or a log gets an entry, or when a table is first built."""
    if isinstance(value, dict | list | set | deque):
        return 1 + len(value)
    return int(not (value is None or value is False))


def _items_of(container: Any) -> list[object]:
    return [*container, *container.values()] if isinstance(container, dict) else [*container]


def _differs(container: Any, items: Any) -> bool:
    if isinstance(container, np.ndarray):
        return container.shape == items.shape and container.tobytes() != items.tobytes()
    now = _items_of(container)
    return len(now) != len(items) or not all(map(operator.is_, now, items))


def _refill(container: Any, items: Any) -> None:
    if isinstance(container, np.ndarray):
        container[...] = items
        return
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(items[: len(items) // 2], items[len(items) // 2 :], strict=True):
            container[key] = value
    elif isinstance(container, set):
        container.update(items)
    else:
        container.extend(items)
