"""Remembering what a network said, by a key that all of a position's symmetric images share.

The network always sees the image with the lowest key. So an answer never depends on what was asked
before, and the image is as good as drawn at random, which evens out the network's biases.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from mcps_agents.models.convolutions.layout import CellSymmetry
from mcps_envs.native.atomics import atomic_read, atomic_swap, atomic_write, subscribe
from mcps_envs.native.compiler import copy_bytes, kernel
from mcps_envs.native.random import mix
from mcps_envs.native.structs import Struct

_BYTES, _MOST_SLOTS = 2**22, 2**14
_LARGEST_WEIGHT = 2.0**55  # so that a sum over all planes is still a 64-bit integer
_EMPTY, _BEING_WRITTEN = 0, 1  # in place of a key


class Images(Struct):
    originals: Annotated[np.ndarray, np.int64, 2]  # [symmetry, cell of the image]
    original_actions: Annotated[np.ndarray, np.int64, 2]  # [symmetry, action of the image]
    plane_weights: Annotated[np.ndarray, np.float64, 1]
    cell_weights: Annotated[np.ndarray, np.uint64, 1]
    cell_hashes: Annotated[np.ndarray, np.uint64, 1]

    def __init__(self, symmetries: Sequence[CellSymmetry], planes: int) -> None:
        cells, actions = (np.array(each, np.int64) for each in zip(*symmetries, strict=True))
        rng = np.random.default_rng(0)
        super().__init__(
            originals=cells,
            original_actions=actions,
            plane_weights=rng.uniform(0, _LARGEST_WEIGHT, planes),
            cell_weights=rng.integers(2**64, size=cells.shape[1], dtype=np.uint64) | np.uint64(1),
            cell_hashes=np.zeros(cells.shape[1], np.uint64),
        )


class Cache(Struct):
    """Threads may share one."""

    keys: Annotated[np.ndarray, np.int64, 1]  # [slot]
    answers: Annotated[np.ndarray, np.float32, 2]  # [slot]

    def __init__(self, numbers: int) -> None:
        slots = min(_BYTES // (4 * numbers) + 1, _MOST_SLOTS)
        keys, answers = np.full(slots, _EMPTY, np.int64), np.zeros((slots, numbers), np.float32)
        super().__init__(keys=keys, answers=answers)


@kernel
def recall(cache: Cache, key: int, answer: np.ndarray) -> bool:
    """Fill `answer`, if it is known and no other thread replaced it meanwhile."""
    slot = key % len(cache.keys)
    if atomic_read(cache.keys, slot) != key:
        return False
    copy_bytes(answer, cache.answers[slot])
    subscribe()
    return atomic_read(cache.keys, slot) == key


@kernel
def remember(cache: Cache, key: int, answer: np.ndarray) -> None:
    slot = key % len(cache.keys)
    if atomic_swap(cache.keys, slot, _BEING_WRITTEN) != _BEING_WRITTEN:
        copy_bytes(cache.answers[slot], answer)
        atomic_write(cache.keys, slot, key)


@kernel
def lowest_image(images: Images, seen: np.ndarray) -> tuple[int, int]:
    """The key and the symmetry of that image. `seen` is `[cell, plane]`, from -1 to 1."""
    for cell in range(len(seen)):
        total = 1.0
        for plane, weight in enumerate(images.plane_weights):
            total += weight * seen[cell, plane]
        images.cell_hashes[cell] = mix(np.uint64(np.int64(total)))
    lowest, found = ~np.uint64(0), 0
    for symmetry in range(len(images.originals)):
        key = np.uint64(0)
        for cell, weight in enumerate(images.cell_weights):
            key += weight * images.cell_hashes[images.originals[symmetry, cell]]
        if key < lowest:
            lowest, found = key, symmetry
    return max(int(np.int64(lowest >> np.uint64(1))), _BEING_WRITTEN + 1), found
