"""The search tree: named arrays, from which rows are handed out as late as possible.

Most nodes are visited once and few moves of a node are ever tried. So a node gets edges in blocks
of `LANES` actions, when it first tries one of them, and tables of shared statistics only when it
becomes a reference. Until then it keeps a receipt for each playout, to fill the tables from.

Index 0 of each array is the root's, or else stands for "none". Edge block 0 stays all zero, and
answers for every block that a node has not got.
"""

from typing import Annotated

import numpy as np

from mcps_agents.search.tally import BYTES_PER_CELL, Tally, clear, count_playout, new_tally
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, aligned, padded, store

ROOT = NONE = 0
MAX_OUTCOMES = 64  # of one move; any more share a node
OTHER_OUTCOMES = 0xFFFFFFFF

NODE = np.dtype(
    [
        ("visits", np.int32),
        ("directory", np.uint32),  # its row of `Tree.directories`
        ("reference", np.uint32),  # its row of `Tree.amaf` and `Tree.permutation`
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
    amaf: Tally  # [reference, code]
    permutation: Tally  # [reference, code]
    receipt_codes: Annotated[np.ndarray, np.uint16, 2]  # [receipt] -> a set of codes
    receipt_returns: Annotated[np.ndarray, np.float64, 2]  # [receipt, player]
    earlier_receipt: Annotated[np.ndarray, np.uint32, 1]  # [receipt] -> receipt

    node_count: int
    directory_count: int
    block_count: int
    reference_count: int
    receipt_count: int
    spare_receipt: int  # the first of those that can be used again

    max_bytes: int
    used_bytes: int  # once above `max_bytes`, nothing more is handed out
    reference_bytes: int
    receipt_bytes: int


NODE_BYTES = NODE.itemsize
BLOCK_BYTES = LANES * (BYTES_PER_CELL + 4)


def new_tree(
    players: int, actions: int, tables: tuple[int, int], rho: int, playouts: int, max_bytes: int
) -> Tree:
    """Reserve what `playouts` can need, within `max_bytes`. Only pages in use take memory.

    `tables` gives the columns of the AMAF and the permutation tables, 0 for one that is not kept.
    """
    blocks, code_blocks = padded(actions) // LANES, tables[0] // LANES
    reference_bytes = sum(tables) * BYTES_PER_CELL
    receipt_bytes = 2 * code_blocks + 8 * players + 4

    def rows(size: int, most: int = playouts) -> int:
        return 2 + min(most, max_bytes // max(size, 1), 2**31)

    edge_blocks, references = rows(BLOCK_BYTES) + blocks, rows(reference_bytes)
    receipts = rows(receipt_bytes, playouts * rho if code_blocks else 0)
    return Tree(
        nodes=aligned((rows(NODE_BYTES),), NODE),
        directories=aligned((rows(4 * blocks), blocks), np.uint32),
        direct=new_tally(edge_blocks, LANES),
        children=aligned((edge_blocks, LANES), np.uint32),
        amaf=new_tally(references, tables[0]),
        permutation=new_tally(references, tables[1]),
        receipt_codes=aligned((receipts, code_blocks), np.uint16),
        receipt_returns=aligned((receipts, players), np.float64),
        earlier_receipt=aligned((receipts,), np.uint32),
        max_bytes=max_bytes,
        reference_bytes=reference_bytes,
        receipt_bytes=receipt_bytes,
    )


@kernel
def plant(tree: Tree) -> None:
    """Start again from a bare root. It has all its edges, so a full tree still decides."""
    tree.node_count, tree.directory_count, tree.block_count = 0, 1, 1
    tree.reference_count, tree.receipt_count, tree.spare_receipt = 1, 1, NONE
    root = tree.nodes[_new_node(tree, 0, 0)]
    root.directory = _new_directory(tree)
    for block in range(tree.directories.shape[1]):
        tree.directories[root.directory, block] = _new_block(tree)
    clear(tree.amaf, ROOT)
    clear(tree.permutation, ROOT)
    tree.used_bytes = tree.block_count * BLOCK_BYTES + tree.reference_bytes


@kernel
def edge_block(tree: Tree, node: int, action: int) -> int:
    return tree.directories[tree.nodes[node].directory, np.uint32(action // LANES)]


@kernel
def find_child(tree: Tree, node: int, action: int, player: int, outcome: int) -> int:
    child = tree.children[edge_block(tree, node, action), action % LANES]
    while child != NONE:
        found = tree.nodes[child]
        if found.player == player and found.outcome in (outcome, OTHER_OUTCOMES):
            break
        child = found.sibling
    return child


@kernel
def ensure_edge(tree: Tree, node: int, action: int) -> int:
    """The action's edge block, made if need be, or NONE if the tree is full."""
    block = edge_block(tree, node, action)
    if block == NONE and _claim(tree, BLOCK_BYTES):
        owner = tree.nodes[node]
        if owner.directory == NONE:
            if not _claim(tree, 4 * tree.directories.shape[1]):
                return NONE
            owner.directory = _new_directory(tree)
        block = tree.directories[owner.directory, action // LANES] = _new_block(tree)
    return block


@kernel
def add_child(tree: Tree, node: int, action: int, player: int, outcome: int) -> int:
    """A new node for this outcome of the move, or NONE if the tree is full."""
    block = ensure_edge(tree, node, action)
    if block == NONE or not _claim(tree, NODE_BYTES):
        return NONE
    last, outcomes = tree.children[block, action % LANES], 1
    while last != NONE and tree.nodes[last].sibling != NONE:
        last, outcomes = tree.nodes[last].sibling, outcomes + 1
    child = _new_node(tree, player, outcome if outcomes < MAX_OUTCOMES else OTHER_OUTCOMES)
    if last == NONE:
        tree.children[block, action % LANES] = child
    else:
        tree.nodes[last].sibling = child
    return child


@kernel
def keep_receipt(tree: Tree, node: int, codes: np.ndarray, returns: np.ndarray) -> None:
    receipt = tree.spare_receipt
    if not _claim(tree, tree.receipt_bytes if receipt == NONE else 0):
        return
    if receipt == NONE:
        receipt = tree.receipt_count
        tree.receipt_count += 1
    else:
        tree.spare_receipt = tree.earlier_receipt[receipt]
    for block in range(len(codes)):
        tree.receipt_codes[receipt, block] = codes[block]
    for player in range(len(returns)):
        tree.receipt_returns[receipt, player] = returns[player]
    tree.earlier_receipt[receipt] = tree.nodes[node].receipt
    tree.nodes[node].receipt = receipt


@kernel
def make_reference(tree: Tree, node: int) -> int:
    """Give a node its tables, with AMAF counted from its receipts. NONE if the tree is full."""
    if not _claim(tree, tree.reference_bytes):
        return NONE
    owner, reference = tree.nodes[node], tree.reference_count
    tree.reference_count += 1
    owner.reference = reference
    clear(tree.amaf, reference)
    while owner.receipt != NONE:
        receipt = owner.receipt
        codes, returns = tree.receipt_codes[receipt], tree.receipt_returns[receipt]
        count_playout(tree.amaf, reference, codes, returns, 1)
        owner.receipt = tree.earlier_receipt[receipt]
        tree.earlier_receipt[receipt], tree.spare_receipt = tree.spare_receipt, receipt
    return reference


@kernel
def _claim(tree: Tree, size: int) -> bool:
    if tree.used_bytes <= tree.max_bytes:
        tree.used_bytes += size
    return tree.used_bytes <= tree.max_bytes


@kernel
def _new_node(tree: Tree, player: int, outcome: int) -> int:
    node = tree.nodes[tree.node_count]
    node.visits, node.player, node.outcome = 0, player, outcome
    node.directory = node.reference = node.receipt = node.sibling = NONE
    tree.node_count += 1
    return tree.node_count - 1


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
    tree.block_count += 1
    return tree.block_count - 1
