"""The search loop: descend the tree, play out, back up."""

import math
from typing import Any

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search import window
from mcps_agents.search.selection import select
from mcps_agents.search.state import MAX_DEPTH, MCPS, Search
from mcps_agents.search.tally import count_playout
from mcps_agents.search.tree import (
    NONE,
    ROOT,
    add_child,
    ensure_edge,
    find_child,
    keep_receipt,
    make_reference,
    plant,
)
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.vectors import LANES, load, store, to_bits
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
    tree, path, depth = search.tree, search.path, np.uint32(search.path.depth)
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
    moves, leaf = path.depth, NONE
    if path.leaf_player != GAME_OVER and moves < MAX_DEPTH:
        parent, action = path.nodes[moves - 1], path.actions[moves - 1]
        leaf = path.nodes[moves] = add_child(
            tree, parent, action, path.leaf_player, path.leaf_outcome
        )
    deepest = moves if leaf != NONE else moves - 1
    for depth in range(deepest, -1, -1):
        node = path.nodes[depth]
        if depth < moves:
            _count_move(search, node, path.actions[depth], returns)
            later[path.codes[depth] // LANES] |= 1 << path.codes[depth] % LANES
        _count_visit(search, node, later, returns)

    if search.rule == MCPS:
        window.add(search.window, later, returns, tree.permutation, ROOT)
    for depth in range(1, deepest + 1):
        if tree.nodes[path.nodes[depth]].visits == search.rho:
            reference = make_reference(tree, path.nodes[depth])
            if reference != NONE and search.rule == MCPS:
                window.freeze(search.window, path.codes[:depth], tree.permutation, reference)

    search.total_depth += moves
    path.depth = 0
    for player in range(len(returns)):
        returns[player] = 0.0


@kernel
def _count_move(search: Search, node: int, action: int, returns: np.ndarray) -> None:
    tree = search.tree
    block = ensure_edge(tree, node, action)
    if block != NONE:
        tree.direct.visits[block, action % LANES] += 1
        tree.direct.totals[block, action % LANES] += returns[tree.nodes[node].player]


@kernel
def _count_visit(search: Search, node: int, later_codes: np.ndarray, returns: np.ndarray) -> None:
    tree, visited = search.tree, search.tree.nodes[node]
    visited.visits += 1
    if not search.rho:
        return
    if node == ROOT or visited.reference != NONE:
        count_playout(tree.amaf, visited.reference, later_codes, returns, 1)
    else:
        keep_receipt(tree, node, later_codes, returns)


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
