"""Tables of playout counts and reward sums, from which all three estimates come.

Sums have two forms. While returns are whole numbers, as wins and losses are, single precision holds
them exactly in half the space. The first return that could spoil that widens them all to double.

A set of move codes is one `uint16` for each block of `LANES` codes, with a bit for each code.
"""

from typing import Annotated

import numpy as np

from mcps_agents.search.storage.memory import NARROW, WIDE, Memory, Pool
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, Vector, convert, load, store, to_mask, where

EXACT_IN_SINGLE = 2.0**24  # every whole number up to this is


class Statistics(Struct):
    memory: Memory  # which tells the form
    visits: Annotated[np.ndarray, np.int32, 2]  # [row, column]
    narrow: Annotated[np.ndarray, np.float32, 2]  # the totals, in one form
    wide: Annotated[np.ndarray, np.float64, 2]  # and in the other
    blocks_per_player: int  # where the columns are move codes

    def join(self, pool: Pool, columns: int) -> None:
        self.memory = pool.memory
        pool.add(self, "visits", np.int32, columns)
        pool.add(self, "narrow", np.float32, columns, forms=(NARROW,))
        pool.add(self, "wide", np.float64, columns, forms=(WIDE,))

    @property
    def totals(self) -> np.ndarray:
        """For Python. Compiled code has the kernels below."""
        return self.wide if self.memory.form == WIDE else self.narrow


def one_row(columns: int, **fields: object) -> Statistics:
    """A table outside any tree."""
    visits, wide = np.zeros((1, columns), np.int32), np.zeros((1, columns))
    return Statistics(memory=Memory(form=WIDE), visits=visits, wide=wide, **fields)


@kernel
def widen(table: Statistics, rows: int) -> None:
    for row in range(rows):
        for first in range(0, table.wide.shape[1], LANES):
            store(table.wide, (row, first), convert(load(table.narrow, (row, first)), np.float64))


@kernel
def total_at(table: Statistics, cell: tuple[int, int]) -> float:
    return table.wide[cell] if table.memory.form == WIDE else table.narrow[cell]


@kernel
def load_totals(table: Statistics, first: tuple[int, int]) -> Vector:
    if table.memory.form == WIDE:
        return load(table.wide, first)
    return convert(load(table.narrow, first), np.float64)


@kernel
def store_totals(table: Statistics, first: tuple[int, int], totals: Vector) -> None:
    if table.memory.form == WIDE:
        store(table.wide, first, totals)
    else:
        store(table.narrow, first, convert(totals, np.float32))


@kernel
def count_return(table: Statistics, cell: tuple[int, int], value: float) -> None:
    table.visits[cell] += 1
    if table.memory.form == WIDE:
        table.wide[cell] += value
    else:
        table.narrow[cell] += np.float32(value)


@kernel
def count_playout(
    table: Statistics, row: int, codes: np.ndarray, returns: np.ndarray, times: int
) -> None:
    """Credit each code in a set with the return of the player whose code it is."""
    visits, blocks = table.visits[row], table.blocks_per_player
    if table.memory.form == WIDE:
        _count_codes(visits, table.wide[row], blocks, codes, returns, times)
    else:
        _count_codes(visits, table.narrow[row], blocks, codes, returns, times)


@kernel
def _count_codes(
    visits: np.ndarray,
    totals: np.ndarray,
    blocks: int,
    codes: np.ndarray,
    returns: np.ndarray,
    times: int,
) -> None:
    block = 0
    for player in range(len(returns)):
        reward = times * returns[player]
        for _ in range(blocks):
            present, first = to_mask(codes[block]), block * LANES
            count, total = load(visits, first), load(totals, first)
            store(visits, first, where(present, count + times, count))
            store(totals, first, where(present, total + reward, total))
            block += 1
