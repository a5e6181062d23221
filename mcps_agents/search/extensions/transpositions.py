"""Equal positions share their edges, as in Childs, Brodeur and Kocsis (2008), and so their proofs.

A new node whose position the tree already has becomes a copy of that node, with the same directory.
An edge sums returns since the root, so positions are equal only after as many moves and the same
rewards. Hence there are no cycles, and a limit on moves is as far from one as from the other.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np

from mcps_adapters.game import Game
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.extensions.solver import proofs
from mcps_agents.search.keys import position_key
from mcps_agents.search.options import Need, OptionSet, option
from mcps_agents.search.storage.memory import NONE, copy_row, new_row
from mcps_agents.search.storage.tree import ROOT, Tree
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.atomics import publish
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Method, Struct, bind
from mcps_envs.rules import GAME_OVER

BRANCHES = 4


def _flag_or_observation(name: str, value: object) -> str | bool:
    if isinstance(value, str):
        return checks.one_of(f"{name} other than true or false", value, ["observation"])
    return checks.flag(name, value)


_CAN_TELL_POSITIONS = Need(
    "a tree, and a game in turns with nothing hidden",
    lambda setup: (
        setup.rule.is_selective and not (setup.traits.secrets or setup.traits.simultaneous)
    ),
)


class Options(OptionSet):
    transpositions: bool | str = option(False, _flag_or_observation, needs=_CAN_TELL_POSITIONS)


class Index(Struct):
    """A digital search tree over the nodes, which needs no clearing and no rehashing."""

    keys: Annotated[np.ndarray, np.uint64, 1]  # [node]
    branches: Annotated[np.ndarray, np.uint32, 2]  # [node, the next digit of a key] -> node
    root_ply: int  # the moves by which a reused tree's root has moved on

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        tree.node_pool.add(self, "keys", np.uint64)
        tree.node_pool.add(self, "branches", np.uint32, BRANCHES)


class State(Hook):
    index: Index
    leaf_key: np.uint64  # of the game's position, or 0 if it has none
    note_key: Method


class Doubt(Hook):
    solver: proofs.State


@entry
def walk(state: State, game: Game) -> None:
    state.inner.walk(game)
    if not state.search.path.has_returns and game.frame.player != GAME_OVER:
        game.find_key()
        state.note_key()


@entry
def note_key(state: State) -> None:
    ply = state.index.root_ply + state.search.path.depth
    state.leaf_key = position_key(state.search.frame, ply)


@entry
def expand(state: State) -> None:
    tree, path = state.search.tree, state.search.path
    state.inner.expand()
    if path.leaf != NONE and tree.nodes[path.leaf].visits == 0 and state.leaf_key:
        equal = _find_or_add(state.index, path.leaf, state.leaf_key)
        if equal != path.leaf:
            _share(tree, equal, path.leaf)


@kernel
def _find_or_add(index: Index, new: int, key: np.uint64) -> int:
    node, digits = ROOT, key
    while index.keys[node] != key:
        digit, digits = digits % np.uint64(BRANCHES), digits // np.uint64(BRANCHES)
        if index.branches[node, digit] == NONE:
            index.branches[node, digit], index.keys[new] = new, key
        node = index.branches[node, digit]
    return node


@kernel
def _share(tree: Tree, old: int, new: int) -> None:
    """Give the new node all that the old one has, but its place among the outcomes of a move."""
    source, target = tree.nodes[old], tree.nodes[new]
    directory = source.directory or new_row(tree.directory_pool)
    if directory != NONE and target.directory == NONE:
        copy_row(tree.node_pool, old, new, 1)  # the extensions' tables
        publish()
        target.directory = source.directory = directory
        target.visits, target.last_visit = source.visits, source.last_visit
        target.reference = source.reference


@entry
def doubt_after_chance(doubt: Doubt, game: Game) -> None:
    """A proven position may also be reached by luck, which proves nothing of the moves before."""
    doubt.inner.walk(game)
    if doubt.solver.length != proofs.UNPROVEN and game.frame.player != GAME_OVER:
        game.mark(0)
        if not game.frame.certain:
            doubt.solver.length = proofs.UNPROVEN


class Transpositions(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return bool(options.transpositions and _CAN_TELL_POSITIONS.is_met(setup))

    def __init__(self, options: Options, setup: Setup) -> None:
        setup.game.keys = "observation" if options.transpositions == "observation" else "state"

    def attach(self, worker: Worker) -> None:
        state = State(index=worker.tree.tables(Index))
        state.note_key = bind(note_key, state)
        worker.wrap(state, walk=walk, expand=expand)
        for solver in worker.find(proofs.State):
            worker.wrap(Doubt(solver=solver), walk=doubt_after_chance)

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        for tree in planner.trees:
            tree.tables(Index).root_ply += planner.follows_on
        inner()
