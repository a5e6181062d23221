"""Asking an evaluator only about the nodes that have had some visits.

That suits a network that costs as much as many playouts. Its values are averaged up the path apart
from the playouts' returns, as in AlphaGo (Silver et al., 2016). So the shared statistics and
proofs are of playouts alone, and a result's `value` weighs the two means as selection does.
"""

import functools
import math
from collections.abc import Callable
from typing import Annotated

import numpy as np

from mcps_adapters.compiled.game import CompiledGame
from mcps_agents.models.evaluator import Evaluator, estimated_return, normalize_priors
from mcps_agents.search.core.moves import Moves, by_action, by_edge, single
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Setup, Term
from mcps_agents.search.extensions.evaluation.options import (
    Options,
    is_lazy,
    model_of,
    new_evaluator,
)
from mcps_agents.search.planner import Assessment
from mcps_agents.search.storage.edges import edge_of
from mcps_agents.search.storage.memory import NONE, Pool, new_row
from mcps_agents.search.storage.tree import ROOT, Tree, at_root
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker
from mcps_envs.native.atomics import publish
from mcps_envs.native.compiler import copy_bytes, entry, kernel
from mcps_envs.native.structs import Method, Struct, array_at, bind, call_back
from mcps_envs.native.vectors import LANES, Vector, aligned, padded, sqrt, where

NOT_YET = -1  # as the depth of the node that this playout has had evaluated
_LEAST_PRIOR = 1e-9  # so that every move has a logarithm


class Evaluations(Struct):
    """What the evaluator said of a tree's nodes. Only a node that it has seen has a row."""

    pool: Pool
    rows: Annotated[np.ndarray, np.uint32, 1]  # [node]
    priors: Annotated[np.ndarray, np.float32, 3]  # [row] -> P by action, then ln P
    node_values: Annotated[np.ndarray, np.float32, 2]  # [row] -> the values' sum, and their number
    value_sums: Annotated[np.ndarray, np.float32, 2]  # [edge block, lane], for its mover
    value_counts: Annotated[np.ndarray, np.float32, 2]

    def __init__(self, tree: Tree) -> None:
        super().__init__(pool=tree.new_pool())
        tree.node_pool.add(self, "rows", np.uint32)
        self.pool.add(self, "priors", np.float32, 2, padded(tree.num_actions), zeroed=False)
        self.pool.add(self, "node_values", np.float32, 2, zeroed=False)
        tree.edge_pool.add(self, "value_sums", np.float32, LANES)
        tree.edge_pool.add(self, "value_counts", np.float32, LANES)


class State(Hook):
    known: Evaluations
    evaluator: Evaluator
    game: CompiledGame  # if it is one
    ask: Method  # have the evaluator answer for the game as it stands
    evaluate_after: int
    policy_weight: float
    log_weight: float
    value_weight: float
    worker: int
    asking: Annotated[np.ndarray, np.int64, 1]  # [worker] -> the node that it is having evaluated

    depth: int  # where this playout has had a node evaluated, or NOT_YET
    new_priors: Annotated[np.ndarray, np.float32, 2]  # that node's P, then ln P
    new_values: Annotated[np.ndarray, np.float64, 1]  # [player]: the return since the root
    priors: int  # the address of those of the node under selection, or 0
    mean_value: float  # of that node


@entry
def start(state: State) -> None:
    if state.search.tree.playouts == 0:
        state.known.pool.count = 1
    state.known.rows[ROOT] = NONE  # a reused tree's root is another position by now
    state.depth, state.asking[state.worker] = NOT_YET, NONE
    state.inner.start()


@entry
def select(state: State) -> None:
    known, path = state.known, state.search.path
    node = path.nodes[path.depth]
    row, state.priors = known.rows[node], 0
    if row != NONE:
        state.priors = known.priors[row].ctypes.data
        state.mean_value = known.node_values[row, 0] / known.node_values[row, 1]
    elif state.depth == NOT_YET and _is_due(state, node):
        state.asking[state.worker] = node
        _evaluate(state)
        state.depth, state.priors = path.depth, state.new_priors.ctypes.data
        state.mean_value = state.new_values[state.search.frame.player]
    state.inner.select()


@kernel
def _is_due(state: State, node: int) -> bool:
    """A thread passes through a node that another is asking about, as if it had few visits."""
    tree = state.search.tree
    is_due = tree.nodes[node].visits >= state.evaluate_after
    for taken in state.asking:
        is_due &= taken != node
    return (is_due or node == ROOT) and tree.memory.used_bytes <= tree.memory.max_bytes


@entry
def _ask(state: State) -> None:
    state.evaluator.show(state.game, np.int64(0))
    state.evaluator.evaluate(np.int64(1))


@kernel
def _evaluate(state: State) -> None:
    frame, evaluator = state.search.frame, state.evaluator
    copy_bytes(evaluator.masks[0], frame.legal[: evaluator.masks.shape[1]])
    state.ask()
    normalize_priors(evaluator, 0)
    for action, prior in enumerate(evaluator.priors[0]):
        state.new_priors[0, action] = prior
        if evaluator.masks[0, action]:
            state.new_priors[1, action] = math.log(np.float32(max(prior, _LEAST_PRIOR)))
        else:  # if chance makes it legal in another visit, it is as likely as any
            state.new_priors[1, action] = -math.log(np.float32(frame.num_actions))
    for player in range(frame.num_players):
        state.new_values[player] = 0.0
        if evaluator.value_columns:
            so_far = frame.returns[player], frame.weight, frame.max_return
            state.new_values[player] = estimated_return(evaluator, 0, frame.player, player, so_far)


@kernel
def term(state: State, moves: Moves) -> Vector:
    """c P sqrt(N) / (1 + n) + b ln P / sqrt(1 + n) + w (V(move) - V(node)).

    The first is PUCT's, and draws visits to likely moves. The second keeps them from unlikely ones
    whose shared statistics happen to look good. Each V is the mean of the values below.
    """
    if state.priors == 0:
        return moves.value
    known = state.known
    priors = array_at(state.priors, state.new_priors.shape, np.float32)
    width = np.float32(moves.scale * state.policy_weight * math.sqrt(moves.parent_visits + 1))
    tried = single(moves.visits) + 1
    bias = width * by_action(moves, priors[0]) / tried
    bias += np.float32(moves.scale * state.log_weight) * by_action(moves, priors[1]) / sqrt(tried)
    count = by_edge(moves, known.value_counts)
    lead = by_edge(moves, known.value_sums) / count - np.float32(state.mean_value)
    return moves.value + bias + np.float32(state.value_weight) * where(count > 0, lead, 0)


@entry
def back_up(state: State) -> None:
    """All writing waits until here, where threads take turns."""
    state.inner.back_up()
    known, tree, path = state.known, state.search.tree, state.search.path
    evaluated, state.depth = state.depth, NOT_YET
    if evaluated == NOT_YET:
        return
    node = path.nodes[evaluated]
    row = new_row(known.pool) if known.rows[node] == NONE else NONE
    if row != NONE:
        copy_bytes(known.priors[row], state.new_priors)
        known.node_values[row, 0] = state.new_values[tree.nodes[node].player]
        known.node_values[row, 1] = 1
        publish()
        known.rows[node] = row
    state.asking[state.worker] = NONE
    for depth in range(evaluated):
        node = path.nodes[depth]
        value = state.new_values[tree.nodes[node].player]
        block, lane = edge_of(tree, node, path.actions[depth])
        if block != NONE:
            known.value_sums[block, lane] += value
            known.value_counts[block, lane] += 1
        if known.rows[node] != NONE:
            known.node_values[known.rows[node], 0] += value
            known.node_values[known.rows[node], 1] += 1


class LazyEvaluation(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return model_of(setup) is not None and is_lazy(setup)

    def __init__(self, options: Options, setup: Setup) -> None:
        if options.evaluator is not None and setup.threads > 1:
            raise ValueError("An evaluator needs threads=1.")
        self.options, self._model, setup.game.observes = options, model_of(setup), True

    def build(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        self._workers = planner.setup.workers
        self._new_evaluator = functools.partial(new_evaluator, self._model, planner.root)
        inner()
        del self._new_evaluator  # which would keep the first env alive
        first, *others = planner.find(State)
        for number, state in enumerate(others, 1):
            state.evaluator.share_answers(first.evaluator)
            if planner.setup.workers > 1 and not planner.setup.in_step:  # their paths differ
                state.worker, state.asking = number, first.asking

    def attach(self, worker: Worker) -> None:
        tree, game, options = worker.tree, worker.game, self.options
        evaluator = self._new_evaluator(game, 1)
        state = State(
            known=tree.tables(Evaluations),
            evaluator=evaluator,
            evaluate_after=options.evaluate_after,
            policy_weight=options.policy_weight,
            log_weight=options.log_weight,
            value_weight=options.value_weight,
            asking=aligned((self._workers,), np.int64),
            new_priors=aligned((2, padded(tree.num_actions)), np.float32),
            new_values=np.zeros(tree.num_players),
        )

        def ask_python() -> None:
            evaluator.show(game, 0)
            evaluator.evaluate(1)

        if evaluator.compiled and isinstance(game, CompiledGame):
            state.game, state.ask = game, bind(_ask, state)
        else:  # any playout may now be slow, however quick the last ones were
            state.ask, worker.batch_growth = call_back(ask_python), 1
        worker.wrap(state, start=start, select=select, back_up=back_up)
        worker.after.append(Term(term, state))

    def assess(
        self, planner: TreePlanner, inner: Callable[[int], Assessment], best: int
    ) -> Assessment:
        found, known = inner(best), planner.tree.tables(Evaluations)
        count, weight = at_root(known.value_counts, planner.frame)[best], self.options.value_weight
        if count and planner.find(State)[0].evaluator.value_columns:
            mean = float(at_root(known.value_sums, planner.frame)[best] / count)
            found.value += weight / (1 + weight) * (mean - found.value)
            tree, player = planner.tree, planner.frame.player
            if most := float(max(tree.highest[player], -tree.lowest[player])):  # stands for a win
                found.value = most * calibrated(found.value / most, self.options.value_temperature)
        return found


def calibrated(value: float, temperature: float) -> float:
    """Temperature scaling (Guo and others, 2017), for (1 + value) / 2 as the chance of a win.

    Random playouts lose many won games, so a mean that has them in it is too near to 0.
    """
    return math.tanh(math.atanh(value) / temperature) if abs(value) < 1 else value
