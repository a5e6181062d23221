"""Guiding selection by what is known before any playout: priors, and a game's ratings of moves."""

from typing import Annotated

import numpy as np

from mcps_adapters.frame import count_legal
from mcps_agents.search.core.moves import Moves, by_action, single
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Setup, Term
from mcps_agents.search.options import Need, OptionSet, option
from mcps_agents.search.storage.tree import Tree
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import Vector, padded, repeat, sqrt, to_bits


def _has_any(setup: Setup) -> bool:
    added = setup.evaluates_leaves and not setup.rule.reads_priors
    return setup.rule.is_selective and (setup.options.knowledge or added)


class Options(OptionSet):
    prior_weight: float = option(
        1.0, checks.number, 0, 1e6, needs=Need("knowledge, or priors that the rule adds", _has_any)
    )


_VALUE = np.dtype([("value", np.float32), ("is_known", np.bool_)], align=True)


class Table(Struct):
    """What an evaluator said of each node. It is all zero where none has."""

    priors: Annotated[np.ndarray, np.float32, 2]  # [node, action]
    values: Annotated[np.ndarray, _VALUE, 1]  # [node]: its mover's return, since the root

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        tree.node_pool.add(self, "priors", np.float32, padded(tree.num_actions))
        tree.node_pool.add(self, "values", _VALUE)


class State(Hook):
    weight: float
    table: Table  # if `Setup.evaluates_leaves`


@entry
def select(state: State) -> None:
    state.search.frame.rate()
    state.inner.select()


@kernel
def stored_priors(state: State, moves: Moves) -> Vector:
    path = moves.search.path
    moves.prior = by_action(moves, state.table.priors[path.nodes[path.depth]])
    return moves.value


@kernel
def even_priors(state: State, moves: Moves) -> Vector:
    if moves.first == 0:
        moves.prior = repeat(np.float32(1 / count_legal(moves.search.frame)))
    return moves.value


@kernel
def progressive_bias(state: State, moves: Moves) -> Vector:
    """w (rating + P) / sqrt(1 + n), after Chaslot et al., 2008."""
    weight, ratings = np.float32(moves.scale * state.weight), moves.search.frame.ratings
    bias = weight * by_action(moves, ratings) + weight * moves.prior
    if not to_bits(bias != 0):  # most moves have no rating, and the division is slow
        return moves.value
    return moves.value + bias / sqrt(single(moves.visits) + 1)


@kernel
def rating_bias(state: State, moves: Moves) -> Vector:
    """w rating / (1 + n), which fades as PUCT's own term for the prior does."""
    bias = np.float32(moves.scale * state.weight) * by_action(moves, moves.search.frame.ratings)
    return moves.value + bias / (single(moves.visits) + 1)


class Priors(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return setup.evaluates_leaves or setup.rule.reads_priors or _has_any(setup)

    def __init__(self, options: Options, setup: Setup) -> None:
        self._weight, self._rule = options.prior_weight, setup.rule
        self._are_stored = setup.evaluates_leaves
        setup.game.rates = setup.options.knowledge and self._weight > 0

    def attach(self, worker: Worker) -> None:
        frame, state, rule = worker.game.frame, State(weight=self._weight), self._rule
        if self._are_stored:
            state.table = worker.tree.tables(Table)
        if self._are_stored or rule.reads_priors:
            worker.before.append(Term(stored_priors if self._are_stored else even_priors, state))
        if rule.is_selective and (frame.rated or (self._are_stored and not rule.reads_priors)):
            worker.after.append(Term(rating_bias if rule.reads_priors else progressive_bias, state))
        if frame.rated:
            worker.wrap(state, select=select)
