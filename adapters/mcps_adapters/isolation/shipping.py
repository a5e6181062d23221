"""Pickling a function for a new interpreter, with the envs that it holds as they are now."""

import copy
import io
import threading
from types import FunctionType, MethodType
from typing import Any

import cloudpickle
from gymnasium.utils import EzPickle

from mcps_adapters.copying import caches

_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}


def dumps(function: object) -> bytes:
    """Files are opened again on arrival. Whatever else cannot be pickled arrives as `None`."""
    _Pickler(file := io.BytesIO()).dump(function)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, type | FunctionType):
            return super().reducer_override(value)
        if isinstance(value, EzPickle):  # which would begin a new game
            return object.__new__, (kind,), vars(value), None, None, _fill
        if isinstance(value, caches.Cache) and isinstance(value.__wrapped__, MethodType):
            return caches.new_cache, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, str):  # of a subclass, such as the path of a font
            try:
                copy.copy(value)
            except TypeError:  # it pickles, but could not be made again
                return str, (str.__str__(value),)
        if kind in _LOCKS:
            return _new_lock, (_LOCKS[kind] is threading.RLock,)
        if isinstance(value, io.IOBase) and isinstance(name := getattr(value, "name", 0), str):
            place = value.buffer if isinstance(value, io.TextIOWrapper) else value
            is_read = not value.closed and value.readable() and value.seekable()
            return _reopen, (name, getattr(value, "mode", "w"), place.tell() if is_read else 0)
        if kind not in self.dispatch_table and kind.__module__ != "builtins":
            try:
                return value.__reduce_ex__(self.proto)
            except Exception:
                return type(None), ()
        return NotImplemented


def _fill(env: object, attributes: dict[str, Any]) -> None:
    vars(env).update(attributes)


def _new_lock(is_reentrant: bool) -> object:
    return threading.RLock() if is_reentrant else threading.Lock()


def _reopen(name: str, mode: str, place: int) -> object:
    file = open(name, mode.replace("x", "w"))  # noqa: SIM115
    file.seek(place)
    return file
