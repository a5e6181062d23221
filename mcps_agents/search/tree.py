"""The search tree: named arrays, from which rows are handed out as late as possible.

Most nodes are visited once and few moves of a node are ever tried. So a node gets edges in blocks
of `LANES` actions, when it first tries one of them, and a row of shared statistics only when it
becomes a reference. Until then it keeps a receipt for each playout, to fill that row from.

Index 0 of each array is the root's, or else stands for "none". Edge block 0 stays all zero, and
answers for every block that a node has not got.
"""

from typing import Annotated

import numpy as np

from mcps_agents.search.algorithm import Algorithm
from mcps_agents.search.receipts import (
    RECEIPT,
    Receipts,
    code_set_size,
    file_playout,
    issue,
    new_receipts,
    playout_bytes,
    recall,
)
from mcps_agents.search.tally import BYTES_PER_CELL, Tally, clear, count_playout, new_tally
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import (
    LANES,
    aligned,
    block_of,
    lane_of,
    lane_sum,
    load,
    padded,
    repeat,
    store,
)

ROOT = NONE = 0
MAX_OUTCOMES = 64  # of one move; any more share a node
OTHER_OUTCOMES = 0xFFFFFFFF

NODE = np.dtype(
    [
        ("visits", np.int32),
        ("directory", np.uint32),  # its row of `Tree.directories`
        ("reference", np.uint32),  # its row of `Tree.shared`
        ("receipt", np.uint32),  # the newest
        ("sibling", np.uint32),  # another outcome of the same move
        ("outcome", np.uint32),
        ("player", np.int32),
    ],
    align=True,
)


class Tree(Struct):
    nodes: Annotated[np.ndarray, NODE, 1]
    directories: Annotated[np.ndarray, np.uint32, 2]  # [directory, action // LANES] -> edge block
    direct: Tally  # [edge block, action % LANES]
    children: Annotated[np.ndarray, np.uint32, 2]  # [edge block, action % LANES] -> node
    # The AMAF statistics. MCPS only ever uses n~ + n^ and n~ Q~ + n^ Q^, so it adds the
    # permutation statistics into the same cells, and selection reads one table instead of two.
    shared: Tally  # [reference, code]
    amaf_codes: Annotated[np.ndarray, np.uint16, 2]  # [reference] -> the codes with n~ > 0
    receipts: Receipts

    # With the solver: for a proven move, the moves to the end of the game, negative if it loses.
    verdicts: Annotated[np.ndarray, np.int32, 2]  # [edge block, action % LANES]
    proofs: Annotated[np.ndarray, np.float64, 3]  # [edge block, action % LANES, player] -> return
    priors: Annotated[np.ndarray, np.float32, 2]  # [node, action], if the algorithm has any
    solved: bool  # whether the root is proven
    finished: bool  # whether the search is to stop, for that reason or another

    node_count: int
    directory_count: int
    block_count: int
    reference_count: int

    max_bytes: int
    used_bytes: int  # once above `max_bytes`, nothing more is handed out
    node_bytes: int
    block_bytes: int
    reference_bytes: int


NODE_BYTES, RECEIPT_BYTES = NODE.itemsize, RECEIPT.itemsize
BLOCK_BYTES = LANES * (BYTES_PER_CELL + 4)


def reference_bytes(codes: int) -> int:
    return codes * BYTES_PER_CELL + 2 * code_set_size(codes)


def new_tree(
    algorithm: Algorithm, players: int, actions: int, codes: int, playouts: int, max_bytes: int
) -> Tree:
    """Reserve what `playouts` can need, within `max_bytes`. Only pages in use take memory."""

    def rows(size: int, most: int = playouts) -> int:
        return 2 + min(most, max_bytes // max(size, 1), 2**31)

    blocks, solves, priors = padded(actions) // LANES, algorithm.solves, algorithm.has_priors
    node_bytes = NODE_BYTES + priors * 4 * actions
    block_bytes = BLOCK_BYTES + solves * LANES * (4 + 8 * players)
    nodes, edge_blocks = rows(node_bytes), rows(block_bytes) + blocks
    references, receipts = rows(reference_bytes(codes)), playouts * algorithm.rho
    return Tree(
        nodes=aligned((nodes,), NODE),
        directories=aligned((rows(4 * blocks), blocks), np.uint32),
        direct=new_tally(edge_blocks, LANES),
        children=aligned((edge_blocks, LANES), np.uint32),
        shared=new_tally(references, codes, players),
        amaf_codes=aligned((references, code_set_size(codes)), np.uint16),
        receipts=new_receipts(
            rows(RECEIPT_BYTES, receipts), rows(playout_bytes(players, codes)), players, codes
        ),
        verdicts=aligned((edge_blocks * solves, LANES), np.int32),
        proofs=aligned((edge_blocks * solves, LANES, players), np.float64),
        priors=aligned((nodes * priors, actions), np.float32),
        node_bytes=node_bytes,
        block_bytes=block_bytes,
        max_bytes=min(max_bytes, 2**31 * RECEIPT_BYTES),  # so that indices fit 32 bits
        reference_bytes=reference_bytes(codes),
    )


@kernel
def plant(tree: Tree) -> None:
    """Start again from a bare root. It has all its edges, so a full tree still decides."""
    tree.node_count, tree.directory_count, tree.block_count = 0, 1, 1
    tree.reference_count = tree.receipts.count = tree.receipts.playouts = 0
    root = tree.nodes[_new_node(tree, 0, 0)]
    root.directory = _new_directory(tree)
    for block in range(tree.directories.shape[1]):
        tree.directories[root.directory, block] = _new_block(tree)
    _new_reference(tree)
    tree.used_bytes = tree.block_count * tree.block_bytes + tree.reference_bytes
    tree.solved = tree.finished = False


@kernel
def edge_block(tree: Tree, node: int, action: int) -> int:
    return tree.directories[tree.nodes[node].directory, block_of(action)]


@kernel
def find_child(tree: Tree, node: int, action: int, player: int, outcome: int) -> int:
    child = tree.children[edge_block(tree, node, action), lane_of(action)]
    while child != NONE:
        found = tree.nodes[child]
        if found.player == player and found.outcome in (outcome, OTHER_OUTCOMES):
            break
        child = found.sibling
    return child


@kernel
def mean_return(tree: Tree, node: int) -> float:
    """The mover's mean return over the moves tried at a node, or 0 before the first."""
    visits, total = repeat(np.int32(0)), repeat(0.0)
    for block in tree.directories[tree.nodes[node].directory]:
        visits += load(tree.direct.visits, block)
        total += load(tree.direct.totals, block)
    return lane_sum(total) / max(lane_sum(visits), 1)


@kernel
def ensure_edge(tree: Tree, node: int, action: int) -> int:
    """The action's edge block, made if need be, or NONE if the tree is full."""
    block = edge_block(tree, node, action)
    if block == NONE and _claim(tree, tree.block_bytes, len(tree.children) - tree.block_count):
        owner = tree.nodes[node]
        if owner.directory == NONE:
            rows, blocks = tree.directories.shape
            if not _claim(tree, 4 * blocks, rows - tree.directory_count):
                return NONE
            owner.directory = _new_directory(tree)
        block = tree.directories[owner.directory, block_of(action)] = _new_block(tree)
    return block


@kernel
def add_child(tree: Tree, node: int, action: int, player: int, outcome: int) -> int:
    """A new node for this outcome of the move, or NONE if the tree is full."""
    block = ensure_edge(tree, node, action)
    if block == NONE or not _claim(tree, tree.node_bytes, len(tree.nodes) - tree.node_count):
        return NONE
    last, outcomes = tree.children[block, lane_of(action)], 1
    while last != NONE and tree.nodes[last].sibling != NONE:
        last, outcomes = tree.nodes[last].sibling, outcomes + 1
    child = _new_node(tree, player, outcome if outcomes < MAX_OUTCOMES else OTHER_OUTCOMES)
    if last == NONE:
        tree.children[block, lane_of(action)] = child
    else:
        tree.nodes[last].sibling = child
    return child


@kernel
def keep_playout(tree: Tree, codes: np.ndarray, returns: np.ndarray) -> None:
    """Store a playout's random part, for the receipts that follow."""
    receipts = tree.receipts
    if _claim(tree, receipts.playout_bytes, len(receipts.codes) - receipts.playouts - 1):
        file_playout(receipts, codes, returns)


@kernel
def keep_receipt(tree: Tree, node: int, code: int) -> None:
    if _claim(tree, RECEIPT_BYTES, len(tree.receipts.entries) - tree.receipts.count - 1):
        tree.nodes[node].receipt = issue(tree.receipts, code, tree.nodes[node].receipt)


@kernel
def count_amaf(
    tree: Tree, reference: int, codes: np.ndarray, returns: np.ndarray, times: int
) -> None:
    count_playout(tree.shared, reference, codes, returns, times)
    seen = tree.amaf_codes[reference]
    for first in range(0, len(codes), LANES):
        store(seen, first, load(seen, first) | load(codes, first))


@kernel
def make_reference(tree: Tree, node: int) -> int:
    """Give a node its row, with AMAF counted from its receipts. NONE if the tree is full."""
    if not _claim(tree, tree.reference_bytes, len(tree.amaf_codes) - tree.reference_count):
        return NONE
    reference = tree.nodes[node].reference = _new_reference(tree)
    receipts, receipt = tree.receipts, tree.nodes[node].receipt
    while receipt != NONE:
        playout = recall(receipts, receipt)
        count_amaf(tree, reference, receipts.recalled, receipts.returns[playout], 1)
        receipt = receipts.entries[receipt].earlier
    return reference


@kernel
def _claim(tree: Tree, size: int, rows_left: int) -> bool:
    """Whether there is room for one more row. The first refusal, of any kind, fills the tree."""
    if tree.used_bytes <= tree.max_bytes:
        tree.used_bytes += size if rows_left > 0 else tree.max_bytes
    return tree.used_bytes <= tree.max_bytes


@kernel
def _new_node(tree: Tree, player: int, outcome: int) -> int:
    node = tree.nodes[tree.node_count]
    node.visits, node.player, node.outcome = 0, player, outcome
    node.directory = node.reference = node.receipt = node.sibling = NONE
    tree.node_count += 1
    return tree.node_count - 1


@kernel
def _new_reference(tree: Tree) -> int:
    clear(tree.shared, tree.reference_count)
    for first in range(0, tree.amaf_codes.shape[1], LANES):
        store(tree.amaf_codes, (tree.reference_count, first), 0)
    tree.reference_count += 1
    return tree.reference_count - 1


@kernel
def _new_directory(tree: Tree) -> int:
    for block in range(tree.directories.shape[1]):
        tree.directories[tree.directory_count, block] = NONE
    tree.directory_count += 1
    return tree.directory_count - 1


@kernel
def _new_block(tree: Tree) -> int:
    clear(tree.direct, tree.block_count)
    store(tree.children, tree.block_count, NONE)
    if len(tree.verdicts):
        store(tree.verdicts, tree.block_count, 0)
    tree.block_count += 1
    return tree.block_count - 1
