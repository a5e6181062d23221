"""N-tuples (Lucas, 2008): the contents of a few cells pick a weight from a table.

The place of that weight is a sum over the features that are on, so it follows each change.
"""

from typing import Annotated, NamedTuple

import numpy as np

from mcps_agents.models.ntuples.features import WORD, follow
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    aligned,
    gather,
    lane_sum,
    load,
    padded,
    repeat,
    where,
)


class Tables(NamedTuple):
    starts: np.ndarray  # [tuple] -> its table's first entry. Symmetric tuples share a table.
    strides: np.ndarray  # [observed feature, tuple]: what it adds to the place in that table
    entries: np.ndarray  # [player, output, entry]. The first is 0, and belongs to no table.


class Tuples(Struct):
    starts: Annotated[np.ndarray, np.int32, 1]
    strides: Annotated[np.ndarray, np.int32, 2]
    entries: Annotated[np.ndarray, np.float32, 3]
    summed: Annotated[np.ndarray, np.uint64, 2]  # [player] -> the features of their last position
    places: Annotated[np.ndarray, np.int32, 2]  # [player, tuple]

    def __init__(self, tables: Tables) -> None:
        (features, count), players = tables.strides.shape, len(tables.entries)
        super().__init__(
            starts=tables.starts,
            strides=aligned((features, padded(count)), np.int32),
            entries=tables.entries,
            summed=np.zeros((players, features // WORD), np.uint64),
            places=aligned((players, padded(count)), np.int32),
        )
        self.strides[:, :count], self.places[:, :count] = tables.strides, tables.starts


@kernel
def look_at(tuples: Tuples, player: int, words: np.ndarray) -> None:
    follow(tuples.strides, tuples.places[player], tuples.summed[player], words)


@kernel
def output_of(tuples: Tuples, player: int, output: int) -> float:
    total = repeat(np.float32(0))
    for first in range(0, len(tuples.starts), LANES):
        total += gather(tuples.entries[player, output], _places(tuples, player, first))
    return lane_sum(total)


@kernel
def learn(tuples: Tuples, player: int, output: int, error: float, rate: float) -> None:
    """Take up a share of the error. Tuples that hit one entry add up, but may not overshoot."""
    before = output_of(tuples, player, output)
    _add(tuples, player, output, rate * error)
    moved = output_of(tuples, player, output) - before
    if abs(moved) > abs(error):
        _add(tuples, player, output, rate * error * (error / moved - 1))


@kernel
def _add(tuples: Tuples, player: int, output: int, step: float) -> None:
    """A table's first entry, that of empty cells, stays 0. It would drown the others' steps."""
    entries, share = tuples.entries[player, output], np.float32(step / max(len(tuples.starts), 1))
    for number, start in enumerate(tuples.starts):
        place = tuples.places[player, number]
        if place < len(entries):
            entries[place] += share if place != start else np.float32(0)


@kernel
def _places(tuples: Tuples, player: int, first: int) -> Vector:
    """Planes that were never seen together can lead past the last table."""
    places = load(tuples.places, (player, first))
    return where(places < tuples.entries.shape[2], places, 0)
