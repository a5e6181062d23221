"""Regret matching for simultaneous moves (Lanctot, Lisý and Winands, 2014), in place of the rule.

Each player draws a move in proportion to how much they regret not having always played it. The
average of those strategies tends to an equilibrium, and is what the root plays. As in RM+
(Tammelin, 2014), regrets stop at zero and later strategies weigh more.

A regret compares moves against what the others did in the same round. The mean return of each such
joint move is kept in a hash table, which may forget: then the move's own mean stands in.
"""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np

from mcps_adapters.frame import count_legal
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.options import OptionSet
from mcps_agents.search.planner import Assessment
from mcps_agents.search.storage.edges import edge_of
from mcps_agents.search.storage.statistics import total_at
from mcps_agents.search.storage.tree import NO_MOVE, ROOT, Tree
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.variety import draw
from mcps_agents.search.worker import Worker
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random, mix
from mcps_envs.native.structs import Struct

_JOINT = np.dtype([("key", np.uint64), ("visits", np.int64), ("total", np.float64)], align=True)
_JOINT_MOVES = 1 << 14
_MOVE = np.dtype(
    [("regret", np.float64), ("weight", np.float64), ("share", np.float64)], align=True
)
_ILLEGAL = -1.0  # as a share


class Tables(Struct):
    # [node, action]: its regret, its weight in the average strategy, and its share in the latest
    moves: Annotated[np.ndarray, _MOVE, 2]
    joint: Annotated[np.ndarray, _JOINT, 1]

    def __init__(self, tree: Tree) -> None:
        super().__init__(joint=np.zeros(_JOINT_MOVES, _JOINT))
        tree.node_pool.add(self, "moves", _MOVE, tree.num_actions)


class State(Hook):
    tables: Tables
    odds: Annotated[np.ndarray, np.float64, 1]  # [action], as scratch space


@entry
def start(state: State) -> None:
    for place in range(len(state.tables.joint)):
        state.tables.joint[place].key = 0
    state.inner.start()


@entry
def select(state: State) -> None:
    frame, path, odds = state.search.frame, state.search.path, state.odds
    node, legal, regrets = path.nodes[path.depth], count_legal(frame), 0.0
    moves, visits = state.tables.moves[node], state.search.tree.nodes[node].visits + 1
    for action in range(len(odds)):
        regrets += moves[action].regret * frame.legal[action]
    exploration = min(math.sqrt(legal / visits), 1.0)
    for action in range(len(odds)):
        move, odds[action] = moves[action], 0
        move.share = _ILLEGAL
        if frame.legal[action]:
            move.share = move.regret / regrets if regrets > 0 else 1 / legal
            move.weight += visits * move.share
            odds[action] = (1 - exploration) * move.share + exploration / legal
    path.action = draw(odds, 1.0, frame.rng)


@entry
def back_up(state: State) -> None:
    state.inner.back_up()
    path, first = state.search.path, 0
    for depth in range(1, path.depth + 1):
        if depth == path.depth or _turn(state, depth) <= _turn(state, depth - 1):  # a round's end
            for each in range(first, depth):
                _regret(state, each, first, depth)
            first = depth


@entry
def choose(state: State, node: int, allowed: np.ndarray, rng: Random) -> None:
    search = state.search
    for action in range(len(allowed)):
        search.policy[action] = state.tables.moves[node, action].weight * allowed[action]
    search.path.action = draw(search.policy, 1.0, rng) if node == ROOT else NO_MOVE


@kernel
def _turn(state: State, depth: int) -> int:
    """The mover's place in a round, which the searching player begins."""
    nodes, players = state.search.tree.nodes, state.search.frame.num_players
    return (nodes[state.search.path.nodes[depth]].player - nodes[ROOT].player + players) % players


@kernel
def _regret(state: State, depth: int, first: int, end: int) -> None:
    """Learn at one node of the round that runs from depth `first` to before `end`."""
    tree, path, values = state.search.tree, state.search.path, state.odds
    node, table, expected = path.nodes[depth], state.tables.joint, 0.0
    moves, others = state.tables.moves[node], mix(np.uint64(node) + np.uint64(1))
    gain = state.search.frame.returns[tree.nodes[node].player]
    for other in range(first, end):
        others = mix(others + np.uint64(path.actions[other] + 1 if other != depth else 0))
    for action in range(len(values)):
        if moves[action].share == _ILLEGAL:
            continue
        key, edge = mix(others + np.uint64(action)), edge_of(tree, node, action)
        joint = table[key % np.uint64(len(table))]
        if action == path.actions[depth]:
            if joint.key != key:
                joint.key, joint.visits, joint.total = key, 0, 0.0
            joint.visits, joint.total = joint.visits + 1, joint.total + gain
        if joint.key == key:
            values[action] = joint.total / joint.visits
        else:
            visits = tree.direct.visits[edge]
            values[action] = total_at(tree.direct, edge) / visits if visits else gain
        expected += moves[action].share * values[action]
    for action in range(len(values)):
        if moves[action].share != _ILLEGAL:
            moves[action].regret = max(moves[action].regret + values[action] - expected, 0.0)


class RegretMatching(Extension[OptionSet]):
    @staticmethod
    def is_wanted(options: OptionSet, setup: Setup) -> bool:
        return setup.traits.simultaneous

    def attach(self, worker: Worker) -> None:
        state = State(tables=worker.tree.tables(Tables), odds=np.zeros(worker.tree.num_actions))
        worker.wrap(state, start=start, select=select, back_up=back_up, choose=choose)

    def assess(
        self, planner: TreePlanner, inner: Callable[[int], Assessment], best: int
    ) -> Assessment:
        """The root is worth what its mixture of moves is."""
        found, (visits, totals) = inner(best), planner.statistics()
        if (odds := found.policy[visits > 0]).any():
            found.value = float(np.average(totals[visits > 0] / visits[visits > 0], weights=odds))
        return found
