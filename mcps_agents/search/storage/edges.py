"""Where a node's edges are.

Edges come in blocks of `LANES` actions, so that selection reads them a vector at a time. A node's
directory has a `Slot` for each block of its actions. Few moves of a node are ever tried, and most
slots hold one edge at most. So such an edge borrows its lane in a block that others share, and
moves to a block of its own when a second one joins it. Block 0 stays all zero.
"""

from typing import TYPE_CHECKING

import numpy as np

from mcps_agents.search.storage.memory import NONE, charge, new_row, take_row
from mcps_envs.native.atomics import publish
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import array_at
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    block_of,
    lane_of,
    load,
    move_bytes,
    where,
)

if TYPE_CHECKING:
    from mcps_agents.search.storage.tree import Tree

Slot = int  # a block, and in the low bits 0 for no edge, 1 + the lane of a lone one, or ALL_LANES
SLOT_BITS, ALL_LANES = 5, LANES + 1
MOST_BLOCKS = 2 ** (32 - SLOT_BITS)
_KIND = 2**SLOT_BITS - 1
_LANES_OF = np.array([0, *(1 << lane for lane in range(LANES)), 2**LANES - 1], np.uint16)
_OWNS = -(_LANES_OF[:, None] >> np.arange(LANES) & 1).astype(np.int32)  # [kind, lane] -> -1 or 0


@kernel
def slot_of(tree: "Tree", node: int, action: int) -> Slot:
    return tree.directories[tree.nodes[node].directory, block_of(action)]


@kernel
def block_in(slot: Slot) -> int:
    return np.int64(slot) >> SLOT_BITS  # type: ignore[return-value]


@kernel
def own_lanes(slot: Slot, vector: Vector) -> Vector:
    """A vector from the slot's block, with zeros where the edges are other nodes'."""
    return where(load(_OWNS, np.int64(slot) & _KIND) < 0, vector, 0)


@kernel
def load_edges(table: np.ndarray, slot: Slot) -> Vector:
    blocks = array_at(table.ctypes.data, (len(table), LANES), table.dtype)  # of a constant width
    return own_lanes(slot, load(blocks, block_in(slot)))


@kernel
def edge_of(tree: "Tree", node: int, action: int) -> tuple[int, int]:
    """Where a node's move stands in the tables of edges. The block is NONE if it has no edge."""
    slot, lane = slot_of(tree, node, action), lane_of(action)
    return block_in(slot) * (_LANES_OF[np.int64(slot) & _KIND] >> lane & 1), lane


def edges_of(tree: "Tree", node: int) -> tuple[np.ndarray, np.ndarray]:
    """For Python: `edge_of` for all actions, as `[action // LANES, action % LANES]`."""
    slots, lanes = tree.directories[tree.nodes["directory"][node]][:, None], np.arange(LANES)
    return (slots >> SLOT_BITS) * (_LANES_OF[slots & _KIND] >> lanes & 1), lanes


@kernel
def ensure_edge(tree: "Tree", node: int, action: int) -> int:
    """The action's edge block, made if need be, or NONE if the tree is full."""
    return edge_of(tree, node, action)[0] or _add_edge(tree, node, action)


@kernel
def _add_edge(tree: "Tree", node: int, action: int) -> int:
    owner, pool, slot = tree.nodes[node], tree.edge_pool, slot_of(tree, node, action)
    if slot == NONE:
        has_room, directory = charge(pool), owner.directory or new_row(tree.directory_pool)
        if not has_room or directory == NONE:
            return NONE
        publish()
        owner.directory = directory
    elif pool.count == pool.rows:
        return NONE
    if slot == NONE and tree.directories.shape[1] > 1:  # with few actions, sharing saves nothing
        block, kind = _borrow(tree, lane_of(action)), 1 + lane_of(action)
    else:
        block, kind = take_row(pool), ALL_LANES
        if slot != NONE:
            _move_edge(tree, block_in(slot), block, (np.int64(slot) & _KIND) - 1)
    publish()
    tree.directories[owner.directory, block_of(action)] = block << SLOT_BITS | kind
    return block


@kernel
def _borrow(tree: "Tree", lane: int) -> int:
    """The next shared block in which this lane is free. They form a list, which begins at 0."""
    last = tree.last_lent[lane]
    if last == tree.last_shared:
        tree.last_shared = tree.next_shared[last] = take_row(tree.edge_pool)
    tree.last_lent[lane] = tree.next_shared[last]
    return tree.last_lent[lane]


@kernel
def _move_edge(tree: "Tree", source: int, target: int, lane: int) -> None:
    for table in range(len(tree.edge_pool.places)):
        place = tree.edge_pool.places[table]
        row = place.bytes[tree.memory.form]
        cell = place.address + lane * (row // LANES)
        move_bytes(cell + target * row, cell + source * row, row // LANES)
