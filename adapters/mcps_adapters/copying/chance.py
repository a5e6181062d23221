"""Keeping the planner's randomness apart from the real env's."""

import contextlib
import gc
import os
import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from logging import Logger
from types import FunctionType, ModuleType
from typing import Any, get_args

import numpy as np

from mcps_envs.native.internals import CPUDispatcher

Generator = np.random.Generator | np.random.RandomState | np.random.BitGenerator | random.Random
GENERATORS = get_args(Generator)
_NOT_STATE = (type, ModuleType, FunctionType, CPUDispatcher, Logger)


class Dice:
    """The generators that an env's copies draw from. None goes on from a real generator's state."""

    def __init__(self) -> None:
        self.default = np.random.default_rng(0)
        self._stand_ins: dict[int, Any] = {id(self.default): self.default}
        self._own: list[Any] = [self.default]
        self._replaced: list[Any] = []  # kept alive, so that their ids stay theirs
        self._strangers: list[Any] = []
        self._props: dict[int, tuple[object, object]] = {}
        self.lent: list[Any] = []
        """Real generators, which a search must borrow as it does the global ones."""

    def borrow_from_modules(self, envs: Iterable[Any]) -> None:
        """No copy can replace a generator that the env's code finds in its module."""
        modules = dict.fromkeys(kind.__module__ for env in envs for kind in type(env).__mro__)
        self.borrow(
            value
            for name in modules
            for value in list(getattr(sys.modules.get(name), "__dict__", {}).values())
            if issubclass(type(value), GENERATORS)
        )

    def borrow(self, generators: Iterable[Generator]) -> None:
        for generator in generators:
            bits = getattr(generator, "bit_generator", generator)
            is_own = self._stand_ins.get(id(generator)) is generator
            if not (is_own or bits in self.lent or isinstance(bits, random.SystemRandom)):
                self.lent.append(bits)

    def prop(self, real: object, make: Callable[[Any], object]) -> object:
        """The one object, such as a canvas, that takes the place of `real` in every copy."""
        if id(real) not in self._props:
            made = make(real)
            self._props[id(real)] = self._props[id(made)] = real, made
        return self._props[id(real)][1]

    def stand_in(self, real: Generator) -> Any:
        """The generator, of the same kind, that takes the place of `real` in every copy."""
        if id(real) not in self._stand_ins:
            new = _blank(real)
            self._stand_ins[id(real)] = self._stand_ins[id(new)] = new
            self._own.append(new)
            self._replaced.append(real)
        return self._stand_ins[id(real)]

    def strangers_in(self, env: object) -> list[Any]:
        """The generators in a copy that it has made or restored itself."""
        return [
            found for found in _generators_in(env) if self._stand_ins.get(id(found)) is not found
        ]

    def reseed(self, seed: Callable[[], int], strangers: Iterable[Any] = ()) -> None:
        """Seed the stand-ins, `strangers`, and the global generators, which must be borrowed."""
        self._strangers = list(strangers)
        for generator in self._generators():
            reseed(generator, seed())
        with global_generators.setting():
            random.seed(seed())
            np.random.seed(seed() % 2**32)

    def fingerprint(self) -> bytes:
        """What changes whenever a copy draws a random number."""
        bits = [getattr(each, "bit_generator", each) for each in self._generators()]
        own = [each.state if hasattr(each, "state") else each.__getstate__() for each in bits]
        return pickle.dumps((own, hash(random.getstate()[1]), np.random.get_state(legacy=False)))

    def _generators(self) -> list[Any]:
        return [*self._own, *self.lent, *self._strangers]


def reseed(generator: Generator, seed: int) -> None:
    """Seed any of `GENERATORS` in place."""
    if isinstance(generator, random.Random):
        generator.seed(seed)
    elif isinstance(generator, np.random.RandomState):
        generator.seed(seed % 2**32)
    else:
        bits: Any = getattr(generator, "bit_generator", generator)
        bits.state = type(bits)(seed).state


class TorchGenerator(random.Random):
    """PyTorch's global generator, which can then be lent as any other is."""

    def seed(self, a: Any = None, version: int = 2) -> None:
        if a is not None:
            sys.modules["torch"].default_generator.manual_seed(a % 2**63)

    def __getstate__(self) -> Any:
        return sys.modules["torch"].default_generator.get_state().numpy()

    def __setstate__(self, state: np.ndarray) -> None:
        sys.modules["torch"].default_generator.set_state(sys.modules["torch"].from_numpy(state))


TORCH_GENERATOR = TorchGenerator()


def _blank(real: Generator) -> Any:
    if isinstance(real, np.random.Generator):
        return np.random.Generator(_blank(real.bit_generator))
    if isinstance(real, np.random.RandomState | np.random.BitGenerator):
        return type(real)(0)
    if isinstance(real, random.SystemRandom):
        return random.Random(0)
    blank = random.Random.__new__(type(real))
    vars(blank).update(vars(real))
    return blank


def _generators_in(root: object) -> list[Any]:
    """The generators among an object's attributes, however deep."""
    found, seen, level = [], set(), [root]
    while level:
        holders = []
        for value in filter(gc.is_tracked, level):
            if id(value) not in seen:
                seen.add(id(value))
                if issubclass(kind := type(value), GENERATORS):  # `isinstance` follows proxies
                    found.append(value)
                elif not issubclass(kind, _NOT_STATE):
                    holders.append(value)
        level = gc.get_referents(*holders)
    return found


class _GlobalGenerators:
    """Where searches overlap in threads, the first in saves the states and the last restores.

    While games overlap in threads, it can also tell whether anything draws from the generators.
    """

    def __init__(self) -> None:
        self._lock, self._borrowers = threading.RLock(), 0
        self._others: dict[Any, Any] = {}
        self._further_states: Callable[[], object] | None = None  # set while it watches
        self._uses = 0

    @contextlib.contextmanager
    def borrowed(self, others: Iterable[Any] = ()) -> Iterator[None]:
        """Put `random`, `np.random` and `others` back afterwards, as envs often draw from them."""
        with self._lock:
            if not self._borrowers:
                self._states: Any = random.getstate(), np.random.get_state(legacy=False)
            for generator in others:
                self._others.setdefault(generator, generator.__getstate__())
            self._borrowers += 1
        try:
            yield
        finally:
            with self._lock, self.setting():
                self._borrowers -= 1
                if not self._borrowers:
                    random.setstate(self._states[0])
                    np.random.set_state(self._states[1])
                    while self._others:
                        generator, state = self._others.popitem()
                        generator.__setstate__(state)

    def watch(self, further_states: Callable[[], object] | None) -> None:
        """Count uses from now on, also of generators whose states this returns. `None` stops it."""
        with self._lock:
            self.count_uses()
            self._further_states = further_states
            self._seen = self._look()

    def count_uses(self) -> int:
        """A number that rises when a watched generator is used, other than in `setting`."""
        if self._further_states:
            with self._lock:
                now = self._look()
                self._uses, self._seen = self._uses + (now != self._seen), now
        return self._uses

    def note_use(self) -> None:
        """Count a use of something else that the whole process shares."""
        with self._lock:
            self._uses += self._further_states is not None

    @contextlib.contextmanager
    def setting(self) -> Iterator[None]:
        """A block that seeds the generators or restores them, which is no use."""
        with self._lock:
            self.count_uses()
            yield
            self._seen = self._look()

    def _look(self) -> object:
        if not self._further_states:
            return None
        numpys = pickle.dumps(np.random.get_state(legacy=False))
        return random.getstate(), numpys, self._further_states()


global_generators = _GlobalGenerators()


def after_fork(function: Callable[[], None]) -> None:
    """A fork has no other thread, so none would release a lock that was held as it was made."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


after_fork(lambda: setattr(global_generators, "_lock", threading.RLock()))
