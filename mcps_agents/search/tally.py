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
    blocks_per_player: int  # where the columns are move codes


def new_tally(rows: int, columns: int, players: int = 1) -> Tally:
    shape = (rows, columns)
    return Tally(
        visits=aligned(shape, np.int32),
        totals=aligned(shape, np.float64),
        blocks_per_player=columns // LANES // players,
    )


@kernel
def clear(tally: Tally, row: int) -> None:
    visits, totals = tally.visits[row], tally.totals[row]
    for first in range(0, len(visits), LANES):
        store(visits, first, 0)
        store(totals, first, 0.0)


@kernel
def count_playout(
    tally: Tally, row: int, codes: np.ndarray, returns: np.ndarray, times: int
) -> None:
    """Credit each code in a set with the return of the player whose code it is.

    A set of codes is `LANES` bits for each block of columns.
    """
    visits, totals, block = tally.visits[row], tally.totals[row], 0
    for player in range(len(returns)):
        reward = times * returns[player]
        for _ in range(tally.blocks_per_player):
            present, first = to_mask(codes[block]), block * LANES
            count, total = load(visits, first), load(totals, first)
            store(visits, first, where(present, count + times, count))
            store(totals, first, where(present, total + reward, total))
            block += 1
