"""Tables of playout counts and reward sums, from which all three estimates come."""

from typing import Annotated

import numpy as np

from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, aligned, load, store, to_mask, where

BYTES_PER_CELL = 4 + 8


class Tally(Struct):
    """Integer counts and double sums, so that both stay exact far past 2**24 playouts."""

    visits: Annotated[np.ndarray, np.int32, 2]  # [row, column]
    totals: Annotated[np.ndarray, np.float64, 2]  # [row, column]


def new_tally(rows: int, columns: int) -> Tally:
    shape = (rows, columns)
    return Tally(visits=aligned(shape, np.int32), totals=aligned(shape, np.float64))


@kernel
def clear(tally: Tally, row: int) -> None:
    for column in range(0, tally.visits.shape[1], LANES):
        store(tally.visits, (row, column), 0)
        store(tally.totals, (row, column), 0.0)


@kernel
def count_playout(
    tally: Tally, row: int, codes: np.ndarray, returns: np.ndarray, times: int
) -> None:
    """Credit each code in a set with the return of the player whose code it is.

    A set of codes is `LANES` bits for each block of columns, and each player has as many blocks.
    """
    visits, totals = tally.visits, tally.totals
    blocks = np.uint32(len(codes)) // np.uint32(len(returns))
    for player in range(len(returns)):
        reward = times * returns[player]
        for block in range(player * blocks, (player + 1) * blocks):
            present, at = to_mask(codes[np.uint64(block)]), (row, block * LANES)
            count, total = load(visits, at), load(totals, at)
            store(visits, at, where(present, count + times, count))
            store(totals, at, where(present, total + reward, total))
