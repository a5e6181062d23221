"""The positions that a best-first search has met, each of them once.

A move is an edge. It has a link to each position that it has led to, so to several if chance
has a say. Values are each player's return since the root. The first row of each table is unused.
"""

from typing import Annotated

import numpy as np

from mcps_adapters.frame import Frame
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import aligned

NONE, ROOT = 0, 1
UNPROVEN = -1  # in place of the number of moves that a proven line has left
IDLE = -2  # in the same place, for a move that changes nothing
_FIRST_BUCKETS = 2**10

NODE = np.dtype(
    [
        ("key", np.uint64),
        ("state", np.uint64),  # what the game itself tells positions by, or 0
        ("next", np.int32),  # in its bucket
        ("player", np.int32),
        ("first_edge", np.int32),
        ("edges", np.int32),  # 0 until it is expanded
        ("tried", np.int32),  # the first so many of those, the likeliest first
        ("visits", np.int32),
        ("proof", np.int32),
    ],
    align=True,
)
EDGE = np.dtype(
    [*((name, np.int32) for name in ("action", "visits", "first_link", "proof")), ("prior", "f4")]
)
LINK = np.dtype([(name, np.int32) for name in ("node", "visits", "next")])


class Graph(Struct):
    nodes: Annotated[np.ndarray, NODE, 1]
    edges: Annotated[np.ndarray, EDGE, 1]
    links: Annotated[np.ndarray, LINK, 1]
    node_values: Annotated[np.ndarray, np.float64, 2]  # [node, player]
    edge_values: Annotated[np.ndarray, np.float64, 2]  # [edge, player]
    buckets: Annotated[np.ndarray, np.int32, 1]  # the transposition table: [hash] -> a node
    num_nodes: int
    num_edges: int
    num_links: int
    num_buckets: int  # a power of two, which doubles as the nodes fill it
    num_actions: int
    node_bytes: int  # with its link and its bucket
    edge_bytes: int
    max_bytes: int

    def __init__(self, frame: Frame, simulations: int, max_bytes: int) -> None:
        """A simulation adds at most a node, a link, and the edges of one node."""
        players, actions = frame.num_players, frame.num_actions
        node_bytes = NODE.itemsize + LINK.itemsize + 8 + 8 * players
        edge_bytes = EDGE.itemsize + 8 * players
        nodes = min(simulations, max_bytes // node_bytes, 2**29) + 3
        edges = min(simulations * actions, max_bytes // edge_bytes, 2**30) + 2 * actions + 2
        super().__init__(
            nodes=aligned((nodes,), NODE),
            edges=aligned((edges,), EDGE),
            links=aligned((nodes,), LINK),
            node_values=aligned((nodes, players), np.float64),
            edge_values=aligned((edges, players), np.float64),
            buckets=aligned((max(2 * nodes, _FIRST_BUCKETS),), np.int32),
            num_actions=actions,
            node_bytes=node_bytes,
            edge_bytes=edge_bytes,
            max_bytes=max_bytes,
        )


@entry
def clear(graph: Graph, player: int) -> None:
    """Leave only a root."""
    graph.num_nodes = graph.num_edges = graph.num_links = 1
    _rehash(graph, _FIRST_BUCKETS)
    add_node(graph, np.uint64(0), player)


@kernel
def is_full(graph: Graph) -> bool:
    has_no_node = max(graph.num_nodes, graph.num_links) == len(graph.nodes)
    has_no_edges = graph.num_edges + graph.num_actions > len(graph.edges)
    used = graph.num_nodes * graph.node_bytes + graph.num_edges * graph.edge_bytes
    return has_no_node or has_no_edges or used > graph.max_bytes


@kernel
def find_node(graph: Graph, key: np.uint64) -> int:
    node = graph.buckets[_bucket(graph, key)]
    while node != NONE and graph.nodes[node].key != key:
        node = graph.nodes[node].next
    return node


@kernel
def add_node(graph: Graph, key: np.uint64, player: int) -> int:
    if graph.num_nodes > graph.num_buckets:
        _rehash(graph, 2 * graph.num_buckets)
    node, graph.num_nodes = graph.num_nodes, graph.num_nodes + 1
    new = graph.nodes[node]
    new.key, new.player, new.edges, new.visits, new.proof = key, player, 0, 0, UNPROVEN
    new.state = new.tried = 0
    _enter(graph, node)
    return node


@kernel
def add_edge(graph: Graph, action: int) -> None:
    new, graph.num_edges = graph.edges[graph.num_edges], graph.num_edges + 1
    new.action, new.visits, new.first_link, new.proof = action, 0, NONE, UNPROVEN
    new.prior = 0


@kernel
def count_outcome(graph: Graph, edge: int, node: int) -> None:
    """Note that a move has led to this node once more."""
    move = graph.edges[edge]
    link = move.first_link
    while link != NONE and graph.links[link].node != node:
        link = graph.links[link].next
    if link == NONE:
        link, graph.num_links = graph.num_links, graph.num_links + 1
        new = graph.links[link]
        new.node, new.visits, new.next, move.first_link = node, 0, move.first_link, link
    graph.links[link].visits += 1
    move.visits += 1


@kernel
def average_outcomes(graph: Graph, edge: int) -> None:
    """A move's value is the mean of its outcomes' values, by how often each has come."""
    move = graph.edges[edge]
    for player in range(graph.edge_values.shape[1]):
        mean, link = 0.0, move.first_link
        while link != NONE:
            outcome = graph.links[link]
            mean += outcome.visits / move.visits * graph.node_values[outcome.node, player]
            link = outcome.next
        graph.edge_values[edge, player] = mean


@kernel
def _bucket(graph: Graph, key: np.uint64) -> int:
    return np.int64(key & np.uint64(graph.num_buckets - 1))  # type: ignore[return-value]


@kernel
def _enter(graph: Graph, node: int) -> None:
    bucket = _bucket(graph, graph.nodes[node].key)
    graph.nodes[node].next, graph.buckets[bucket] = graph.buckets[bucket], node


@kernel
def _rehash(graph: Graph, buckets: int) -> None:
    graph.num_buckets = buckets
    for bucket in range(buckets):
        graph.buckets[bucket] = NONE
    for node in range(ROOT, graph.num_nodes):
        _enter(graph, node)
