"""Taking over the part of the last search's tree that the game has moved into.

That subtree is not copied: its top node's rows become the root's, and the rest of the old tree
stays behind as waste. So a tree is kept for a few moves only, and while it has room.

A window keeps more: any playout that holds the moves since played, in whatever order.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from mcps_adapters.frame import Frame
from mcps_adapters.root import Root
from mcps_agents.search.core import amaf
from mcps_agents.search.core.state import Search
from mcps_agents.search.extension import UNDISCOUNTED, Extension, Setup
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.reading import shared_at_root
from mcps_agents.search.storage import window
from mcps_agents.search.storage.memory import NONE
from mcps_agents.search.storage.tree import ROOT, Tree, at_root
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import compile_for, entry

MAX_AGE = 8  # searches in one tree
_MAX_LINE = 4  # moves from one search to the next


class Options(OptionSet):
    reuse: bool = option(False, checks.flag, needs=UNDISCOUNTED)


class Reuse(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return bool(options.reuse) and setup.has_one_observer

    def __init__(self, options: Options, setup: Setup) -> None:
        setup.searches = MAX_AGE
        self._age = 0  # the searches that have grown the tree

    def attach(self, worker: Worker) -> None:
        if worker.tree.rho:
            compile_for(_make_reference, worker.search, 0)
        if worker.tree.window.size:
            compile_for(_keep_playouts, worker.tree, 0, np.zeros(0, np.uint32))

    def load(
        self, planner: TreePlanner, inner: Callable[[Root, bool], None], root: Root, afresh: bool
    ) -> None:
        played, planner.played, line = planner.played, None, None  # until this search is complete
        is_same_env = root.env is not None and root.env is planner.root.env
        has_room = all(t.memory.used_bytes < t.memory.max_bytes / 2 for t in planner.trees)
        keeps_tree = has_room and self._age < MAX_AGE
        keeps_window = planner.tree.window.size and planner.game.compiled
        is_same_scale = planner.frame.discount == 1  # or the old returns would not fit the new
        if played is not None and is_same_env and is_same_scale and (keeps_tree or keeps_window):
            explored = functools.partial(_lines, planner.tree, played)
            line = planner.game.line_to(root, played, explored)
        self._age = self._age + 1 if line and keeps_tree else 1
        planner.follows_on, planner.inherited = len(line.actions) if line else 0, 0
        inner(root, not line)
        if not line:
            return
        with planner.searching():
            pass  # which leaves the new root in the frame
        held = [tree.window.added for tree in planner.trees]
        for worker in (worker for worker in planner.workers if worker.number == 0):
            if not (keeps_tree and _reroot(worker.search, planner.frame, line.actions)):
                worker.reset(True)
        if planner.tree.window.size:
            planner.inherited = shared_at_root(planner.trees)
        for tree, playouts in zip(planner.trees, held, strict=True):
            if keeps_window and line.codes is not None:
                _keep_playouts(tree, playouts, line.codes)


def _lines(
    tree: Tree, played: int, most: int, least: int
) -> Iterator[tuple[tuple[int, ...], int, int]]:
    """Up to `most` lines that begin with the move last played, short and likely ones first.

    Each ends at a node, which has at least `least` visits unless it is the first.
    """
    nodes, visits, siblings = tree.nodes, tree.nodes["visits"], tree.nodes["sibling"]
    level: list[tuple[tuple[int, ...], int]] = [
        ((played,), tree.by_action(tree.children, ROOT)[played])
    ]
    for _ in range(_MAX_LINE):
        level = [(line, node) for line, node in level if node != NONE and siblings[node] == NONE]
        yield from ((line, nodes["player"][n], nodes["outcome"][n]) for line, n in level[:most])
        most, following = most - len(level), []
        if most <= 0:
            return
        for line, node in level:
            children = tree.by_action(tree.children, node)
            actions = np.flatnonzero((children != NONE) & (visits[children] >= least))
            following += [((*line, action), int(children[action])) for action in actions.tolist()]
        level = sorted(following, key=lambda found: -visits[found[1]])


def _reroot(search: Search, frame: Frame, actions: tuple[int, ...]) -> bool:
    """Make the node after those moves the root, if it is there. The frame shows its position."""
    tree, node = search.tree, ROOT
    for action in actions:
        node = int(tree.by_action(tree.children, node)[action])
        if node == NONE:
            return False
    if tree.rho:
        row = tree.nodes["reference"][node] or _make_reference(search, node)
        if row == NONE:
            return False
        for table in tree.reference_pool.tables():
            table[ROOT] = table[row]

    # The env's rules may forbid a move that the search's allowed, as with Go's superko.
    size = frame.num_actions
    for table in tree.edge_tables():
        at_root(table, frame)[:] = tree.by_action(table, node)[:size]
        at_root(table, frame)[frame.legal[:size] == 0] = 0
    tree.nodes["visits"][ROOT] = at_root(tree.direct.visits, frame).sum()
    tree.finished, tree.window.added = False, 0
    return True


@entry
def _keep_playouts(tree: Tree, held: int, codes: np.ndarray) -> None:
    window.keep(tree.window, held, codes, tree.shared, ROOT)


@entry
def _make_reference(search: Search, node: int) -> int:
    return amaf.make_reference(search.tree, node, search.logged_codes)
