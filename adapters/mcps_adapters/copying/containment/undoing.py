"""Saving the values of variables before a search, and putting back what its copies have changed.

A change that the user's evaluator or threads make meanwhile has to last. So once a trial has shown
what steps usually change, a value is saved only if the env's code plainly writes to it.
"""

import operator
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space

from mcps_adapters.copying.chance import GENERATORS
from mcps_adapters.copying.containment import sinks
from mcps_adapters.copying.containment.reach import Reach
from mcps_adapters.copying.containment.variables import UNSET, Item, Variable

_MOST_ITEMS = 2_000  # that are saved of one variable, as this is done for every move
_ITEM_BYTES = 64  # so many bytes of an array count as one item
_ATOMS = frozenset({type(None), bool, int, float, str, bytes})


class Backup:
    """One variable's value, and the items of the containers in it."""

    def __init__(self, variable: Variable, reach: Reach, saves_all: bool) -> None:
        self.variable, self._value, self._reach = variable, variable.get(), reach
        self._is_written = saves_all or reach.is_written(variable)
        self._items: list[tuple[Any, Any]] = []
        self._attributes: list[tuple[dict, dict]] = []  # of objects that are not saved whole
        self.generators: list[Any] = []
        self.streams: list[Variable] = []
        """The places in the value that hold a file or an iterator, whose use cannot be undone."""
        self._size = size_of(self._value)
        if type(self._value) not in _ATOMS:
            self._walk()

    def has_grown(self) -> bool:
        return size_of(self.variable.get()) > self._size

    def undo(self) -> bool:
        """Return whether there was anything to undo."""
        changed = [(each, items) for each, items in self._items if _differs(each, items)]
        for container, items in changed:
            _refill(container, items)
        stored: list[tuple[Variable, object]] = [
            (Item(now, name, name), then.get(name, UNSET))
            for now, then in self._attributes
            for name in filter(self._reach.is_written_attribute, now | then)
        ]
        stored += [(self.variable, self._value)] * self._is_written
        rebound = [(place, value) for place, value in stored if place.get() is not value]
        for place, value in rebound:
            place.set(value)
        return bool(rebound or changed)

    def _walk(self) -> None:
        waiting = deque([(self._value, self.variable, self._is_written)])
        seen, room, reach = set(), _MOST_ITEMS, self._reach
        while waiting:
            value, place, is_written = waiting.popleft()
            if type(value) in _ATOMS or (id(value), is_written) in seen:
                continue
            seen.add((id(value), is_written))
            kind: Any = type(value)
            if issubclass(kind, dict | list | set | deque | tuple):
                if len(value) <= room:
                    room, items = room - len(value), _items_of(value)
                    if is_written and not isinstance(value, tuple):
                        self._items.append((value, items))
                    waiting += [(x, at, is_written) for x, at in _parts(value, place)]
            elif issubclass(kind, np.ndarray):
                if is_written and value.flags.writeable and value.nbytes <= room * _ITEM_BYTES:
                    room -= value.nbytes // _ITEM_BYTES
                    self._items.append((value, value.copy()))
            elif issubclass(kind, GENERATORS):
                self.generators.append(value)
            elif sinks.is_output(kind) or issubclass(kind, Iterator):
                self.streams.append(place)
            elif issubclass(kind, Space):  # whose `sample` makes a generator
                waiting.append((vars(value), place, True))
            elif reach.is_own(kind) and len(own := getattr(value, "__dict__", {})) <= room:
                room -= len(own)
                if is_written:
                    self._items.append((own, _items_of(own)))
                else:
                    self._attributes.append((own, dict(own)))
                waiting += [
                    (x, at, is_written or reach.is_written_attribute(at.name))
                    for x, at in _parts(own, place)
                    if reach.is_named(at.name)
                ]


def _parts(container: Any, place: Variable) -> list[tuple[object, Variable]]:
    """The items that are not atoms, each with the nearest variable or dict entry that holds it."""
    if not isinstance(container, dict):
        return [(each, place) for each in [*container] if type(each) not in _ATOMS]
    items = [(key, each) for key, each in [*container.items()] if type(each) not in _ATOMS]
    return [(each, Item(container, key, place.label)) for key, each in items]


def size_of(value: object) -> int:
    """A size that rises when a cache or a log gets an entry, or when a table is first built."""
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
