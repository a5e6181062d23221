"""The search loop: descend the tree, play out, back up.

A step that takes the game is machine code if the game is, and otherwise runs as Python. The others
see only the game's frame, and are always compiled.
"""

import numpy as np

from mcps_adapters.frame import code_column, forget_played
from mcps_adapters.game import Game
from mcps_agents.search.core.state import LEAVE_TREE, Search
from mcps_agents.search.storage.edges import ensure_edge
from mcps_agents.search.storage.memory import NONE
from mcps_agents.search.storage.statistics import count_return
from mcps_agents.search.storage.tree import (
    MAX_DEPTH,
    ROOT,
    Tree,
    add_child,
    find_child,
    keep_exact,
    plant,
)
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.vectors import lane_of
from mcps_envs.rules import GAME_OVER

MAX_RETURN = 1e18  # keeps selection, which is in single precision, from overflowing


@entry
def run(search: Search, game: Game, playouts: int) -> None:
    tree, path = search.tree, search.path
    for _ in range(playouts):
        game.restart()
        path.depth, path.has_returns = 0, False
        search.walk(game)
        if not path.has_returns:
            search.simulate(game)
        search.back_up()
        if tree.finished:
            return


@entry
def walk(search: Search, game: Game) -> None:
    path = search.path
    search.descend()
    while path.action != LEAVE_TREE:
        game.play(path.action)
        search.descend()


@entry
def descend(search: Search) -> None:
    frame, path, depth = search.frame, search.path, search.path.depth
    if arrive(search):
        search.select()
        path.actions[depth], path.codes[depth] = path.action, code_column(frame, path.action)
        path.parent, path.move, path.depth = path.nodes[depth], path.action, depth + 1


@kernel
def arrive(search: Search) -> bool:
    """Put the node of the frame's position at the end of the path, if the tree has one."""
    tree, frame, path, depth = search.tree, search.frame, search.path, search.path.depth
    if depth == 0:
        if frame.player == GAME_OVER:
            raise ValueError("The game is over, so there is no move to make.")
        node = path.reference = ROOT
        if tree.nodes[ROOT].player != frame.player:
            tree.nodes[ROOT].player = frame.player
    else:
        node = find_child(tree, path.parent, path.move, frame.player, frame.outcome)
        if node == NONE or depth == MAX_DEPTH:
            path.action = LEAVE_TREE
            path.leaf_player, path.leaf_outcome = frame.player, frame.outcome
            return False
        path.reference = tree.nodes[node].reference or path.reference
    path.nodes[depth] = node
    return True


@entry
def simulate(search: Search, game: Game) -> None:
    game.playout()


@entry
def expand(search: Search) -> None:
    """Give the leaf a node, unless another worker has done so since the descent."""
    tree, path = search.tree, search.path
    if path.leaf_player != GAME_OVER and path.depth < MAX_DEPTH:
        move = path.parent, path.move, path.leaf_player, path.leaf_outcome
        path.leaf = find_child(tree, *move) or add_child(tree, *move)


@entry
def back_up(search: Search) -> None:
    """Count the direct statistics. `amaf.py` and `permutation.py` wrap this to count theirs."""
    tree, path, returns = search.tree, search.path, search.frame.returns
    _note_range(tree, returns)
    path.leaf = NONE
    search.expand()
    path.nodes[path.depth] = path.leaf
    if path.leaf != NONE:
        tree.nodes[path.leaf].visits += 1
    for depth in range(path.depth - 1, -1, -1):
        node, action = tree.nodes[path.nodes[depth]], path.actions[depth]
        block = ensure_edge(tree, path.nodes[depth], action)
        if block != NONE:
            count_return(tree.direct, (block, lane_of(action)), returns[node.player])
        node.visits += 1
    tree.playouts += 1
    search.total_depth += path.depth


@entry
def start(search: Search) -> None:
    """The paper's search has nothing to do at these two steps."""


abandon = start


@entry
def reset(search: Search, with_tree: bool) -> None:
    """Forget the playout under way, if any, and the whole tree too if asked."""
    search.path.depth, search.path.has_returns = 0, False
    forget_played(search.frame)
    if with_tree:
        plant(search.tree)


@kernel
def _note_range(tree: Tree, returns: np.ndarray) -> None:
    for player in range(len(returns)):
        if not abs(returns[player]) <= MAX_RETURN:
            raise ValueError("A player's rewards must sum to a finite number within 1e18 of zero.")
        keep_exact(tree, returns[player])
        tree.lowest[player] = min(tree.lowest[player], returns[player])
        tree.highest[player] = max(tree.highest[player], returns[player])
