"""Tables of playout counts and reward sums, from which all three estimates come.

Sums have two forms. While returns are whole numbers, as wins and losses are, single precision holds
them exactly in half the space. The first return that could spoil that widens them all to double.

A row of shared statistics begins smaller still, and most stay so. It is packed: a cell of `visits`
has the count in its low 16 bits and the sum above them, and the row's sums take no memory.

A set of move codes is one `uint16` for each block of `LANES` codes, with a bit for each code.
"""

from typing import Annotated

import numpy as np

from mcps_agents.search.storage.memory import NARROW, WIDE, Memory, Pool
from mcps_envs.native.atomics import publish
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, Vector, convert, load, repeat, store, to_mask, where

EXACT_IN_SINGLE = 2.0**24  # every whole number up to this is
UNPACKED = -1
_COUNT_BITS, _MOST_PACKED = 16, 2**15 - 1


class Statistics(Struct):
    memory: Memory  # which tells the form
    visits: Annotated[np.ndarray, np.int32, 2]  # [row, column]
    narrow: Annotated[np.ndarray, np.float32, 2]  # the totals, in one form
    wide: Annotated[np.ndarray, np.float64, 2]  # and in the other

    # Where the columns are move codes
    blocks_per_player: int
    packed: Annotated[np.ndarray, np.int32, 1]  # [row] -> the playouts in it, or UNPACKED

    def join(self, pool: Pool, columns: int, packs: bool = False) -> None:
        self.memory = pool.memory
        pool.add(self, "visits", np.int32, columns)
        pool.add(self, "narrow", np.float32, columns, zeroed=not packs, forms=(NARROW,))
        pool.add(self, "wide", np.float64, columns, zeroed=not packs, forms=(WIDE,))
        if packs:
            pool.add(self, "packed", np.int32)

    @property
    def totals(self) -> np.ndarray:
        """For Python. Compiled code has the kernels below."""
        return self.wide if self.memory.form == WIDE else self.narrow


def one_row(columns: int, players: int) -> Statistics:
    """A table of shared statistics outside any tree."""
    return Statistics(
        memory=Memory(form=WIDE),
        visits=np.zeros((1, columns), np.int32),
        wide=np.zeros((1, columns)),
        blocks_per_player=columns // LANES // players,
        packed=np.array([UNPACKED], np.int32),
    )


@kernel
def widen(table: Statistics, rows: int) -> None:
    for row in range(rows):
        for first in range(0, table.wide.shape[1], LANES):
            store(table.wide, (row, first), convert(load(table.narrow, (row, first)), np.float64))


@kernel
def split(cells: Vector) -> tuple[Vector, Vector]:
    """The counts and the sums in cells of a packed row."""
    return cells & (1 << _COUNT_BITS) - 1, cells >> _COUNT_BITS


@kernel
def unpack(table: Statistics, row: int) -> None:
    """Meanwhile another thread may see sums of zero, which at worst makes it try a poor move."""
    if table.packed[row] != UNPACKED:
        for first in range(0, table.visits.shape[1], LANES):
            counts, sums = split(load(table.visits, (row, first)))
            store(table.visits, (row, first), counts)
            store_totals(table, (row, first), convert(sums, np.float64))
        publish()
        table.packed[row] = UNPACKED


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
    if _stays_packed(table, row, times):
        for player in range(len(returns)):
            step = times + (times * int(returns[player]) << _COUNT_BITS)
            _add_to(visits, codes, player * blocks, blocks, step)
        return
    for player in range(len(returns)):
        _add_to(visits, codes, player * blocks, blocks, times)
        if table.memory.form == WIDE:
            _add_to(table.wide[row], codes, player * blocks, blocks, times * returns[player])
        else:
            _add_to(table.narrow[row], codes, player * blocks, blocks, times * returns[player])


@kernel
def _stays_packed(table: Statistics, row: int, more: int) -> bool:
    """Make room in a packed row for so many more playouts, or else unpack it."""
    playouts, memory = table.packed[row], table.memory
    if playouts != UNPACKED:
        if memory.form == NARROW and (playouts + more) * memory.largest <= _MOST_PACKED:
            table.packed[row] = playouts + more
            return True
        unpack(table, row)
    return False


@kernel
def _add_to(row: np.ndarray, codes: np.ndarray, start: int, blocks: int, amount: float) -> None:
    """Add to the cell of each code in these blocks of a set."""
    step = repeat(row.dtype.type(amount))
    for block in range(start, start + blocks):
        old = load(row, block * LANES)
        store(row, block * LANES, old + where(to_mask(codes[np.uint32(block)]), step, 0))
