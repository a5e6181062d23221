"""Putting the stand-ins in place of the real functions, for the length of a search.

An audit hook would see more calls, but it cannot be removed, and it makes `copy.deepcopy` over
twice as slow for the whole process.
"""

import contextlib
import functools
import pkgutil
import sys
import threading
from collections.abc import Iterable, Iterator
from itertools import chain
from types import FunctionType, MethodDescriptorType, MethodType
from typing import Any

from mcps_adapters.copying.chance import after_fork
from mcps_adapters.copying.containment.effects import is_in_copy, running
from mcps_adapters.copying.containment.stand_ins import BY_MODULE, Function, drop_text


class Patch:
    """Calls the stand-in for a copy, and the real function for everyone else.

    It also compares and pickles as the real function, as other code may keep it after the search.
    """

    def __init__(self, real: Function, in_copies: Function) -> None:
        self.real = self.__wrapped__ = real
        self._in_copies = in_copies

    def __call__(self, /, *arguments: object, **options: object) -> Any:
        if effects := running.effects:
            if is_in_copy():
                return self._in_copies(effects, self.real, *arguments, **options)
            effects.bystander_paths.update(filter(None, map(effects.protected_path, arguments[:2])))
        return self.real(*arguments, **options)

    def __get__(self, instance: object, kind: type | None = None) -> Function:
        is_method = isinstance(self.real, FunctionType | MethodDescriptorType)
        return MethodType(self, instance) if is_method and instance is not None else self

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def __eq__(self, other: object) -> bool:
        return self is other or self.real == other

    def __hash__(self) -> int:
        return hash(self.real)

    def __reduce__(self) -> tuple:
        return pkgutil.resolve_name, (f"{self.real.__module__}:{self.real.__qualname__}",)


@functools.lru_cache(maxsize=16)
def _targets(modules: tuple[str, ...]) -> list[tuple[object, str, Function]]:
    """The owner, the name and the stand-in of each function to patch in these modules."""
    targets = []
    for module in modules:
        for dotted, stand_in in BY_MODULE[module].items():
            kind, _, name = dotted.rpartition(".")
            owner = getattr(sys.modules[module], kind) if kind else sys.modules[module]
            targets += [(owner, name, stand_in)] * hasattr(owner, name)
    return targets


class _Patches:
    """Where searches overlap, the first to begin applies the patches and the last reverts them."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.RLock(), set[object]()
        self._replaced: list[tuple[Any, str, object, object]] = []  # owner, name, old, new
        self._by_real: dict[int, Patch] = {}  # by the id of the real function

    @contextlib.contextmanager
    def held(self, aliases: Iterable[tuple[Any, str]] = ()) -> Iterator[None]:
        """`aliases` are globals to patch too, such as the one that `from os import remove` sets."""
        holder = object()
        try:
            with self._lock:
                self._holders.add(holder)
                if len(self._holders) == 1:
                    self._apply()
                for scope, name in aliases:
                    if patch := self._by_real.get(id(vars(scope).get(name))):
                        self._put(scope, name, patch)
            yield
        finally:
            with self._lock:
                self._holders.discard(holder)
                if not self._holders:
                    self._revert()

    def _apply(self) -> None:
        # Only `write` is patched: replacing `sys.stdout` can crash a thread that is in `print`.
        streams = [each for each in (sys.stdout, sys.stderr) if hasattr(each, "__dict__")]
        targets = _targets(tuple(filter(sys.modules.get, BY_MODULE)))
        for owner, name, in_copies in chain(targets, [(s, "write", drop_text) for s in streams]):
            if isinstance(real := getattr(owner, name), Patch):
                real = real.real
            self._put(owner, name, self._by_real.setdefault(id(real), Patch(real, in_copies)))

    def _put(self, owner: object, name: str, new: object) -> None:
        self._replaced.append((owner, name, vars(owner).get(name), new))
        setattr(owner, name, new)

    def _revert(self) -> None:
        """If other code has patched over ours, both stay. Ours is harmless outside a copy."""
        self._by_real.clear()
        while self._replaced:
            owner, name, old, new = self._replaced.pop()
            if vars(owner).get(name) is new:
                delattr(owner, name) if old is None else setattr(owner, name, old)


patches = _Patches()
after_fork(lambda: setattr(patches, "_lock", threading.RLock()))
