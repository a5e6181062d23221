"""The search loop: descend the tree, play out, back up."""

import math
from typing import Any

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search import window
from mcps_agents.search.receipts import NO_CODE, add_code
from mcps_agents.search.selection import select
from mcps_agents.search.state import MAX_DEPTH, MCPS, Search
from mcps_agents.search.tree import (
    NONE,
    ROOT,
    add_child,
    count_amaf,
    ensure_edge,
    find_child,
    keep_playout,
    keep_receipt,
    make_reference,
    plant,
)
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.vectors import LANES, lane_of, load, store, to_bits
from mcps_envs.rules import GAME_OVER

LEAVE_TREE = -1
MAX_RETURN = 1e18  # keeps selection, which is in single precision, from overflowing


@entry
def run(search: Search, game: Any, playouts: int) -> None:
    """A compiled game runs this as machine code. For any other, Python runs `run.py_func`."""
    frame = game.frame
    for _ in range(playouts):
        game.restart()
        action = descend(search, frame)
        while action != LEAVE_TREE:
            game.play(action)
            action = descend(search, frame)
        game.playout()
        back_up(search, frame)


@entry
def begin(search: Search, frame: Frame) -> None:
    """Forget the last search, finished or not, without touching anything large."""
    plant(search.tree)
    search.window.added = search.total_depth = search.path.depth = 0
    _take_played(search, frame)
    for player in range(frame.num_players):
        frame.returns[player] = 0.0
        search.lowest[player], search.highest[player] = math.inf, -math.inf


@entry
def descend(search: Search, frame: Frame) -> int:
    """Find the node of the frame's position and select its move, or return LEAVE_TREE."""
    tree, path, depth = search.tree, search.path, search.path.depth
    if depth == 0:
        if frame.player == GAME_OVER:
            raise ValueError("The game is over, so there is no move to make.")
        node = path.reference = ROOT
    else:
        parent, action = path.nodes[depth - 1], path.actions[depth - 1]
        node = find_child(tree, parent, action, frame.player, frame.outcome)
        if node == NONE or depth == MAX_DEPTH:
            path.leaf_player, path.leaf_outcome = frame.player, frame.outcome
            return LEAVE_TREE
        path.reference = tree.nodes[node].reference or path.reference
    action = select(search, frame, node, path.reference)
    code = frame.codes[action] if frame.coded else action
    path.nodes[depth], path.actions[depth] = node, action
    path.codes[depth] = frame.player * search.codes_per_player + code
    path.depth += 1
    if depth == 0:
        tree.nodes[ROOT].player = frame.player
    return action


@entry
def back_up(search: Search, frame: Frame) -> None:
    """Add a node for the playout just finished, and count it everywhere on its path."""
    tree, path, returns, later = search.tree, search.path, frame.returns, search.path.later_codes
    _note_range(search, returns)
    _take_played(search, frame)
    if search.rho:
        keep_playout(tree, later, returns)
    moves = path.depth
    deepest = moves if _add_leaf(search) else moves - 1
    for depth in range(moves - 1, -1, -1):
        _count_move(search, path.nodes[depth], path.actions[depth], returns)
        add_code(later, path.codes[depth])
        _count_visit(search, path.nodes[depth], path.codes[depth], returns)

    if search.rule == MCPS:
        window.add(search.window, later, returns, tree.shared, ROOT)
    for depth in range(1, deepest + 1):
        if tree.nodes[path.nodes[depth]].visits == search.rho:
            reference = make_reference(tree, path.nodes[depth])
            if reference != NONE and search.rule == MCPS:
                window.freeze(search.window, path.codes[:depth], tree.shared, reference)

    search.total_depth += moves
    path.depth = 0
    for player in range(len(returns)):
        returns[player] = 0.0


@kernel
def _add_leaf(search: Search) -> bool:
    path, depth = search.path, search.path.depth
    if path.leaf_player == GAME_OVER or depth == MAX_DEPTH:
        return False
    parent, action = path.nodes[depth - 1], path.actions[depth - 1]
    leaf = add_child(search.tree, parent, action, path.leaf_player, path.leaf_outcome)
    if leaf != NONE:
        path.nodes[depth], search.tree.nodes[leaf].visits = leaf, 1
        if search.rho:
            keep_receipt(search.tree, leaf, NO_CODE)
    return leaf != NONE


@kernel
def _count_move(search: Search, node: int, action: int, returns: np.ndarray) -> None:
    tree = search.tree
    block = ensure_edge(tree, node, action)
    if block != NONE:
        tree.direct.visits[block, lane_of(action)] += 1
        tree.direct.totals[block, lane_of(action)] += returns[tree.nodes[node].player]


@kernel
def _count_visit(search: Search, node: int, code: int, returns: np.ndarray) -> None:
    tree, visited = search.tree, search.tree.nodes[node]
    visited.visits += 1
    if not search.rho:
        return
    if node != ROOT and visited.reference == NONE:
        keep_receipt(tree, node, code)
    else:
        # The root's path is empty: a playout counts for its Q^ too, until it leaves the window.
        times = 2 if node == ROOT and search.rule == MCPS else 1
        count_amaf(tree, visited.reference, search.path.later_codes, returns, times)


@kernel
def _take_played(search: Search, frame: Frame) -> None:
    """Move the playout's codes from the frame's flags into `later_codes`."""
    block, played, later = 0, frame.played, search.path.later_codes
    for player in range(frame.num_players):
        for first in range(0, search.codes_per_player, LANES):
            later[block] = to_bits(load(played, (player, first)) != 0)
            store(played, (player, first), 0)
            block += 1


@kernel
def _note_range(search: Search, returns: np.ndarray) -> None:
    for player in range(len(returns)):
        if not abs(returns[player]) <= MAX_RETURN:
            raise ValueError("A player's rewards must sum to a finite number within 1e18 of zero.")
        search.lowest[player] = min(search.lowest[player], returns[player])
        search.highest[player] = max(search.highest[player], returns[player])
