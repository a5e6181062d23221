"""Multiple-observer information set MCTS (Cowling, Powley and Whitehouse, 2012).

Each player has a tree of their own. A node's parent is the same player's last decision, and what
they see now tells it from its siblings. So no choice depends on what only another has seen. The
searching player's tree grows from the root, and the others' from one spare node.
"""

import functools
from typing import Annotated, Any

import numpy as np

from mcps_agents.search.core.moves import Moves, by_action
from mcps_agents.search.core.state import LEAVE_TREE, Hook
from mcps_agents.search.extension import Extension, Setup, Term
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.storage.memory import take_row
from mcps_agents.search.storage.tree import ROOT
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


def _has_secrets(options: Any, setup: Setup) -> bool:
    return setup.hides is not False


class Options(OptionSet):
    information_sets: bool | None = option(
        False, checks.flag, needs=("hidden information", _has_secrets)
    )


class Counts(Struct):
    available: Annotated[np.ndarray, np.int32, 2]  # [node, action]: the visits that it was legal in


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
def by_availability(term: Any) -> Any:
    """The term with each move's availability in place of N, so that a rare move is not favoured."""

    @kernel
    def each_count(parameters: Any, moves: Moves) -> Vector:
        counts, value = moves.available, moves.value
        while to_bits(counts > 0):  # mostly once, as the same moves are legal in every deal
            moves.parent_visits = highest(counts)
            has_count = counts == highest(counts)
            value = where(has_count, term(parameters, moves), value)
            counts = where(has_count, 0, counts)
        return value

    return each_count


class InformationSets(Extension, options=Options):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return setup.at_once or bool(options.information_sets and setup.hides)

    def __init__(self, options: Options, setup: Setup) -> None:
        setup.has_one_observer = False
        self._counts: dict[Any, Counts] = {}  # of each tree

    def attach(self, worker: Any) -> None:
        tree, frame = worker.tree, worker.game.frame
        if tree not in self._counts:
            self._counts[tree] = Counts()
            tree.edge_pool.per_playout += frame.num_players  # each may try a new move
            tree.node_pool.add(self._counts[tree], "available", np.int32, padded(frame.num_actions))
        nodes, actions, references = np.zeros((3, frame.num_players), np.int64)
        state = State(
            counts=self._counts[tree], nodes=nodes, actions=actions, references=references
        )
        worker.wrap(state, start=start, descend=descend, select=select)
        worker.before.append(Term(availability, state))
        terms = worker.formula, *worker.after
        worker.formula, *worker.after = (Term(by_availability(f), own) for f, own in terms)

    def report(self, planner: Any, inner: Any, best: int) -> dict[str, Any]:
        """What comes after the move depends on the deal, so there is no line to tell."""
        found = inner(best)
        return found | {"principal_variation": found["principal_variation"][:1]}
