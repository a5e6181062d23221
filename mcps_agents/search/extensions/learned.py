"""Guiding the search by the network that `learn` has trained.

The network costs as much as many playouts, so a node is shown to it only once it has had some
visits. Its values are averaged up the path apart from the playouts' returns, as in AlphaGo (Silver
et al., 2016). So the shared statistics, proofs and a result's `value` are all of playouts alone.
"""

import math
import os
from typing import Annotated, Any

import numpy as np

from mcps_agents.models import weights as files
from mcps_agents.models.predictor import Predictor
from mcps_agents.search.core.moves import Moves, by_action, by_edge, single
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Setup, Term
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.storage.edges import edge_of
from mcps_agents.search.storage.memory import NONE, Pool, new_row
from mcps_agents.search.storage.tree import ROOT, at_root
from mcps_envs import checks
from mcps_envs.native.atomics import publish
from mcps_envs.native.compiler import copy_bytes, entry, kernel
from mcps_envs.native.structs import Struct, array_at
from mcps_envs.native.vectors import LANES, Vector, padded, sqrt, where

_NOT_YET = -1  # the depth of the node that this playout had evaluated


def _weights(name: str, value: Any) -> Any:
    if value is False or isinstance(value, files.Weights):
        return value
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be the path of a file from `mcps learn`, not {value!r}.")
    return files.load(value)


class Options(OptionSet):
    weights: str | os.PathLike[str] | bool | None = option(
        None, _weights, needs=("evaluator=None", lambda options, _: options.evaluator is None)
    )
    evaluate_after: int | None = option(2, checks.integer, 1, 10**9)
    policy_weight: float | None = option(0.3, checks.number, 0, 1e6)
    log_weight: float | None = option(0.02, checks.number, 0, 1e6)
    value_weight: float | None = option(0.9, checks.number, 0, 1e6)


class Memo(Struct):
    """What the network said of a tree's nodes. Only a node that it has seen has a row."""

    pool: Pool
    rows: Annotated[np.ndarray, np.uint32, 1]  # [node]
    priors: Annotated[np.ndarray, np.float32, 3]  # [row] -> P by action, then ln P
    node_values: Annotated[np.ndarray, np.float32, 2]  # [row] -> the values' sum, and their number
    value_sums: Annotated[np.ndarray, np.float32, 2]  # [edge block, lane], for its mover
    value_counts: Annotated[np.ndarray, np.float32, 2]


class State(Hook):
    memo: Memo
    predictor: Predictor
    evaluate_after: int
    policy_weight: float
    log_weight: float
    value_weight: float
    max_return: float

    depth: int  # where this playout had a node evaluated, or _NOT_YET
    value: float  # what that gave: its mover's return since the root
    priors: int  # the address of those of the node under selection, or 0
    mean_value: float  # of that node


@entry
def start(state: State) -> None:
    if state.search.tree.playouts == 0:
        state.memo.pool.count = 1
    state.memo.rows[ROOT] = NONE  # it may be another position by now
    state.depth = _NOT_YET
    state.inner.start()


@entry
def select(state: State) -> None:
    search, memo, predictor = state.search, state.memo, state.predictor
    frame, depth = search.frame, search.path.depth
    node = search.path.nodes[depth]
    row, state.priors = memo.rows[node], 0
    if row != NONE:
        state.priors = memo.priors[row].ctypes.data
        state.mean_value = memo.node_values[row, 0] / memo.node_values[row, 1]
    elif state.depth == _NOT_YET and _is_due(state, node):
        predictor.predict(frame.player)
        future = frame.weight * state.max_return * predictor.value
        state.depth, state.value = depth, frame.returns[frame.player] + future
        state.priors, state.mean_value = predictor.priors.ctypes.data, state.value
    state.inner.select()


@kernel
def _is_due(state: State, node: int) -> bool:
    tree = state.search.tree
    has_room = tree.memory.used_bytes <= tree.memory.max_bytes
    return has_room and (node == ROOT or tree.nodes[node].visits >= state.evaluate_after)


@kernel
def term(state: State, moves: Moves) -> Vector:
    """c P sqrt(N) / (1 + n) + b ln P / sqrt(1 + n) + w (V(move) - V(node)).

    The first is PUCT's, and draws visits to likely moves. The second keeps them from unlikely ones
    whose shared statistics happen to look good. Each V is the mean of the values below.
    """
    if state.priors == 0:
        return moves.value
    memo = state.memo
    priors = array_at(state.priors, (2, len(state.predictor.priors)), np.float32)
    width = np.float32(moves.scale * state.policy_weight * math.sqrt(moves.parent_visits + 1))
    tried = single(moves.visits) + 1
    bias = width * by_action(moves, priors[0]) / tried
    bias += np.float32(moves.scale * state.log_weight) * by_action(moves, priors[1]) / sqrt(tried)
    count = by_edge(moves, memo.value_counts)
    lead = by_edge(moves, memo.value_sums) / count - np.float32(state.mean_value)
    return moves.value + bias + np.float32(state.value_weight) * where(count > 0, lead, 0)


@entry
def back_up(state: State) -> None:
    """All writing waits until here, where threads take turns."""
    state.inner.back_up()
    memo, tree, path = state.memo, state.search.tree, state.search.path
    below, state.depth = state.depth, _NOT_YET
    if below == _NOT_YET:
        return
    evaluated = path.nodes[below]
    row = new_row(memo.pool) if memo.rows[evaluated] == NONE else NONE
    if row != NONE:
        copy_bytes(memo.priors[row, 0], state.predictor.priors)
        copy_bytes(memo.priors[row, 1], state.predictor.log_priors)
        memo.node_values[row, 0], memo.node_values[row, 1] = state.value, 1
        publish()
        memo.rows[evaluated] = row
    for depth in range(below):
        node = path.nodes[depth]
        value = (
            state.value if tree.nodes[node].player == tree.nodes[evaluated].player else -state.value
        )
        edge = edge_of(tree, node, path.actions[depth])  # it has one, as it has that child
        memo.value_sums[edge] += value
        memo.value_counts[edge] += 1
        if memo.rows[node] != NONE:
            memo.node_values[memo.rows[node], 0] += value
            memo.node_values[memo.rows[node], 1] += 1


class Learned(Extension, options=Options):
    @staticmethod
    def is_wanted(options: Any, setup: Setup) -> bool:
        return bool(options.weights) and options.evaluator is None

    def __init__(self, options: Any, setup: Setup) -> None:
        if not setup.compiled or setup.hides:
            raise ValueError("weights need a compiled game or a twin, with nothing hidden.")
        self.options, self._memos = options, dict[Any, Memo]()
        setup.game.observes = True

    def build(self, planner: Any, inner: Any, position: Any) -> None:
        self._first = position.position
        inner(position)

    def attach(self, worker: Any) -> None:
        tree, options = worker.tree, self.options
        if tree not in self._memos:
            memo = self._memos[tree] = Memo(pool=tree.new_pool())
            actions = padded(worker.game.frame.num_actions)
            tree.node_pool.add(memo, "rows", np.uint32)
            memo.pool.add(memo, "priors", np.float32, 2, actions, zeroed=False)
            memo.pool.add(memo, "node_values", np.float32, 2, zeroed=False)
            tree.edge_pool.add(memo, "value_sums", np.float32, LANES)
            tree.edge_pool.add(memo, "value_counts", np.float32, LANES)
        state = State(
            memo=self._memos[tree],
            predictor=Predictor(
                options.weights, self._first, worker.game.state, worker.game.frame.legal
            ),
            evaluate_after=options.evaluate_after,
            policy_weight=options.policy_weight,
            log_weight=options.log_weight,
            value_weight=options.value_weight,
            max_return=options.weights.max_return,
        )
        worker.wrap(state, start=start, select=select, back_up=back_up)
        worker.after.append(Term(term, state))

    def value_of(self, planner: Any, action: int) -> float:
        """The mean of the network's values below one of the root's moves, or NaN."""
        memo = self._memos[planner.tree]
        total, count = (
            at_root(t, planner.frame)[action] for t in (memo.value_sums, memo.value_counts)
        )
        return float(total / count) if count else math.nan

    def load(self, planner: Any, inner: Any, env: Any, position: Any, afresh: bool) -> None:
        if "weights" in self.options.given and position.env is not None:
            self.options.weights.check_game(env)
        inner(env, position, afresh)
