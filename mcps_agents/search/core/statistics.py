"""Tables of playout counts and reward sums, from which all three estimates come.

A set of move codes is one `uint16` for each block of `LANES` codes, with a bit for each code.
"""

from typing import Annotated

import numpy as np

from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, load, store, to_mask, where


class Statistics(Struct):
    """Integer counts and double sums, so that both stay exact far past 2**24 playouts."""

    visits: Annotated[np.ndarray, np.int32, 2]  # [row, column]
    totals: Annotated[np.ndarray, np.float64, 2]  # [row, column]
    blocks_per_player: int  # where the columns are move codes


@kernel
def count_playout(
    table: Statistics, row: int, codes: np.ndarray, returns: np.ndarray, times: int
) -> None:
    """Credit each code in a set with the return of the player whose code it is."""
    visits, totals, block = table.visits[row], table.totals[row], 0
    for player in range(len(returns)):
        reward = times * returns[player]
        for _ in range(table.blocks_per_player):
            present, first = to_mask(codes[block]), block * LANES
            count, total = load(visits, first), load(totals, first)
            store(visits, first, where(present, count + times, count))
            store(totals, first, where(present, total + reward, total))
            block += 1
