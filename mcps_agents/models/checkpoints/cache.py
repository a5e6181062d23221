"""Keeping what was loaded, without keeping every checkpoint of a long training run."""

import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

MOST_BYTES = 2**28  # of the files of the latest values
_LEAST, _MOST = 4, 64  # of those values, whatever their size


class Cache(Generic[T]):
    """It has each value that is still in use somewhere, and the latest ones even if they are not.

    The latter serve a match, which makes its players anew for each game.
    """

    def __init__(self) -> None:
        self._in_use = weakref.WeakValueDictionary[Hashable, T]()
        self._latest: dict[Hashable, tuple[T, int]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, size: int, make: Callable[[], T]) -> T:
        with self._lock:
            if (value := self._in_use.get(key)) is None:
                value = self._in_use[key] = make()
            latest = self._latest
            latest.pop(key, None)
            latest[key] = value, size
            while len(latest) > _MOST or (
                len(latest) > _LEAST and sum(each for _, each in latest.values()) > MOST_BYTES
            ):
                del latest[next(iter(latest))]
            return value
