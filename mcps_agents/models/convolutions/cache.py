"""Remembering what a network said, by a key that all of a position's symmetric images share.

The network always sees the image with the lowest key. So an answer never depends on what was asked
before, and the image is as good as drawn at random, which evens out the network's biases.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from mcps_agents.models.convolutions.layout import CellSymmetry
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import mix
from mcps_envs.native.structs import Struct

_BYTES, _MOST_SLOTS = 2**22, 2**14
_LARGEST_WEIGHT = 2.0**55  # so that a sum over all planes is still a 64-bit integer


class Cache(Struct):
    originals: Annotated[np.ndarray, np.int64, 2]  # [symmetry, cell of the image]
    original_actions: Annotated[np.ndarray, np.int64, 2]  # [symmetry, action of the image]
    plane_weights: Annotated[np.ndarray, np.float64, 1]
    cell_weights: Annotated[np.ndarray, np.uint64, 1]
    cell_hashes: Annotated[np.ndarray, np.uint64, 1]
    keys: Annotated[np.ndarray, np.uint64, 1]  # [slot], or 0
    logits: Annotated[np.ndarray, np.float32, 2]  # [slot, action of the image]
    values: Annotated[np.ndarray, np.float32, 1]  # [slot]

    def __init__(self, symmetries: Sequence[CellSymmetry], planes: int) -> None:
        cells, actions = (np.array(each, np.int64) for each in zip(*symmetries, strict=True))
        rng = np.random.default_rng(0)
        slots = min(_BYTES // (4 * actions.shape[1]) + 1, _MOST_SLOTS)
        super().__init__(
            originals=cells,
            original_actions=actions,
            plane_weights=rng.uniform(0, _LARGEST_WEIGHT, planes),
            cell_weights=rng.integers(2**64, size=cells.shape[1], dtype=np.uint64) | np.uint64(1),
            cell_hashes=np.zeros(cells.shape[1], np.uint64),
            keys=np.zeros(slots, np.uint64),
            logits=np.zeros((slots, actions.shape[1]), np.float32),
            values=np.zeros(slots, np.float32),
        )


@kernel
def lowest_image(cache: Cache, seen: np.ndarray) -> tuple[np.uint64, int]:
    """The key and the symmetry of that image. `seen` is `[cell, plane]`, from -1 to 1."""
    for cell in range(len(seen)):
        total = 1.0
        for plane, weight in enumerate(cache.plane_weights):
            total += weight * seen[cell, plane]
        cache.cell_hashes[cell] = mix(np.uint64(np.int64(total)))
    lowest, found = ~np.uint64(0), 0
    for symmetry in range(len(cache.originals)):
        key = np.uint64(0)
        for cell, weight in enumerate(cache.cell_weights):
            key += weight * cache.cell_hashes[cache.originals[symmetry, cell]]
        if key < lowest:
            lowest, found = key, symmetry
    return max(lowest, np.uint64(1)), found
