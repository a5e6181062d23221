"""Policy improvement by planning with Gumbel (Danihelka, Guez, Schrittwieser and Silver, 2022).

The root samples a few moves without replacement, by adding Gumbel noise g to their logits, and
shares the playouts among them by sequential halving. Every other node makes its visits follow the
improved policy, softmax(logits + sigma(completed Q)).
"""

import math
from typing import Annotated, ClassVar

import numpy as np

from mcps_agents.search.core.moves import Moves, by_action, single
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Rule, Setup
from mcps_agents.search.extensions import priors
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.storage.edges import block_in, load_edges
from mcps_agents.search.storage.statistics import total_at
from mcps_agents.search.storage.tree import NO_MOVE, ROOT, Tree
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.checks import STUCK
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random, uniform
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    aligned,
    highest,
    load,
    lowest_bit,
    padded,
    repeat,
    store,
    to_bits,
    where,
)

_LEAST_PRIOR = 1e-30  # so that each move has a logit, and no priors at all mean even ones
_LEAST_NOISE = 1e-9  # which breaks ties between equal priors
_CONSIDERED = 16  # moves at the most, unless the user says how many
_FIRST_HALVING = 64  # playouts. Against the clock, halvings of twice the size follow one another.


class Halving(Struct):
    """A root's sequential halving."""

    considered: int  # m, or 0 until the noise is drawn
    playouts: int  # n
    begun: int
    scores: Annotated[np.ndarray, np.float64, 1]  # [action]: g + logit, or -inf if it is illegal
    turns: Annotated[np.ndarray, np.int64, 1]  # [action]: its playouts in this halving
    visits: Annotated[np.ndarray, np.int64, 1]  # [action]: and in this search

    def __init__(self, tree: Tree) -> None:
        turns, visits = np.zeros((2, padded(tree.num_actions)), np.int64)
        super().__init__(scores=np.zeros(len(turns)), turns=turns, visits=visits)


class State(Hook):
    considered: int  # m as the user gave it, or 0
    gumbel_scale: float
    c_visit: float
    c_scale: float
    halving: Halving
    table: priors.Table
    # Of the node under selection
    visits: int
    sigma: Annotated[np.ndarray, np.float64, 1]  # [action]
    policy: Annotated[np.ndarray, np.float32, 1]  # [action]
    flags: Annotated[np.ndarray, np.int8, 1]  # [action], as scratch space


@kernel
def formula(state: State, moves: Moves) -> Vector:
    """pi'(a) - N(a) / (1 + sum of N(b)), below the root."""
    total = np.float32(1 + state.visits + moves.parent_pending)
    return by_action(moves, state.policy) - single(moves.visits) / total


@entry
def start(state: State) -> None:
    state.halving.considered = 0
    state.inner.start()


@entry
def select(state: State) -> None:
    path, frame, halving = state.search.path, state.search.frame, state.halving
    _complete(state, path.nodes[path.depth])
    if path.depth:
        _improve(state, path.nodes[path.depth], frame.legal)
        state.inner.select()
        return
    if halving.considered == 0:
        _draw_noise(state)
    if halving.begun >= halving.playouts and state.search.is_timed:
        _begin_halving(halving, 2 * halving.playouts)
    due = _turns_due(halving.considered, halving.playouts, halving.begun)
    path.action = _best(state, frame.legal, due, 1)
    _note(halving, path.action, 1)


@entry
def abandon(state: State) -> None:
    _note(state.halving, state.search.path.actions[0], -1)
    state.inner.abandon()


@entry
def choose(state: State, node: int, allowed: np.ndarray, rng: Random) -> None:
    """At the root, the best of the moves that lasted longest, and the improved policy."""
    search, halving = state.search, state.halving
    state.inner.choose(node, allowed, rng)
    if node != ROOT or search.path.action == NO_MOVE or halving.considered == 0:
        return
    _complete(state, ROOT)
    most = 0  # `inner` has left the allowed moves' visits in the policy
    for action in range(len(allowed)):
        most = max(most, halving.visits[action] * (search.policy[action] > 0))
    least = most // 2 if search.is_timed else most  # a clock cuts a halving off at any point
    for action in range(len(allowed)):
        state.flags[action] = search.policy[action] > 0 and halving.visits[action] >= least
    search.path.action = _best(state, state.flags, 0, 0)
    for action in range(len(allowed)):
        is_legal = state.flags[action] or halving.scores[action] > -np.inf
        state.flags[action] = allowed[action] and is_legal
    _improve(state, ROOT, state.flags)
    for action in range(len(allowed)):
        search.policy[action] = state.policy[action]


@kernel
def _complete(state: State, node: int) -> None:
    """Set sigma(q) = (c_visit + max N) c_scale q, with q scaled to run from 0 to 1.

    An unvisited move's q is the mixed value: the evaluator's for the node, with the visited moves'.
    """
    tree, sigma, actions = state.search.tree, state.sigma, state.search.frame.num_actions
    slots, known = tree.directories[tree.nodes[node].directory], state.table.values[node]
    visits, most, tried, weight, weighted, low, high = 0, 0, 0, 0.0, 0.0, np.inf, -np.inf
    for first in range(0, actions, LANES):
        store(sigma, first, np.nan)
    for index, slot in enumerate(slots):
        block, lanes = block_in(slot), np.int64(to_bits(load_edges(tree.direct.visits, slot) != 0))
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            count, action = tree.direct.visits[block, lane], index * LANES + lane
            q = sigma[action] = total_at(tree.direct, (block, lane)) / count
            prior = _prior(state, node, action)
            visits, most, tried = visits + count, max(most, count), tried + 1
            weight, weighted = weight + prior, weighted + prior * q
            low, high = min(low, q), max(high, q)
    mixed = known.is_known * known.value + (visits * weighted / weight if visits else 0.0)
    mixed /= max(known.is_known + visits, 1)
    if tried < actions:
        low, high = min(low, mixed), max(high, mixed)
    scale = (state.c_visit + most) * state.c_scale / max(high - low, 1e-8)
    for first in range(0, actions, LANES):
        q_values = load(sigma, first)
        store(sigma, first, (where(q_values >= low, q_values, mixed) - low) * scale)
    state.visits = visits


@kernel
def _improve(state: State, node: int, legal: np.ndarray) -> None:
    """Set the improved policy, softmax(logits + sigma), over the legal moves."""
    sigma, policy, actions = state.sigma, state.policy, state.search.frame.num_actions
    tops, total, last, odds = repeat(-np.inf), 0.0, np.nan, 0.0
    for first in range(0, actions, LANES):
        values = load(sigma, first)
        tops = where((load(legal, first) != 0) & (values > tops), values, tops)
    top, row = highest(tops), state.table.priors[node]
    for action in range(actions):
        if sigma[action] != last:  # all unvisited moves have the same
            last, odds = sigma[action], math.exp(min(sigma[action] - top, 0))
        weight = max(row[action], _LEAST_PRIOR) * odds * (legal[action] != 0)
        policy[action], total = weight, total + weight
    for first in range(0, actions, LANES):
        store(policy, first, load(policy, first) * np.float32(1 / total))


@kernel
def _prior(state: State, node: int, action: int) -> float:
    return max(state.table.priors[node, action], _LEAST_PRIOR)


@kernel
def _draw_noise(state: State) -> None:
    frame, halving, legal = state.search.frame, state.halving, 0
    for action in range(frame.num_actions):
        halving.scores[action], halving.visits[action] = -np.inf, 0
        if frame.legal[action]:
            noise = -max(state.gumbel_scale, _LEAST_NOISE) * math.log(-math.log(uniform(frame.rng)))
            halving.scores[action], legal = noise + math.log(_prior(state, ROOT, action)), legal + 1
    planned = state.search.planned
    _begin_halving(halving, min(planned, _FIRST_HALVING) if state.search.is_timed else planned)
    # With a move for each playout nothing would be left to halve with.
    halving.considered = min(state.considered or min(max(planned // 2, 2), _CONSIDERED), legal)


@kernel
def _begin_halving(halving: Halving, playouts: int) -> None:
    halving.playouts, halving.begun, halving.turns[:] = playouts, 0, 0


@kernel
def _note(halving: Halving, action: int, playouts: int) -> None:
    halving.begun += playouts
    halving.turns[action] += playouts
    halving.visits[action] += playouts


@kernel
def _turns_due(considered: int, playouts: int, playout: int) -> int:
    """How many turns the move that gets this playout has had. Each phase halves the moves."""
    phases, turns = 1, 0
    while 1 << phases < considered:
        phases += 1
    while considered > 2:
        each = max(1, playouts // (phases * considered))
        if playout < each * considered:
            break
        playout, turns = playout - each * considered, turns + each
        considered = max(2, considered // 2)
    return turns + playout // max(considered, 1)


@kernel
def _best(state: State, legal: np.ndarray, due: int, strictness: int) -> int:
    """The highest g + logit + sigma. If strict, among the moves with turns nearest `due`."""
    actions, halving, sigma = state.search.frame.num_actions, state.halving, state.sigma
    chosen, best = NO_MOVE, (-1 << 62, -np.inf)
    for exactly in (strictness > 0, False):  # the second pass is seldom needed
        for first in range(0, actions, LANES):
            lanes = np.int64(to_bits(load(legal, first) != 0))
            lanes &= np.int64(to_bits(load(halving.turns, first) == due)) if exactly else lanes
            while lanes:
                action, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
                distance = strictness * abs(halving.turns[action] - due)
                rank = -distance, halving.scores[action] + sigma[action]
                if rank > best:
                    chosen, best = action, rank
        if chosen != NO_MOVE:
            return chosen
    raise ValueError(STUCK)


class Options(OptionSet):
    considered_moves: int | None = option(None, checks.integer, 1, 10**6)
    gumbel_scale: float = option(1.0, checks.number, 0, 1e3)
    c_visit: float = option(50.0, checks.number, 0, 1e6)
    c_scale: float = option(0.1, checks.number, 0, 1e6)


class SequentialHalving(Extension[Options]):
    def __init__(self, options: Options, setup: Setup) -> None:
        super().__init__(options, setup)
        if setup.in_step:
            raise ValueError(
                'Gumbel search gives each playout its own path: use no parallel="leaf".'
            )

    def attach(self, worker: Worker) -> None:
        [state], tree, shape = worker.find(State), worker.tree, (padded(worker.tree.num_actions),)
        state.halving, state.table = tree.tables(Halving), tree.tables(priors.Table)
        state.considered = self.options.considered_moves or 0
        state.sigma, state.policy = aligned(shape, np.float64), aligned(shape, np.float32)
        state.flags = aligned(shape, np.int8)
        worker.wrap(state, start=start, select=select, abandon=abandon, choose=choose)


class Gumbel(Options):
    selection_rule: ClassVar = Rule(
        formula=formula, parameters=State, extensions=(SequentialHalving,), reads_priors=True
    )
