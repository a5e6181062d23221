"""Leaving out the moves that a game knows to lose, by `Knowledge.must_play`.

That can cost as much as many playouts. So a node asks only once it has had some visits, and keeps
the answer. If no move is left, the move that led there is a proven win.
"""

from typing import Annotated, Any

import numpy as np

from mcps_agents.search.core.loop import arrive
from mcps_agents.search.core.state import LEAVE_TREE, Hook
from mcps_agents.search.extensions.solver import proofs
from mcps_agents.search.storage.tree import ROOT, Tree
from mcps_envs.native.atomics import publish, subscribe
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, load, store, to_bits, to_mask, where
from mcps_envs.rules import GAME_OVER

_LENGTH = 1_000  # stands for the unknown number of moves in such a proof


class Regions(Struct):
    is_known: Annotated[np.ndarray, np.bool_, 1]  # [node]
    moves: Annotated[np.ndarray, np.uint16, 2]  # [node] -> the set of those that are left

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        tree.node_pool.add(self, "is_known", np.bool_)
        tree.node_pool.add(self, "moves", np.uint16, tree.directories.shape[1], zeroed=False)


class State(Hook):
    solver: proofs.State
    regions: Regions
    after: int


@entry
def start(state: State) -> None:
    state.regions.is_known[ROOT] = False  # it may be another position by now
    state.inner.start()


@entry
def descend(state: State) -> None:
    search, frame, path = state.search, state.search.frame, state.search.path
    if arrive(search):
        node: Any = np.int64(path.nodes[path.depth])
        if state.regions.is_known[node] or _is_due(state, node):
            if _is_left_a_move(state, node):
                for block, moves in enumerate(state.regions.moves[node]):
                    legal = load(frame.legal, block * LANES)
                    store(frame.legal, block * LANES, where(to_mask(moves), legal, 0))
            elif node != ROOT and frame.certain:
                frame.returns[frame.player] -= frame.max_return
                frame.returns[1 - frame.player] += frame.max_return
                state.solver.length, path.has_returns = _LENGTH, True
                path.action, path.leaf_player = LEAVE_TREE, GAME_OVER
                return
    state.inner.descend()


@kernel
def _is_due(state: State, node: int) -> bool:
    return node == ROOT or state.search.tree.nodes[node].visits >= state.after


@kernel
def _is_left_a_move(state: State, node: int) -> bool:
    frame, regions, left = state.search.frame, state.regions, 0
    if not regions.is_known[node]:
        frame.must_play()
        for block in range(regions.moves.shape[1]):  # threads that meet here write the same
            legal = to_bits(load(frame.legal, block * LANES) != 0)
            regions.moves[node, block] = legal & to_bits(load(frame.needed, block * LANES) != 0)
        publish()
        regions.is_known[node] = True
    subscribe()
    for moves in regions.moves[node]:
        left |= moves
    return left != 0
