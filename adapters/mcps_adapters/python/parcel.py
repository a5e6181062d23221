"""A root on its way to another process."""

import contextlib
import importlib
import os
import pickle
import sys
import uuid
from types import ModuleType
from typing import NamedTuple

import numpy as np

from mcps_adapters.reading.layers import base_of

_PLAIN = (bool, int, float, str, tuple, list, dict, set, frozenset, np.ndarray)
_MOST_BYTES = 2**18  # of one global. A larger one is taken to be a table that is the same anywhere.
_INTERPRETER = uuid.uuid4().hex


class Parcel(NamedTuple):
    """`Router.open_parcel` makes a root of it again."""

    pickled: bytes  # the env or the simulator
    player: object  # as `act` takes it
    route: str
    redraw: bytes | None = None  # pickled too, as it may depend on the game so far


class Globals(NamedTuple):
    """The plain data in an env's modules, which its constructor may have set up.

    PettingZoo's Go keeps the size of its board there.
    """

    home: tuple[str, int]
    pickles: dict[tuple[str, str], bytes]  # by module and name

    @classmethod
    def of(cls, env: object) -> "Globals":
        pickles = {}
        for module in _modules_of(type(base_of(env))):
            for name, value in list(vars(module).items()):
                if type(value) in _PLAIN and not name.startswith("__") and (data := _dump(value)):
                    pickles[module.__name__, name] = data
        return cls((_INTERPRETER, os.getpid()), pickles)

    def is_at_home(self) -> bool:
        return self.home == (_INTERPRETER, os.getpid())

    def adopt(self) -> None:
        """Give this process the same values, unless it is the one that they are from."""
        global _adopted
        if self.is_at_home() or self == _adopted:
            return
        for (module, name), data in self.pickles.items():
            with contextlib.suppress(ImportError):  # then the env's class comes with its globals
                scope = vars(importlib.import_module(module))
                if _dump(scope.get(name)) != data:
                    scope[name] = pickle.loads(data)
        _adopted = self


_adopted: Globals | None = None


def _modules_of(kind: type) -> list[ModuleType]:
    """That of a class, and those of the same folder that it imports."""
    home = sys.modules.get(kind.__module__)
    if home is None or home.__name__ == "__main__":  # whose classes are pickled whole
        return []
    imported = [each for each in vars(home).values() if isinstance(each, ModuleType)]
    package = home.__package__
    return [home, *(each for each in imported if package and each.__package__ == package)]


def _dump(value: object) -> bytes | None:
    try:
        data = pickle.dumps(value)
    except Exception:  # an object's own pickling code may raise anything
        return None
    return data if len(data) <= _MOST_BYTES else None
