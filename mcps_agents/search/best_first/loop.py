"""Best-first minimax (Korf and Chickering, 1996), which explores as UCT does.

It descends to a leaf, and asks the evaluator about the position after each of the leaf's likely
moves. Each such step is one simulation. The less likely moves are tried as a position gets more
visits, which is progressive widening (Coulom, 2007). A position's value, for all players, lies
between that of its mover's best move and the mean of its moves. There are no playouts.
"""

import math
from typing import Annotated

import numpy as np

from mcps_adapters.frame import Frame, check_returns
from mcps_adapters.game import Game
from mcps_agents.models.evaluator import Evaluator, estimated_return, evaluate_shown
from mcps_agents.search.best_first import graph as graphs
from mcps_agents.search.best_first.graph import IDLE, NONE, ROOT, UNPROVEN, Graph
from mcps_envs.checks import STUCK
from mcps_envs.native.compiler import copy_bytes, entry, kernel
from mcps_envs.native.random import below, hash_of, mix
from mcps_envs.native.structs import Method, Struct, array_at
from mcps_envs.native.vectors import flag_bits, lowest_bit
from mcps_envs.rules import GAME_OVER

_NARROWNESS = 0.3  # of the highest prior. A move below that waits until the node has more visits.
_MEANS_SHARE = 0.5  # in a node's value. The best of noisy values alone would be too high.


class Search(Struct):
    graph: Graph
    evaluator: Evaluator
    frame: Frame
    exploration: float  # in units of the return
    has_priors: bool  # if not, all of a leaf's moves are tried at once
    has_keys: bool  # whether the game tells equal positions cheaply
    has_idle_moves: bool  # as `Model` explains
    simulate: Method

    left: int  # the simulations that `simulate` may make
    is_finished: bool  # whether the root is proven, or the memory is full
    simulations: Annotated[np.ndarray, np.int64, 1]  # [action at the root]
    total_depth: int

    depth: int  # of the path's last node
    nodes: Annotated[np.ndarray, np.int32, 1]  # [depth]
    edges: Annotated[np.ndarray, np.int32, 1]  # [depth] -> the one taken from there
    is_expanding: bool  # whether that node has moves to try. The game has marked its position.
    needs_moves: bool  # whether that node has yet to list them
    needs_mark: bool  # whether the game is to mark that position now
    earned: float  # by its mover, on the way there
    reached: int  # the node that the last move led to
    needs_value: bool  # whether that is new, and not the end of the game


@entry
def simulate(search: Search, game: Game) -> None:
    while search.left > 0 and not search.is_finished:
        if search.is_expanding:
            game.rewind(0)
        else:
            game.restart()
            search.depth, search.needs_moves = 0, search.total_depth == 0
        goes_on = True
        while goes_on:
            if search.needs_moves and search.has_priors:
                search.evaluator.needs_priors = True
                search.evaluator.show(game, 0)
            action = select(search)
            if search.needs_mark:
                game.mark(0)
            game.play(action)
            game.publish()
            if search.has_keys:
                game.find_key()
            goes_on = arrive(search)
        if search.needs_value:
            search.evaluator.needs_priors = False
            search.evaluator.show(game, 0)
        back_up(search)


@entry
def select(search: Search) -> int:
    graph, index = search.graph, search.nodes[search.depth]
    node = graph.nodes[index]
    if search.needs_moves:
        _list_moves(search, index)
    search.needs_mark = not search.is_expanding and _should_widen(search, index)
    if search.needs_mark:
        search.is_expanding = True
        search.earned = search.frame.returns[node.player] if search.depth else 0.0
    edge = node.first_edge + node.tried if search.is_expanding else _most_urgent(search)
    search.edges[search.depth] = edge
    return graph.edges[edge].action


@kernel
def _list_moves(search: Search, index: int) -> None:
    """They come in a random order, which breaks ties."""
    graph, frame, evaluator = search.graph, search.frame, search.evaluator
    node, start = graph.nodes[index], graph.num_edges
    for first in range(0, frame.num_actions, 64):
        legal = flag_bits(frame.legal, first)
        while legal:
            action, legal = first + lowest_bit(legal), legal & (legal - np.uint64(1))
            other = graph.edges[start + below(frame.rng, graph.num_edges - start + 1)]
            graphs.add_edge(graph, other.action)
            other.action = action
    if graph.num_edges == start:
        raise ValueError(STUCK)
    node.first_edge, node.edges, search.needs_moves = start, graph.num_edges - start, False
    if search.has_priors:
        evaluate_shown(evaluator, frame)
        for edge in range(start, graph.num_edges):
            graph.edges[edge].prior = evaluator.priors[0, graph.edges[edge].action]
        _line_up(graph, index)


@kernel
def _line_up(graph: Graph, index: int) -> None:
    """Put the likeliest of a node's untried moves next."""
    node = graph.nodes[index]
    for edge in range(node.first_edge + node.tried + 1, node.first_edge + node.edges):
        upcoming, other = graph.edges[node.first_edge + node.tried], graph.edges[edge]
        if other.prior > upcoming.prior:
            upcoming.action, other.action = other.action, upcoming.action
            upcoming.prior, other.prior = other.prior, upcoming.prior


@kernel
def _should_widen(search: Search, index: int) -> bool:
    """Whether the next move is likely enough for so many visits, or no tried one is still open."""
    node, edges = search.graph.nodes[index], search.graph.edges
    if node.tried == node.edges:
        return False
    likeliest, upcoming = edges[node.first_edge], edges[node.first_edge + node.tried]
    if upcoming.prior * (node.visits + 1) >= _NARROWNESS * likeliest.prior or index == ROOT:
        return True
    is_open = False
    for edge in range(node.first_edge, node.first_edge + node.tried):
        is_open |= edges[edge].proof == UNPROVEN
    return not is_open


@kernel
def _most_urgent(search: Search) -> int:
    """The unproven move with the highest Q + c sqrt(ln N / n)."""
    graph = search.graph
    node, best, chosen = graph.nodes[search.nodes[search.depth]], -np.inf, NONE
    width = search.exploration * math.sqrt(math.log(np.float32(node.visits + 1)))
    for edge in range(node.first_edge, node.first_edge + node.tried):
        move = graph.edges[edge]
        urgency = graph.edge_values[edge, node.player] + width / math.sqrt(np.float32(move.visits))
        if move.proof == UNPROVEN and urgency > best:
            best, chosen = urgency, edge
    return chosen


@entry
def arrive(search: Search) -> bool:
    """Find or add the node of the game's position, and tell whether to descend from it."""
    graph, frame, key = search.graph, search.frame, _key(search)
    node = graphs.find_node(graph, key)
    is_new = node == NONE
    if is_new:
        node = graphs.add_node(graph, key, frame.player)
        graph.nodes[node].state = frame.key or np.uint64(frame.outcome)
    if is_new and frame.player == GAME_OVER:
        check_returns(frame)
        copy_bytes(graph.node_values[node], frame.returns)
        graph.nodes[node].proof = 0
    graphs.count_outcome(graph, search.edges[search.depth], node)
    search.reached, search.needs_value = node, is_new and frame.player != GAME_OVER
    if is_new or search.is_expanding or graph.nodes[node].proof != UNPROVEN:
        return False
    if graphs.is_full(graph):  # transpositions can add a link at each step
        return False
    search.depth += 1
    search.nodes[search.depth], search.needs_moves = node, graph.nodes[node].edges == 0
    return True


@kernel
def _key(search: Search) -> np.uint64:
    """It has the depth in it, so that the graph has no cycle, and the rewards on the way."""
    frame, depth = search.frame, search.depth
    key = hash_of(array_at(frame.returns.ctypes.data, (frame.num_players,), np.uint64))
    key = mix(key + np.uint64((depth << 16) + frame.player + 1))
    if frame.player == GAME_OVER:
        return key
    for first in range(0, frame.num_actions, 64):
        key = mix(key + flag_bits(frame.legal, first))
    if frame.key:
        return mix(key + frame.key)
    return mix(key + np.uint64((np.int64(search.edges[depth]) << 32) + frame.outcome))


@entry
def back_up(search: Search) -> None:
    """A node takes a new value only once all of its likely moves have one, or one of them wins."""
    graph, depth = search.graph, search.depth
    if search.needs_value:
        _evaluate(search)
    search.left, search.total_depth = search.left - 1, search.total_depth + depth + 1
    search.simulations[graph.edges[search.edges[0]].action] += 1
    _update_edge(search, depth, search.reached)
    if search.has_idle_moves and search.is_expanding and _is_idle(search):
        graph.edges[search.edges[depth]].proof = IDLE
    if search.is_expanding:
        index = search.nodes[depth]
        node = graph.nodes[index]
        node.tried += 1
        if _wins(search, search.edges[depth], node.player):
            node.edges = node.tried
        if search.has_priors:
            _line_up(graph, index)
        search.is_expanding = _should_widen(search, index)
    if not search.is_expanding:
        for level in range(depth, 0, -1):
            _update_node(search, search.nodes[level])
            _update_edge(search, level - 1, search.nodes[level])
        _update_node(search, ROOT)
    search.is_finished = graph.nodes[ROOT].proof != UNPROVEN or graphs.is_full(graph)


@kernel
def _evaluate(search: Search) -> None:
    frame, evaluator = search.frame, search.evaluator
    evaluate_shown(evaluator, frame)
    for player in range(frame.num_players):
        so_far = frame.returns[player], frame.weight, frame.max_return
        value = estimated_return(evaluator, 0, frame.player, player, so_far)
        search.graph.node_values[search.reached, player] = value


@kernel
def _is_idle(search: Search) -> bool:
    nodes = search.graph.nodes
    before, after = nodes[search.nodes[search.depth]], nodes[search.reached]
    is_same = before.state == after.state != 0 and before.player == after.player
    return is_same and search.frame.returns[before.player] == search.earned


@kernel
def _update_edge(search: Search, depth: int, child: int) -> None:
    """A proof passes up only along a line on which chance has had no say."""
    graph, edge = search.graph, search.edges[depth]
    graphs.average_outcomes(graph, edge)
    if graph.nodes[child].proof != UNPROVEN and search.frame.certain:
        graph.edges[edge].proof = graph.nodes[child].proof + 1


@kernel
def _update_node(search: Search, index: int) -> None:
    graph = search.graph
    node, values = graph.nodes[index], graph.edge_values
    best, unproven, longest = node.first_edge, node.edges - node.tried, 0
    for edge in range(node.first_edge, node.first_edge + node.tried):
        proof = graph.edges[edge].proof
        unproven, longest = unproven + (proof == UNPROVEN), max(longest, proof)
        if _wins(search, edge, node.player):
            best, unproven, longest = edge, 0, proof
            break
        is_better = values[edge, node.player] > values[best, node.player]
        if graph.edges[best].proof == IDLE or (is_better and proof != IDLE):
            best = edge
    copy_bytes(graph.node_values[index], values[best])
    node.visits += 1
    if unproven == 0:
        node.proof = longest
    elif graph.edges[best].proof == UNPROVEN:
        _mix_in_mean(graph, index, best)


@kernel
def _mix_in_mean(graph: Graph, index: int, best: int) -> None:
    """An unproven move counts once for each visit after its first, and the best once more."""
    node, values = graph.nodes[index], graph.edge_values
    for player in range(values.shape[1]):
        total, count = values[best, player], 1
        for edge in range(node.first_edge, node.first_edge + node.tried):
            if graph.edges[edge].proof == UNPROVEN:
                weight = graph.edges[edge].visits - 1
                total, count = total + weight * values[edge, player], count + weight
        graph.node_values[index, player] += _MEANS_SHARE * (total / count - values[best, player])


@kernel
def _wins(search: Search, edge: int, player: int) -> bool:
    is_proven = search.graph.edges[edge].proof >= 0
    return is_proven and search.graph.edge_values[edge, player] >= search.frame.max_return
