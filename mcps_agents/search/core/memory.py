"""The tree's memory: tables whose rows are handed out one by one, up to `max_memory` in all."""

import math
import weakref
from typing import Annotated, Any

import numpy as np

from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import aligned, zero_bytes

NONE = 0  # row 0 of every table is the root's, or else stands for no row


class Memory(Struct):
    max_bytes: int
    used_bytes: int  # once above `max_bytes`, nothing more is handed out


class Pool(Struct):
    """Tables that have a row for the same things, such as nodes."""

    memory: Memory
    count: int  # of the rows in use
    rows: int
    row_bytes: int  # in all its tables together
    zeroed: Annotated[np.ndarray, np.int64, 2]  # [table] -> its address, and the bytes of a row

    def __init__(self, memory: Memory, per_playout: int = 1, spare: int = 0) -> None:
        """A playout takes at most `per_playout` rows, and a bare root takes `spare`."""
        super().__init__(memory=memory)
        self.per_playout, self._spare = per_playout, spare
        self._tables: dict[tuple[type, str], tuple[Any, ...]] = {}

    def add(self, owner: Struct, name: str, dtype: Any, *shape: int, zeroed: bool = True) -> None:
        """Keep a table in that field of `owner`. Owners of the same class share it."""
        if (type(owner), name) not in self._tables:
            self._tables[type(owner), name] = [], zeroed
            self.row_bytes += math.prod(shape) * np.dtype(dtype).itemsize
        self._tables[type(owner), name][0].append(weakref.proxy(owner))
        setattr(owner, name, np.zeros((0, *shape), dtype))

    def tables(self) -> list[np.ndarray]:
        return [getattr(owners[0], name) for (_, name), (owners, _) in self._tables.items()]

    def grow(self, playouts: int) -> None:
        """Make room for all that so many playouts can take. Only pages in use take memory."""
        most = self.memory.max_bytes // max(self.row_bytes, 1)
        rows = 2 + self._spare + min(playouts * self.per_playout, most)
        if rows <= self.rows:
            return
        old, zeroed = self.tables(), []
        try:
            new = [aligned((rows, *table.shape[1:]), table.dtype) for table in old]
        except (MemoryError, OSError) as error:
            raise MemoryError(
                f"The system refused memory for the search tree. Lower max_memory, which is "
                f"{self.memory.max_bytes:,} bytes for this tree, or raise the process's limit."
            ) from error
        for table, before in zip(new, old, strict=True):
            table[: self.count] = before[: self.count]
        for table, ((_, name), (owners, is_zeroed)) in zip(new, self._tables.items(), strict=True):
            zeroed += [table.ctypes.data, table[0:1].nbytes] * is_zeroed
            for owner in owners:
                setattr(owner, name, table)
        self.rows, self.zeroed = rows, np.array(zeroed, np.int64).reshape(-1, 2)


@kernel
def new_row(pool: Pool) -> int:
    """The next row, or NONE. The first refusal, in any pool, leaves the whole tree full."""
    memory = pool.memory
    if memory.used_bytes <= memory.max_bytes:
        memory.used_bytes += pool.row_bytes if pool.count < pool.rows else memory.max_bytes + 1
    return take_row(pool) if memory.used_bytes <= memory.max_bytes else NONE


@kernel
def take_row(pool: Pool) -> int:
    """The next row, whatever the limit."""
    row, zeroed = pool.count, pool.zeroed
    for table in range(len(zeroed)):
        zero_bytes(zeroed[table, 0] + row * zeroed[table, 1], zeroed[table, 1])
    pool.count += 1
    return row
