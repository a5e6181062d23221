"""Proving moves in the tree.

A move is proven if it ends the game, or leads to a position in which every move is proven or one is
a proven win. A win is a return of `frame.max_return`, and a loss is its negative. Nothing is proven
that chance or the horizon had a part in.
"""

from typing import Annotated, Any

import numpy as np

from mcps_adapters.frame import check_returns
from mcps_agents.search.core.state import LEAVE_TREE, Hook
from mcps_agents.search.storage.edges import block_in, edge_of, ensure_edge, load_edges
from mcps_agents.search.storage.memory import NONE
from mcps_agents.search.storage.statistics import total_at
from mcps_agents.search.storage.tree import NO_MOVE, ROOT, Tree
from mcps_envs.native.atomics import publish, subscribe
from mcps_envs.native.compiler import entry, fixed_entry, kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, load, lowest_bit, popcount, to_bits
from mcps_envs.rules import GAME_OVER

UNPROVEN = -1
_OPEN_TURN = 4  # one playout in so many takes unproven moves alone, or a draw would stall the proof


class Proofs(Struct):
    """Tables over a tree's edges."""

    lengths: Annotated[np.ndarray, np.int32, 2]  # to the end: 0 if unproven, negative for a loss
    returns: Annotated[np.ndarray, np.float64, 3]  # [edge block, lane, player]
    solved: bool  # whether the root is proven

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        tree.edge_pool.add(self, "lengths", np.int32, LANES)
        tree.edge_pool.add(self, "returns", np.float64, LANES, tree.num_players, zeroed=False)


class State(Hook):
    proofs: Proofs
    choices: Annotated[np.ndarray, np.uint16, 2]  # [depth] -> the set of moves to be proven
    is_concluded: bool  # whether the last node under selection was proven
    length: int  # the moves from this playout's leaf to the end, if that is newly proven


@entry
def descend(state: State) -> None:
    """The walk ends with its returns at the end of the game, and at a proven move."""
    frame, path, depth = state.search.frame, state.search.path, state.search.path.depth
    state.length = UNPROVEN
    state.inner.descend()
    if path.action == LEAVE_TREE:
        if frame.player == GAME_OVER and frame.certain:
            state.length, path.has_returns = 0, True
        return
    block, lane = edge_of(state.search.tree, path.nodes[depth], path.action)
    if state.proofs.lengths[block, lane]:
        subscribe()
        for player in range(frame.num_players):
            frame.returns[player] = state.proofs.returns[block, lane, player]
        path.action, path.leaf_player, path.has_returns = LEAVE_TREE, GAME_OVER, True
        if state.is_concluded and depth > 0:  # by another way to the same position
            state.length = abs(state.proofs.lengths[block, lane]) - 1


@entry
def select(state: State) -> None:
    """Take proven moves out of the frame's legal ones first, where that leaves any."""
    search, proofs = state.search, state.proofs
    tree, frame, path = search.tree, search.frame, search.path
    node, width, proven, lost = path.nodes[path.depth], 0, 0, 0
    slots = tree.directories[tree.nodes[node].directory]
    for block in range(len(slots)):
        legal = to_bits(load(frame.legal, block * LANES) != 0)
        lengths = load_edges(proofs.lengths, slots[block])
        state.choices[path.depth, block] = legal
        width += popcount(legal)
        proven += popcount(legal & to_bits(lengths != 0))
        lost += popcount(legal & to_bits(lengths < 0))
    best = _conclusion(state, node, path.depth) if proven > lost or proven == width else NO_MOVE
    state.is_concluded = best != NO_MOVE
    only_open = proven < width and tree.nodes[ROOT].visits % _OPEN_TURN == 0
    if state.is_concluded:
        for action in range(frame.num_actions):
            frame.legal[action] = action == best
    elif proven if only_open else 0 < lost < width:
        for block in range(len(slots)):
            lengths = load_edges(proofs.lengths, slots[block])
            dropped = np.int64(to_bits(lengths != 0 if only_open else lengths < 0))
            while dropped and width > 1:  # another thread may have proven more meanwhile
                action = block * LANES + lowest_bit(dropped)
                width -= frame.legal[action]
                frame.legal[action], dropped = 0, dropped & (dropped - 1)
    state.inner.select()


@entry
def back_up(state: State) -> None:
    check_returns(state.search.frame)
    if state.length != UNPROVEN:
        _prove_path(state)
    state.inner.back_up()


@kernel
def _prove_path(state: State) -> None:
    """Prove the path's last move, and all that follows from that."""
    tree, path, proofs = state.search.tree, state.search.path, state.proofs
    length, returns = state.length, state.search.frame.returns
    for depth in range(path.depth - 1, -1, -1):
        node, action = path.nodes[depth], path.actions[depth]
        if ensure_edge(tree, node, action) == NONE:
            return
        _prove(state, node, action, length + 1, returns)
        best = _conclusion(state, node, depth)
        if best == NO_MOVE:
            return
        block, lane = edge_of(tree, node, best)
        length, returns = abs(proofs.lengths[block, lane]), proofs.returns[block, lane]
    tree.finished = proofs.solved = True


@entry
def prove_at_root(state: State, action: int, length: int) -> None:
    """Record that `action` leads to the frame's returns. With NO_MOVE, only take stock."""
    if action != NO_MOVE:
        check_returns(state.search.frame)
        _prove(state, ROOT, action, length, state.search.frame.returns)
    is_solved = _conclusion(state, ROOT, 0) != NO_MOVE
    state.search.tree.finished = state.proofs.solved = is_solved


@kernel
def _prove(state: State, node: int, action: int, length: int, returns: np.ndarray) -> None:
    tree = state.search.tree
    block, lane = edge_of(tree, node, action)
    for player in range(len(returns)):
        state.proofs.returns[block, lane, player] = returns[player]
    is_lost = returns[tree.nodes[node].player] <= -state.search.frame.max_return
    publish()
    state.proofs.lengths[block, lane] = -length if is_lost else length


@kernel
def _conclusion(state: State, node: int, depth: int) -> int:
    """The move that proves the node at this depth of the path, or NO_MOVE."""
    tree, proofs, win = state.search.tree, state.proofs, state.search.frame.max_return
    best, unproven = _best_proven(proofs, tree, node), 0
    for block, slot in enumerate(tree.directories[tree.nodes[node].directory]):
        unproven |= state.choices[depth, block] & to_bits(load_edges(proofs.lengths, slot) == 0)
    if best == NO_MOVE or not unproven or _value(proofs, tree, node, best) >= win:
        return best
    return NO_MOVE


@kernel
def _value(proofs: Proofs, tree: Tree, node: int, action: int) -> float:
    return proofs.returns[edge_of(tree, node, action)][tree.nodes[node].player]


@kernel
def _best_proven(proofs: Proofs, tree: Tree, node: int) -> int:
    """The proven move of highest value: the quickest if that is a gain, and else the slowest."""
    chosen = NO_MOVE
    best: Any = (-np.inf, 0, 0)
    for index, slot in enumerate(tree.directories[tree.nodes[node].directory]):
        block, proven = block_in(slot), np.int64(to_bits(load_edges(proofs.lengths, slot) != 0))
        while proven:
            lane, proven = lowest_bit(proven), proven & (proven - 1)
            value = proofs.returns[block, lane, tree.nodes[node].player]
            length = np.int64(abs(proofs.lengths[block, lane]))
            visits = np.int64(tree.direct.visits[block, lane])
            rank = (value, -length if value > 0 else length, visits)
            if rank > best:
                chosen, best = index * LANES + lane, rank
    return chosen


@fixed_entry
def prefer_proven(proofs: Proofs, tree: Tree, node: int, chosen: int, by_visits: bool) -> int:
    """`chosen`, which is the best of the unproven moves, unless a proven one is better."""
    proven = _best_proven(proofs, tree, node)
    if NO_MOVE in (chosen, proven):
        return max(chosen, proven)
    if proofs.solved and node == ROOT:
        return proven
    edge, proven_edge = edge_of(tree, node, chosen), edge_of(tree, node, proven)
    mover, value = tree.nodes[node].player, _value(proofs, tree, node, proven)
    # Where every playout has lost as much, it is still better to lose later than for certain.
    is_worst = value <= tree.lowest[mover] and (value < tree.highest[mover] or value < 0)
    if is_worst or proofs.lengths[proven_edge] < 0:
        return chosen
    visits = tree.direct.visits[edge]
    is_better = value >= total_at(tree.direct, edge) / visits
    return (
        proven if is_better or (by_visits and tree.direct.visits[proven_edge] > visits) else chosen
    )
