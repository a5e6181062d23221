"""The search tree: named arrays, from which rows are handed out as late as possible.

Most nodes are visited once. So a node gets a directory of `edges.py` when it first tries a move,
and a row of shared statistics only when it becomes a reference.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.storage.edges import (
    ALL_LANES,
    MOST_BLOCKS,
    SLOT_BITS,
    edge_of,
    edges_of,
    ensure_edge,
)
from mcps_agents.search.storage.memory import NONE, WIDE, Memory, Pool, new_row, take_row
from mcps_agents.search.storage.statistics import EXACT_IN_SINGLE, Statistics, unpack, widen
from mcps_agents.search.storage.window import Window, new_window, window_bytes
from mcps_envs.native.atomics import publish
from mcps_envs.native.compiler import entry, fixed_entry, kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, lane_of, padded

ROOT, NO_MOVE = 0, -1
MAX_DEPTH = 2_048  # playouts go on from there
MAX_OUTCOMES = 64  # of one move; any more share a node
OTHER_OUTCOMES = 0xFFFFFFFF

NODE = np.dtype(
    [
        ("visits", np.int32),
        ("directory", np.uint32),  # its row of `Tree.directories`
        ("reference", np.uint32),  # its row of `Tree.shared`
        ("last_visit", np.uint32),  # its newest row of `Tree.visit_log`
        ("sibling", np.uint32),  # another outcome of the same move
        ("outcome", np.uint32),
        ("player", np.int32),
    ],
    align=True,
)
VISIT = np.dtype([("code", np.int32), ("earlier", np.uint32)], align=True)
Tables = TypeVar("Tables", bound=Struct)


class Tree(Struct):
    nodes: Annotated[np.ndarray, NODE, 1]
    directories: Annotated[np.ndarray, np.uint32, 2]  # [directory, action // LANES] -> a `Slot`
    children: Annotated[np.ndarray, np.uint32, 2]  # [edge block, action % LANES] -> node
    direct: Statistics  # [edge block, action % LANES]
    lowest: Annotated[np.ndarray, np.float64, 1]  # [player], of the returns so far
    highest: Annotated[np.ndarray, np.float64, 1]
    playouts: int  # since the tree was bare
    finished: bool  # whether more playouts would be wasted
    narrow_limit: float  # of a sum

    # The blocks that lone edges share
    next_shared: Annotated[np.ndarray, np.uint32, 1]  # [edge block]
    last_shared: int
    last_lent: Annotated[np.ndarray, np.int64, 1]  # [lane]

    # See `amaf.py` and `permutation.py`.
    rho: int
    shared: Statistics  # [reference, code]
    amaf_codes: Annotated[np.ndarray, np.uint16, 2]  # [reference] -> the codes with n~ > 0
    visit_log: Annotated[np.ndarray, VISIT, 1]
    playout_codes: Annotated[np.ndarray, np.uint16, 2]  # [playout] -> a set of codes
    playout_results: Annotated[np.ndarray, np.uint32, 1]  # [playout] -> its row of `results`
    results: Annotated[np.ndarray, np.float64, 2]  # [row, player] -> a return
    num_results: int
    window: Window

    memory: Memory
    node_pool: Pool
    directory_pool: Pool
    edge_pool: Pool
    reference_pool: Pool
    visit_pool: Pool
    playout_pool: Pool

    def __init__(self, frame: Frame, rho: int, window: int, max_memory: int, trees: int) -> None:
        """It gets an equal share of `max_memory`, as one of so many `trees`."""
        players, blocks = frame.num_players, padded(frame.num_actions) // LANES
        codes = players * frame.columns
        super().__init__(rho=rho, lowest=np.zeros(players), highest=np.zeros(players))
        self.narrow_limit, self.last_lent = EXACT_IN_SINGLE, np.zeros(LANES, np.int64)
        fixed = window_bytes(window, players, codes)
        most = min(max_memory // trees - fixed, 2**31 * VISIT.itemsize)  # so indices fit 31 bits
        self.memory = memory = Memory(max_bytes=most, largest=1.0)
        self.node_pool, self.directory_pool, self.reference_pool = (Pool(memory) for _ in range(3))
        self.edge_pool = Pool(memory, spare=blocks, per_charge=min(blocks, 2), most=MOST_BLOCKS)
        self.visit_pool = Pool(memory, min(2 * rho, rho + 1, MAX_DEPTH + 2))
        self.playout_pool = Pool(memory, min(rho, 1))
        self._pools = [pool for pool in vars(self).values() if isinstance(pool, Pool)]
        self.num_players, self.num_actions, self._capacity = players, frame.num_actions, 0
        self._tables: dict[object, Any] = {}

        self.direct, self.shared = Statistics(), Statistics()
        self.shared.blocks_per_player = frame.columns // LANES
        columns = codes if rho else 0
        code_set = padded(columns // LANES)
        self.node_pool.add(self, "nodes", NODE)
        self.directory_pool.add(self, "directories", np.uint32, blocks)
        self.edge_pool.add(self, "children", np.uint32, LANES)
        self.edge_pool.add(self, "next_shared", np.uint32, zeroed=False)
        self.direct.join(self.edge_pool, LANES)
        self.shared.join(self.reference_pool, columns, packs=True)
        self.reference_pool.add(self, "amaf_codes", np.uint16, code_set)
        self.visit_pool.add(self, "visit_log", VISIT, zeroed=False)
        self.playout_pool.add(self, "playout_codes", np.uint16, code_set, zeroed=False)
        self.playout_pool.add(self, "playout_results", np.uint32, zeroed=False)
        self.playout_pool.add(self, "results", np.float64, players, zeroed=False)

        least = fixed + self.reference_pool.row_bytes + (blocks + 1) * self.edge_pool.row_bytes
        if least * trees > max_memory:
            whose = f" for {trees} threads" if trees > 1 else ""
            raise ValueError(
                f"The root and the window need {least * trees:,} bytes{whose}, but max_memory is "
                f"{max_memory:,}. Raise it, or use a smaller window or fewer move codes."
            )
        self.window = new_window(window, players, codes)

    def tables(self, kind: Callable[["Tree"], Tables]) -> Tables:
        """An extension's struct of this class, which all the tree's workers share."""
        if kind not in self._tables:
            self._tables[kind] = kind(self)
        return self._tables[kind]

    def new_pool(self) -> Pool:
        """For an extension's tables of other things. The extension resets its count."""
        self._pools.append(Pool(self.memory))
        return self._pools[-1]

    def reserve(self, playouts: int) -> None:
        """Make room for so many more playouts. No worker may be running."""
        if self.playouts + playouts > self._capacity:
            capacity = max(self.playouts + playouts, 2 * self._capacity)
            for pool in self._pools:
                pool.grow(capacity)
            self._capacity = capacity

    @property
    def reserved_bytes(self) -> int:
        return sum(pool.rows * pool.row_bytes for pool in self._pools)

    def edge_tables(self) -> list[np.ndarray]:
        return [table for table in self.edge_pool.tables() if table is not self.next_shared]

    def by_action(self, edges: np.ndarray, node: int) -> np.ndarray:
        """A copy of one node's part of a table of edges."""
        return edges[edges_of(self, node)].reshape(-1, *edges.shape[2:])


def at_root(edges: np.ndarray, frame: Frame) -> np.ndarray:
    """The root's part of a table of edges, as a view by action. `plant` hands it out first."""
    blocks = edges[1 : 1 + padded(frame.num_actions) // LANES]
    return blocks.reshape(-1, *edges.shape[2:])[: frame.num_actions]


@kernel
def plant(tree: Tree) -> None:
    """Start again from a bare root. It has all its edges, so a full tree still decides."""
    pools = tree.node_pool, tree.directory_pool, tree.edge_pool, tree.reference_pool
    for pool in pools + (tree.visit_pool, tree.playout_pool):  # noqa: RUF005 (numba on 3.14)
        pool.count = 0
        take_row(pool)
    directory = tree.nodes[ROOT].directory = take_row(tree.directory_pool)
    for block in range(tree.directories.shape[1]):
        tree.directories[directory, block] = take_row(tree.edge_pool) << SLOT_BITS | ALL_LANES
    for lane in range(LANES):
        tree.last_shared = tree.last_lent[lane] = NONE
    edge_bytes = tree.edge_pool.count * tree.edge_pool.row_bytes
    tree.memory.used_bytes = edge_bytes + tree.reference_pool.row_bytes
    for player in range(len(tree.lowest)):
        tree.lowest[player], tree.highest[player] = np.inf, -np.inf
    tree.playouts, tree.num_results, tree.window.added, tree.finished = 0, 0, 0, False


@kernel
def keep_exact(tree: Tree, value: float) -> None:
    """Widen all sums, for good, unless they can take this return too without rounding."""
    if tree.memory.form != WIDE:
        largest = tree.memory.largest = max(tree.memory.largest, abs(value))
        terms = 4 * (tree.playouts + tree.window.size + 1)  # the root counts a playout many times
        if terms * largest > tree.narrow_limit or value != np.int64(value):
            _widen(tree)


@kernel
def _widen(tree: Tree) -> None:
    if tree.memory.form != WIDE:
        widen(tree.direct, tree.edge_pool.count)
        widen(tree.shared, tree.reference_pool.count)
        publish()
        tree.memory.form = WIDE


@entry
def make_wide(tree: Tree) -> None:
    _widen(tree)


@fixed_entry
def unpack_root(tree: Tree) -> None:
    """Let Python see the root's shared statistics."""
    unpack(tree.shared, ROOT)


@kernel
def find_child(tree: Tree, node: int, action: int, player: int, outcome: int) -> int:
    child = tree.children[edge_of(tree, node, action)]
    while child != NONE:
        found = tree.nodes[child]
        if found.player == player and found.outcome in (outcome, OTHER_OUTCOMES):
            break
        child = found.sibling
    return child


@kernel
def add_child(tree: Tree, node: int, action: int, player: int, outcome: int) -> int:
    """A new node for this outcome of the move, or NONE if the tree is full."""
    block, child = ensure_edge(tree, node, action), new_row(tree.node_pool)
    if child == NONE:
        return NONE
    last, outcomes = tree.children[block, lane_of(action)], 1
    while last != NONE and tree.nodes[last].sibling != NONE:
        last, outcomes = tree.nodes[last].sibling, outcomes + 1
    tree.nodes[child].player = player
    tree.nodes[child].outcome = outcome if outcomes < MAX_OUTCOMES else OTHER_OUTCOMES
    publish()
    if last == NONE:
        tree.children[block, lane_of(action)] = child
    else:
        tree.nodes[last].sibling = child
    return child
