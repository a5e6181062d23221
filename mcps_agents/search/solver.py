"""MCTS-Solver (Winands, Björnsson and Saito, 2008), for any number of players and any rewards.

A move is proven if it ends the game, or leads to a position in which every move is proven or one is
a proven win. A win is a return of `frame.max_return`, and a loss is its negative. Nothing is proven
that chance or the horizon had a part in.
"""

from typing import Any

import numpy as np

from mcps_adapters.frame import Frame, check_returns
from mcps_agents.search import minimax
from mcps_agents.search.minimax import NO_MOVE
from mcps_agents.search.state import LEAVE_TREE, UNPROVEN, Search
from mcps_agents.search.tree import NONE, ROOT, Tree, edge_block, ensure_edge
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.vectors import LANES, lane_of, load, lowest_bit, popcount, to_bits
from mcps_envs.rules import GAME_OVER

PROBE_MOVES = 20_000  # that minimax may make for one node, so that it cannot hold up the search
_OPEN_TURN = 4  # one playout in so many takes unproven moves alone, or a draw would stall the proof


@kernel
def prune(search: Search, frame: Frame, node: int) -> None:
    """Take proven moves out of the frame's legal ones, where that leaves any."""
    tree, width, settled, lost = search.tree, 0, 0, 0
    blocks = tree.directories[tree.nodes[node].directory]
    for block in range(len(blocks)):
        legal = to_bits(load(frame.legal, block * LANES) != 0)
        verdicts = load(tree.verdicts, blocks[block])
        width += popcount(legal)
        settled += popcount(legal & to_bits(verdicts != 0))
        lost += popcount(legal & to_bits(verdicts < 0))
    search.path.widths[search.path.depth] = width
    only_open = settled < width and tree.nodes[ROOT].visits % _OPEN_TURN == 0
    if node == ROOT and tree.solved:  # before the first playout, which must take the best move
        best = best_proven(tree, ROOT)
        for action in range(frame.num_actions):
            frame.legal[action] &= action == best
    elif settled if only_open else 0 < lost < width:
        for block in range(len(blocks)):
            verdicts = load(tree.verdicts, blocks[block])
            dropped = np.int64(to_bits(verdicts != 0 if only_open else verdicts < 0))
            while dropped and width > 1:  # another thread may have proven more meanwhile
                action = block * LANES + lowest_bit(dropped)
                width -= frame.legal[action]
                frame.legal[action], dropped = 0, dropped & (dropped - 1)


@kernel
def recall(search: Search, frame: Frame, node: int, action: int) -> None:
    """If the move just selected is proven, leave the tree with its returns."""
    tree, path = search.tree, search.path
    block, lane = edge_block(tree, node, action), lane_of(action)
    if tree.verdicts[block, lane]:
        for player in range(frame.num_players):
            frame.returns[player] = tree.proofs[block, lane, player]
        path.action, path.leaf_player, path.known = LEAVE_TREE, GAME_OVER, True


@kernel
def note_ending(search: Search, frame: Frame) -> None:
    if frame.player == GAME_OVER and frame.certain:
        search.path.proof_length, search.path.known = 0, True


@kernel
def back_up(search: Search, frame: Frame) -> None:
    """Prove the path's last move, if its leaf is newly proven, and all that follows from that."""
    tree, path, returns = search.tree, search.path, frame.returns
    check_returns(frame)
    length = path.proof_length
    if length == UNPROVEN:
        return
    for depth in range(path.depth - 1, -1, -1):
        node, action = path.nodes[depth], path.actions[depth]
        if ensure_edge(tree, node, action) == NONE:
            return
        _settle(tree, frame, node, action, length + 1, returns)
        best = _conclusion(tree, frame, node, path.widths[depth])
        if best == NO_MOVE:
            return
        block, lane = edge_block(tree, node, best), lane_of(best)
        length, returns = abs(tree.verdicts[block, lane]), tree.proofs[block, lane]
    tree.finished = tree.solved = True


@kernel
def _settle(
    tree: Tree, frame: Frame, node: int, action: int, length: int, returns: np.ndarray
) -> None:
    block, lane = edge_block(tree, node, action), lane_of(action)
    for player in range(len(returns)):
        tree.proofs[block, lane, player] = returns[player]
    is_lost = returns[tree.nodes[node].player] <= -frame.max_return
    tree.verdicts[block, lane] = -length if is_lost else length


@kernel
def _conclusion(tree: Tree, frame: Frame, node: int, width: int) -> int:
    """The move that proves a node with `width` legal moves, or NO_MOVE."""
    best, settled = best_proven(tree, node), 0
    for block in tree.directories[tree.nodes[node].directory]:
        settled += popcount(to_bits(load(tree.verdicts, block) != 0))
    if best == NO_MOVE or settled == width or proven_value(tree, node, best) >= frame.max_return:
        return best
    return NO_MOVE


@kernel
def proven_value(tree: Tree, node: int, action: int) -> float:
    return tree.proofs[edge_block(tree, node, action), lane_of(action), tree.nodes[node].player]


@kernel
def best_proven(tree: Tree, node: int) -> int:
    """The proven move of highest value: the quickest if that is a gain, and else the slowest."""
    chosen = NO_MOVE
    best: Any = (-np.inf, 0, 0)
    blocks = tree.directories[tree.nodes[node].directory]
    for index in range(len(blocks)):
        block = blocks[index]
        settled = np.int64(to_bits(load(tree.verdicts, block) != 0))
        while settled:
            lane, settled = lowest_bit(settled), settled & (settled - 1)
            value = tree.proofs[block, lane, tree.nodes[node].player]
            length = np.int64(abs(tree.verdicts[block, lane]))
            visits = np.int64(tree.direct.visits[block, lane])
            merit = (value, -length if value > 0 else length, visits)
            if merit > best:
                chosen, best = index * LANES + lane, merit
    return chosen


@entry
def prove_at_root(search: Search, frame: Frame, action: int, length: int) -> None:
    """Record that `action` leads to the frame's returns. With NO_MOVE, only take stock."""
    tree = search.tree
    if action != NO_MOVE:
        check_returns(frame)
        _settle(tree, frame, ROOT, action, length, frame.returns)
    tree.finished = tree.solved = _conclusion(tree, frame, ROOT, search.path.widths[0]) != NO_MOVE


@kernel
def is_due_for_minimax(search: Search, node: int) -> bool:
    due = search.minimax_depth > 0 and search.tree.nodes[node].visits == search.minimax_after
    return due and node != search.path.probed and node != ROOT


@entry
def probe(search: Search, game: Any) -> None:
    """Look for a forced win or loss at the end of the path (Baier and Winands, 2015)."""
    frame, path, look = game.frame, search.path, search.minimax
    path.probed, mover = path.nodes[path.depth], frame.player
    game.mark(0)
    if not frame.certain:
        return
    minimax.stand(look, frame, PROBE_MOVES)
    for depth in range(1, search.minimax_depth + 1):
        minimax.start(look, depth)
        look.advance(game)
        if look.ply < 0 and look.value != 0:
            frame.returns[mover] = frame.max_return if look.value > 0 else -frame.max_return
            frame.returns[1 - mover] = -frame.returns[mover]
            path.proof_length, path.leaf_player, path.known = depth, GAME_OVER, True
            return
    game.restart()
    for depth in range(path.depth):
        game.play(int(path.actions[depth]))
