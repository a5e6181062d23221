"""The tree's memory: tables whose rows are handed out one by one, up to `max_memory` in all.

A row is charged as if in its largest form. So making it larger never fails.
"""

import math
import weakref
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import aligned, move_bytes, zero_bytes

NONE = 0  # row 0 of every table is the root's, or else stands for no row
NARROW, WIDE = 0, 1  # the two forms of sums: see `statistics.py`

PLACE = np.dtype(
    [
        ("address", np.int64),
        ("bytes", np.int64, 2),  # of a row, by the form; 0 if the table is not in use in that one
        ("zeroed", np.bool_),
    ],
    align=True,
)


class Memory(Struct):
    max_bytes: int
    used_bytes: int  # once above `max_bytes`, nothing more is handed out
    form: int  # NARROW or WIDE
    largest: float  # the size of the largest return so far, while sums are narrow


class _Table(NamedTuple):
    name: str
    owners: list[Any]
    zeroed: bool
    forms: tuple[int, ...]

    @property
    def array(self) -> np.ndarray:
        return getattr(self.owners[0], self.name)


class Pool(Struct):
    """Tables that have a row for the same things, such as nodes."""

    memory: Memory
    count: int  # of the rows in use
    rows: int
    row_bytes: int  # that a row is charged
    places: Annotated[np.ndarray, PLACE, 1]  # [table]

    def __init__(
        self,
        memory: Memory,
        per_playout: int = 1,
        spare: int = 0,
        per_charge: int = 1,
        most: int = 2**32,
    ) -> None:
        """A playout takes at most `per_playout` rows, and a bare root takes `spare`."""
        super().__init__(memory=memory)
        self.per_playout, self._spare, self._per_charge = per_playout, spare, per_charge
        self._most = most
        self._tables: dict[tuple[type, str], _Table] = {}

    def add(
        self,
        owner: Struct,
        name: str,
        dtype: DTypeLike,
        *shape: int,
        zeroed: bool = True,
        forms: tuple[int, ...] = (NARROW, WIDE),
    ) -> None:
        """Keep a table in that field of `owner`. Owners of the same class share it."""
        if (type(owner), name) not in self._tables:
            self._tables[type(owner), name] = _Table(name, [], zeroed, forms)
            self.row_bytes += math.prod(shape) * np.dtype(dtype).itemsize * (WIDE in forms)
        self._tables[type(owner), name].owners.append(weakref.proxy(owner))
        setattr(owner, name, np.zeros((0, *shape), dtype))

    def tables(self) -> list[np.ndarray]:
        """Those in use."""
        return [each.array for each in self._tables.values() if self.memory.form in each.forms]

    def grow(self, playouts: int) -> None:
        """Make room for all that so many playouts can take. Only pages in use take memory."""
        most = self._per_charge * self.memory.max_bytes // max(self.row_bytes, 1)
        rows = min(2 + self._spare + min(playouts * self.per_playout, most), self._most)
        if rows <= self.rows:
            return
        tables, places = self._tables.values(), []
        try:
            arrays = [aligned((rows, *t.array.shape[1:]), t.array.dtype) for t in tables]
        except (MemoryError, OSError) as error:
            raise MemoryError(
                f"The system refused memory for the search tree. Lower max_memory, which is "
                f"{self.memory.max_bytes:,} bytes for this tree, or raise the process's limit."
            ) from error
        for table, array in zip(tables, arrays, strict=True):
            if self.memory.form in table.forms:
                array[: self.count] = table.array[: self.count]
        for table, array in zip(tables, arrays, strict=True):
            sizes = [array[:1].nbytes * (form in table.forms) for form in (NARROW, WIDE)]
            places.append((array.ctypes.data, sizes, table.zeroed))
            for owner in table.owners:
                setattr(owner, table.name, array)
        self.rows, self.places = rows, np.array(places, PLACE)


@kernel
def new_row(pool: Pool) -> int:
    """The next row, or NONE."""
    return take_row(pool) if charge(pool) else NONE


@kernel
def charge(pool: Pool) -> bool:
    """Whether there is room for a row. The first refusal, in any pool, leaves the tree full."""
    memory = pool.memory
    if memory.used_bytes <= memory.max_bytes:
        memory.used_bytes += pool.row_bytes if pool.count < pool.rows else memory.max_bytes + 1
    return memory.used_bytes <= memory.max_bytes


@kernel
def copy_row(pool: Pool, source: int, target: int, first_table: int) -> None:
    for table in range(first_table, len(pool.places)):
        place = pool.places[table]
        size = place.bytes[pool.memory.form]
        move_bytes(place.address + target * size, place.address + source * size, size)


@kernel
def take_row(pool: Pool) -> int:
    """The next row, whatever the limit."""
    row, form = pool.count, pool.memory.form
    for table in range(len(pool.places)):
        place = pool.places[table]
        if place.zeroed and place.bytes[form]:
            zero_bytes(place.address + row * place.bytes[form], place.bytes[form])
    pool.count += 1
    return row
