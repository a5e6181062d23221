"""The loop's steps with the options on. A search without any never compiles or calls them."""

import math

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search import crew, solver
from mcps_agents.search.algorithm import PUCT
from mcps_agents.search.loop import arrive, take
from mcps_agents.search.selection import scale_of, select_with_options
from mcps_agents.search.shortlist import BONUS, LOSSES
from mcps_agents.search.state import PROBE, UNPROVEN, Search
from mcps_agents.search.tree import NONE, mean_return
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import below
from mcps_envs.native.vectors import LANES, load, popcount, store, to_bits

_CERTAINTY = 1 << 30  # a probability of 1, as a bound for `below`


@entry
def descend(search: Search, frame: Frame) -> None:
    path, depth = search.path, search.path.depth
    if depth == 0:
        path.proof_length, path.probed = UNPROVEN, NONE
    if not arrive(search, frame):
        if search.solves:
            solver.note_ending(search, frame)
        crew.part_ways(search.crew, search.walker, frame.rng)
        return
    node = path.nodes[depth]
    if search.solves:
        if solver.is_due_for_minimax(search, node):
            path.action = PROBE
            return
        solver.prune(search, frame, node)

    if search.epsilon and below(frame.rng, _CERTAINTY) < search.epsilon * _CERTAINTY:
        action = _any_legal_move(frame)
    else:
        _gather_hints(search, frame, node)
        action = select_with_options(search, frame)
    take(search, frame, action)
    if search.crew.virtual_loss:
        crew.show_move(search.crew, search.walker, depth, node, action)
    if search.solves:
        solver.recall(search, frame, node, action)


@entry
def back_up(search: Search, frame: Frame) -> None:
    team, depth = search.crew, search.path.depth
    if team.size > 1 and not crew.take_turn(team, search.walker):
        search.tree.finished = True
        return
    if search.solves:
        solver.back_up(search, frame)
    search.count(frame)
    search.path.known = False
    if team.virtual_loss:
        crew.withdraw_moves(team, search.walker, depth)
    if team.size > 1 and not crew.end_turn(team, search.walker, frame.rng):
        search.tree.finished = True


@kernel
def _gather_hints(search: Search, frame: Frame, node: int) -> None:
    """Work out the node's first-play value, and each move's virtual losses and bonus."""
    tree, hints, scale = search.tree, search.path.hints, scale_of(search, frame.player)
    search.first_play = search.first_play_value
    if math.isnan(search.first_play):
        search.first_play = mean_return(tree, node) - search.first_play_margin * scale

    visits = tree.nodes[node].visits
    if search.crew.virtual_loss:
        for first in range(0, frame.num_actions, LANES):
            store(hints, (LOSSES, first), 0)
        visits += crew.add_virtual_losses(search.crew, search.path.depth, node, hints[LOSSES])

    weight = np.float32(scale * search.prior_weight)
    prior_weight = weight
    if search.rule == PUCT:
        prior_weight = np.float32(scale * search.exploration * math.sqrt(max(visits, 1)))
    even = np.float32(0)
    if search.rule == PUCT and not len(tree.priors):
        even = np.float32(prior_weight / _count_legal(frame))
    for first in range(0, frame.num_actions, LANES):
        bonus = even + weight * load(frame.ratings, first)
        if len(tree.priors):
            bonus += prior_weight * load(tree.priors, (node, first))
        store(hints, (BONUS, first), bonus)


@kernel
def _count_legal(frame: Frame) -> int:
    count = 0
    for first in range(0, frame.num_actions, LANES):
        count += popcount(to_bits(load(frame.legal, first) != 0))
    return count


@kernel
def _any_legal_move(frame: Frame) -> int:
    skip = below(frame.rng, _count_legal(frame))
    for action in range(frame.num_actions):
        skip -= frame.legal[action] != 0
        if skip < 0:
            return action
    raise ValueError("The game is not over, but the player to move has no legal move.")
