"""An explicit random generator (SplitMix64), so that results depend on no global state."""

import numpy as np

from mcps_envs.checks import STUCK
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import flag_bits, nth_bit, popcount


class Random(Struct):
    state: np.uint64


@kernel
def mix(word: np.uint64) -> np.uint64:
    """A bijection in which every bit of the result depends on every bit of `word`."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def hash_of(items: np.ndarray) -> np.uint64:
    """64 bits for an array of unsigned integers."""
    digest = np.uint64(0)
    for item in items:
        digest = mix(digest + item + np.uint64(1))
    return digest


@kernel
def next_word(rng: Random) -> np.uint64:
    rng.state += np.uint64(0x9E3779B97F4A7C15)
    return mix(rng.state)


@kernel
def below(rng: Random, bound: int) -> int:
    """A uniform integer in `range(bound)`, for a bound under 2**31. For compiled code only."""
    return np.int64((next_word(rng) >> np.uint64(32)) * np.uint64(bound) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def uniform(rng: Random) -> float:
    """A uniform number from 0 to just under 1."""
    return np.int64(next_word(rng) >> np.uint64(11)) * 2.0**-53


@kernel
def random_flag(flags: np.ndarray, size: int, rng: Random) -> int:
    """One of the legal moves in a mask of `size` actions, which is padded to 64 with zeros."""
    count = 0
    for first in range(0, size, 64):
        count += popcount(flag_bits(flags, first))
    if count == 0:
        raise ValueError(STUCK)
    left, start, holder, rank = below(rng, count), 0, np.uint64(0), 0
    for first in range(0, size, 64):  # to its end, as a branch here would often be mispredicted
        bits = flag_bits(flags, first)
        if left >= 0:
            start, holder, rank = first, bits, left
        left -= popcount(bits)
    return start + nth_bit(holder, rank)
