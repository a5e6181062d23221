"""Any observation as binary features, and sums over them that follow each change.

An observation is first flattened to numbers. A feature is on if its number lies in its interval.
The mask follows, with a feature for each action. They are held as the bits of 64-bit words.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, NamedTuple

import numpy as np

from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct, array_at
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    block_of,
    gather,
    load,
    lowest_bit,
    store,
    to_bits,
)

WORD = 64  # features


class Features(NamedTuple):
    size: int  # the numbers in an observation
    actions: int
    items: np.ndarray  # [feature] -> its number, which must be above `lows` and at most `highs`
    lows: np.ndarray
    highs: np.ndarray

    @property
    def observed(self) -> int:
        """The bits that come before the mask's."""
        return _whole_words(len(self.items))

    @property
    def bits(self) -> int:
        return self.observed + _whole_words(self.actions)


def flatten(observation: object) -> np.ndarray:
    """Its numbers. The parts of a dict come in the order of their keys."""
    if type(observation) is np.ndarray:  # the same, but quicker
        return observation.ravel().astype(np.float32)
    return np.concatenate([*_leaves(observation)], None, dtype=np.float32, casting="unsafe")


def _leaves(observation: object) -> Iterator[np.ndarray]:
    if isinstance(observation, Mapping):
        observation = tuple(observation[key] for key in sorted(observation, key=str))
    if isinstance(observation, tuple):
        for part in observation:
            yield from _leaves(part)
    else:
        yield np.asarray(observation)


def _whole_words(bits: int) -> int:
    return -(-bits // WORD) * WORD


class Encoder(Struct):
    numbers: Annotated[np.ndarray, np.float32, 1]  # the observation in hand
    items: Annotated[np.ndarray, np.int32, 1]
    lows: Annotated[np.ndarray, np.float32, 1]
    highs: Annotated[np.ndarray, np.float32, 1]

    def __init__(self, features: Features) -> None:
        padding = 0, features.observed - len(features.items)  # whose intervals are empty
        super().__init__(
            numbers=np.zeros(features.size, np.float32),
            items=np.pad(features.items, padding).astype(np.int32),
            lows=np.pad(features.lows, padding).astype(np.float32),
            highs=np.pad(features.highs, padding).astype(np.float32),
        )


@kernel
def encode_numbers(encoder: Encoder, words: np.ndarray) -> None:
    for first in range(0, len(encoder.items), LANES):
        numbers = gather(encoder.numbers, load(encoder.items, first))
        is_on = (numbers > load(encoder.lows, first)) & (numbers <= load(encoder.highs, first))
        _set_bits(words, first, is_on)


@kernel
def encode_mask(encoder: Encoder, mask: np.ndarray, words: np.ndarray) -> None:
    for first in range(0, len(mask), LANES):
        _set_bits(words, len(encoder.items) + first, load(mask, first) != 0)


@kernel
def _set_bits(words: np.ndarray, first: int, are_on: Vector) -> None:
    blocks = array_at(words.ctypes.data, (len(words) * WORD // LANES,), np.uint16)
    blocks[block_of(first)] = to_bits(are_on)


@kernel
def follow(rows: np.ndarray, sums: np.ndarray, summed: np.ndarray, words: np.ndarray) -> None:
    """Make `sums` the sum of the rows of these features. It is now that of those in `summed`."""
    for word in range(len(summed)):
        added, dropped = words[word] & ~summed[word], summed[word] & ~words[word]
        summed[word] = words[word]
        while added:
            feature, added = WORD * word + lowest_bit(added), added & (added - np.uint64(1))
            for first in range(0, len(sums), LANES):
                store(sums, first, load(sums, first) + load(rows, (feature, first)))
        while dropped:
            feature, dropped = WORD * word + lowest_bit(dropped), dropped & (dropped - np.uint64(1))
            for first in range(0, len(sums), LANES):
                store(sums, first, load(sums, first) - load(rows, (feature, first)))
