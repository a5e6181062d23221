"""Multiple-observer information set MCTS (Cowling, Powley and Whitehouse, 2012).

Each player has a tree of their own. A node's parent is the same player's last decision, and what
they see now tells it from its siblings. So no choice depends on what only another has seen. The
searching player's tree grows from the root, and the others' from one spare node.
"""

import functools
from collections.abc import Callable
from typing import Annotated

import numpy as np

from mcps_agents.search.core.moves import Moves, by_action
from mcps_agents.search.core.state import LEAVE_TREE, Hook
from mcps_agents.search.extension import Extension, Setup, Term
from mcps_agents.search.options import Need, OptionSet, option
from mcps_agents.search.storage.memory import take_row
from mcps_agents.search.storage.tree import ROOT, Tree
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    highest,
    load,
    padded,
    store,
    to_bits,
    where,
)
from mcps_envs.rules import GAME_OVER

_SPARE = 1  # the first node after the root
_SECRETS = Need("hidden information", lambda setup: setup.traits.secrets or not setup.knows_game)


class Options(OptionSet):
    information_sets: bool = option(False, checks.flag, needs=_SECRETS)


class Counts(Struct):
    available: Annotated[np.ndarray, np.int32, 2]  # [node, action]: the visits that it was legal in

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        tree.edge_pool.per_playout += tree.num_players  # each may try a new move
        tree.node_pool.add(self, "available", np.int32, padded(tree.num_actions))


class State(Hook):
    counts: Counts
    # Each player's last decision in this playout, or else a move of the spare node
    nodes: Annotated[np.ndarray, np.int64, 1]
    actions: Annotated[np.ndarray, np.int64, 1]
    references: Annotated[np.ndarray, np.int64, 1]


@entry
def start(state: State) -> None:
    if state.search.tree.node_pool.count == _SPARE:
        take_row(state.search.tree.node_pool)
    state.inner.start()


@entry
def descend(state: State) -> None:
    path, player = state.search.path, state.search.frame.player
    if path.depth == 0:
        for each in range(len(state.nodes)):
            state.nodes[each], state.references[each] = _SPARE, ROOT
            state.actions[each] = each % state.search.frame.num_actions
    elif player != GAME_OVER:
        path.parent, path.move = state.nodes[player], state.actions[player]
        path.reference = state.references[player]
    state.inner.descend()
    if path.action != LEAVE_TREE:
        state.nodes[player], state.actions[player] = path.parent, path.move
        state.references[player] = path.reference


@entry
def select(state: State) -> None:
    frame, path = state.search.frame, state.search.path
    available = state.counts.available[path.nodes[path.depth]]
    for first in range(0, frame.num_actions, LANES):
        counts = load(available, first)
        store(available, first, where(load(frame.legal, first) != 0, counts + 1, counts))
    state.inner.select()


@kernel
def availability(state: State, moves: Moves) -> Vector:
    path = moves.search.path
    moves.available = by_action(moves, state.counts.available[path.nodes[path.depth]])
    return moves.value


@functools.cache
def by_availability(term: Callable[..., Vector]) -> Callable[..., Vector]:
    """The term with each move's availability in place of N, so that a rare move is not favoured."""

    @kernel
    def each_count(parameters: Struct, moves: Moves) -> Vector:
        counts, value = moves.available, moves.value
        while to_bits(counts > 0):  # mostly once, as the same moves are legal in every deal
            moves.parent_visits = highest(counts)
            has_count = counts == highest(counts)
            value = where(has_count, term(parameters, moves), value)
            counts = where(has_count, 0, counts)
        return value

    return each_count


class InformationSets(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return setup.traits.simultaneous or bool(options.information_sets and setup.traits.secrets)

    def __init__(self, options: Options, setup: Setup) -> None:
        setup.has_one_observer = False

    def attach(self, worker: Worker) -> None:
        nodes, actions, references = np.zeros((3, worker.tree.num_players), np.int64)
        counts = worker.tree.tables(Counts)
        state = State(counts=counts, nodes=nodes, actions=actions, references=references)
        worker.wrap(state, start=start, descend=descend, select=select)
        worker.before.append(Term(availability, state))
        terms = worker.formula, *worker.after
        worker.formula, *worker.after = (Term(by_availability(f), own) for f, own in terms)
