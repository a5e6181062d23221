"""The search loop: descend the tree, play out, back up.

The loop calls its steps through the search, where `walkers.py` binds them: those of this file for
the paper's algorithm, or those of `options.py`, which wrap them.
"""

import math
from typing import Any

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search import window
from mcps_agents.search.algorithm import MAX_RETURN, MCPS
from mcps_agents.search.receipts import NO_CODE, add_code
from mcps_agents.search.selection import select
from mcps_agents.search.state import LEAVE_TREE, MAX_DEPTH, PROBE, Search
from mcps_agents.search.tree import (
    NONE,
    ROOT,
    add_child,
    count_amaf,
    edge_block,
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


@entry
def run(search: Search, game: Any, playouts: int) -> None:
    """A compiled game runs this as machine code. For any other, Python runs `run.py_func`."""
    frame, path, tree = game.frame, search.path, search.tree
    for _ in range(playouts):
        search.walk(game)
        if not path.known:
            game.playout()
        search.back_up(frame)
        if tree.finished:
            return


@entry
def walk(search: Search, game: Any) -> None:
    """Take the game from the root to where it leaves the tree."""
    frame, path, rated = game.frame, search.path, game.frame.rated
    game.restart()
    while True:
        if rated:
            game.rate()
        search.descend(frame)
        action = path.action
        if action >= 0:
            game.play(action)
        elif action == PROBE:
            search.probe(game)
        if action == LEAVE_TREE or path.known:
            return


@entry
def begin(search: Search, frame: Frame, afresh: bool) -> None:
    """Forget the last playout, finished or not, and the tree too if `afresh`. It costs little."""
    search.total_depth = search.path.depth = 0
    search.path.known = False
    _take_played(search, frame)
    if afresh:
        plant(search.tree)
        search.window.added = 0
        for player in range(frame.num_players):
            search.lowest[player], search.highest[player] = math.inf, -math.inf


@entry
def descend(search: Search, frame: Frame) -> None:
    """Set `path.action` to the move to make in the frame's position, or to LEAVE_TREE."""
    if arrive(search, frame):
        take(search, frame, select(search, frame))


@kernel
def arrive(search: Search, frame: Frame) -> bool:
    """Put the node of the frame's position at the end of the path, if the tree has one."""
    tree, path, depth = search.tree, search.path, search.path.depth
    if depth == 0:
        if frame.player == GAME_OVER:
            raise ValueError("The game is over, so there is no move to make.")
        node = path.reference = ROOT
    else:
        parent, action = path.nodes[depth - 1], path.actions[depth - 1]
        node = find_child(tree, parent, action, frame.player, frame.outcome)
        if node == NONE or depth == MAX_DEPTH:
            path.action = LEAVE_TREE
            path.leaf_player, path.leaf_outcome = frame.player, frame.outcome
            return False
        path.reference = tree.nodes[node].reference or path.reference
    path.nodes[depth] = node
    return True


@kernel
def take(search: Search, frame: Frame, action: int) -> None:
    path, depth = search.path, search.path.depth
    code = frame.codes[action] if frame.coded else action
    path.action = path.actions[depth] = action
    path.codes[depth] = frame.player * search.codes_per_player + code
    path.depth += 1
    if depth == 0 and search.tree.nodes[ROOT].player != frame.player:
        search.tree.nodes[ROOT].player = frame.player


@entry
def back_up(search: Search, frame: Frame) -> None:
    """Add a node for the playout just finished, and count it everywhere on its path."""
    tree, path, returns, later = search.tree, search.path, frame.returns, search.path.later_codes
    _note_range(search, returns)
    _take_played(search, frame)
    if search.rho:
        keep_playout(tree, later, returns)
    moves = path.depth
    path.nodes[moves] = path.leaf = _leaf(search)
    deepest = moves - 1 if path.leaf == NONE else moves
    for depth in range(deepest, -1, -1):
        code = NO_CODE
        if depth < moves:
            code = path.codes[depth]
            _count_move(search, path.nodes[depth], path.actions[depth], returns)
            add_code(later, code)
        _count_visit(search, path.nodes[depth], code, returns)

    if search.rule == MCPS:
        window.add(search.window, later, returns, tree.shared, ROOT)
    for depth in range(1, deepest + 1):
        if tree.nodes[path.nodes[depth]].visits == search.rho:
            reference = make_reference(tree, path.nodes[depth])
            if reference != NONE and search.rule == MCPS:
                window.freeze(search.window, path.codes[:depth], tree.shared, reference)

    search.total_depth += moves
    path.depth = 0


@kernel
def _leaf(search: Search) -> int:
    """The node where the path left the tree, or NONE. Another walker may have added it since."""
    tree, path, depth = search.tree, search.path, search.path.depth
    if path.leaf_player == GAME_OVER or depth == MAX_DEPTH:
        return NONE
    parent, action = path.nodes[depth - 1], path.actions[depth - 1]
    earlier = tree.direct.visits[edge_block(tree, parent, action), lane_of(action)]
    if earlier + 1 < search.expand_after:
        return NONE
    found = find_child(tree, parent, action, path.leaf_player, path.leaf_outcome)
    if found != NONE:
        return found
    return add_child(tree, parent, action, path.leaf_player, path.leaf_outcome)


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
