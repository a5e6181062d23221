"""Streams of random numbers that differ in only one number, and so deal nearly the same cards.

Two seeds give unrelated deals, and large deals then never look alike. But the next 624 numbers of
a Mersenne Twister each depend on one word of its state, so a single draw can be changed.
"""

import contextlib
import os
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from mcps_adapters.copying.chance import Dice, Generator, reseed

WORDS = 624
_entropy: list[Any] = [random]  # of which the last stands in for the operating system


def replace_entropy() -> None:
    """From now on `os.urandom`, and generators without a seed, draw from the global `random`."""
    python: Any = random
    numpy: Any = np.random
    real_seed = random.Random.seed

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        real_seed(generator, _entropy[-1].getrandbits(64) if a is None else a, version)

    python.Random.seed = seed
    python._urandom = os.urandom = lambda size: _entropy[-1].randbytes(size)
    numpy.bit_generator.randbits = lambda count: _entropy[-1].getrandbits(count)


def new_stream(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**32, size=WORDS, dtype=np.uint32)


def with_one_change(stream: np.ndarray, place: int, rng: np.random.Generator) -> np.ndarray:
    changed = stream.copy()
    changed[place] ^= int(rng.integers(2**31))
    return changed


class StreamDice(Dice):
    """Stand-ins for an env's generators, which all draw from a given stream."""

    WAYS = 4

    def __init__(self) -> None:
        super().__init__()
        self.default = np.random.Generator(np.random.MT19937(0))
        self._legacy, self._python = np.random.RandomState(0), random.Random(0)
        self._noise = random.Random(0)

    def stand_in(self, real: Generator) -> Any:
        own = self.default, self._legacy, self._python
        return next((each for each in own if type(each) is type(real)), super().stand_in(real))

    @contextlib.contextmanager
    def loaded(self, stream: np.ndarray) -> Iterator[None]:
        """The global generators draw from it too, as does a `default_rng()` without a seed."""
        for generator in self.lent:
            reseed(generator, 0)
        words = stream.tolist()  # which numpy takes faster than an array
        self.default.bit_generator.state = _state(words)
        for legacy in self._legacy, np.random:
            legacy.set_state(_state(words))
        for python in self._python, random:
            python.setstate((3, (*words, 0), None))
        numpy: Any = np.random
        make = numpy.default_rng
        numpy.default_rng = lambda seed=None: self.default if seed is None else make(seed)
        _entropy.append(self._noise)  # or it would seem to heed a stream
        try:
            yield
        finally:
            numpy.default_rng = make
            _entropy.pop()

    def seed(self, way: int, stream: np.ndarray) -> object:
        """A seed for `reset` that may make an env draw from the stream, once it is loaded.

        The ways suit an env that keeps its generator, one that calls `default_rng(seed)`, one that
        seeds Python's `random`, and one that seeds a `RandomState`.
        """
        if way < 2:
            return (None, self.default)[way]
        key = _key_for(stream)
        return int.from_bytes(key.astype("<u4").tobytes(), "little") if way == 2 else key


def generator_of(stream: np.ndarray) -> np.random.Generator:
    bits = np.random.MT19937(0)
    bits.state = _state(stream.tolist())
    return np.random.Generator(bits)


def _state(stream: list[int]) -> Any:
    return {"bit_generator": "MT19937", "state": {"key": stream, "pos": 0}}


def _key_for(state: np.ndarray) -> np.ndarray:
    """The seed that gives a Mersenne Twister this state, but for its first word.

    This undoes the two passes of `init_by_array` (Matsumoto and Nishimura, 2002), the last first.
    """

    def mixed(words: np.ndarray, factor: int) -> np.ndarray:
        return (words ^ words >> 30) * np.uint32(factor)

    places = np.arange(WORDS, dtype=np.uint32)
    halfway = (state + places) ^ mixed(np.roll(state, 1), 1566083941)
    halfway[1:2] = (state[1:2] + 1) ^ mixed(state[-1:], 1566083941)
    halfway[2:3] = (state[2:3] + 2) ^ mixed(halfway[1:2], 1566083941)
    # The first pass writes word 1 twice. The first word of the key, which is free, is left at 0.
    start = np.array(np.random.RandomState(19650218).get_state()[1], np.uint32)  # type: ignore[index]
    first = start[1:2] ^ mixed(start[:1], 1664525)
    written = np.concatenate([first, halfway[2:], halfway[1:2]])
    before = np.concatenate([start[1:], first])
    return written - (before ^ mixed(np.concatenate([start[:1], written[:-1]]), 1664525)) - places
