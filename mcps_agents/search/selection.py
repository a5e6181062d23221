"""The selection rules. Each values `LANES` moves at once."""

import math
from typing import Any

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.state import MCPS, UCT, Search
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random, below
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    block_of,
    convert,
    highest,
    lane_of,
    load,
    lowest_bit,
    nth_bit,
    popcount,
    repeat,
    sqrt,
    store,
    to_bits,
    to_mask,
    unlikely,
    where,
)

Estimate = Any  # for annotations: a count n and a reward sum n Q, as two vectors


@kernel
def mcps_value(direct: Estimate, amaf_and_permutation: Estimate) -> Vector:
    """(n Q + n~ Q~ + n^ Q^) / (n + n~ + n^): the three estimates, weighted by their counts."""
    (n, total), (shared_n, shared_total) = direct, amaf_and_permutation
    return _single(total + shared_total) / (_single(n) + _single(shared_n))


@kernel
def grave_value(direct: Estimate, amaf: Estimate, bias: np.float32) -> Vector:
    """(1 - b) Q + b Q~ with b = n~ / (n~ + n + bias n~ n), over its common denominator."""
    n, total, amaf_n, amaf_total = (
        _single(direct[0]),
        _single(direct[1]),
        _single(amaf[0]),
        _single(amaf[1]),
    )
    trust = 1 + bias * amaf_n
    return (trust * total + amaf_total) / (trust * n + amaf_n)


@kernel
def uct_value(direct: Estimate, urge: np.float32) -> Vector:
    """Q + C sqrt(ln N / n), where `urge` is C sqrt(ln N). An untried move goes first."""
    n, total = _single(direct[0]), _single(direct[1])
    return where(n == 0, math.inf, (total + urge * sqrt(n)) / n)


@kernel
def select(search: Search, frame: Frame, node: int, reference: int) -> int:
    """The legal action of highest value at `node`."""
    tree, scores, legal, sparse = search.tree, search.path.scores, frame.legal, frame.coded
    rule, bias = search.rule, np.float32(search.bias)
    urge = np.float32(_urge(search, frame.player, tree.nodes[node].visits))
    direct_visits, direct_totals = tree.direct.visits, tree.direct.totals
    edge_blocks = tree.directories[tree.nodes[node].directory]
    shared_visits, shared_totals, in_amaf, start = _shared_by_action(search, frame, reference)
    best = repeat(np.float32(-math.inf))
    for block in range(len(edge_blocks)):
        first = block * LANES
        allowed = load(legal, first) != 0
        if sparse and not to_bits(allowed):
            store(scores, first, -math.inf)
            continue
        direct = load(direct_visits, edge_blocks[block]), load(direct_totals, edge_blocks[block])
        if rule == UCT:
            value = uct_value(direct, urge)
        else:
            shared = load(shared_visits, start + first), load(shared_totals, start + first)
            value = (
                mcps_value(direct, shared) if rule == MCPS else grave_value(direct, shared, bias)
            )
            if unlikely(urge != 0):
                value += urge / sqrt(_single(direct[0]) + 1)
            # A move with n~ = 0 goes first.
            value = where(to_mask(in_amaf[block_of(start) + block]), value, math.inf)
        value = where(allowed, value, -math.inf)
        store(scores, first, value)
        best = where(value > best, value, best)
    return _break_tie(scores, highest(best), frame.rng)


@kernel
def _shared_by_action(search: Search, frame: Frame, reference: int) -> Any:
    """The reference's visits, totals and set of AMAF codes, and where action 0 is in them.

    Where codes are not actions, the legal moves' entries are first copied into action order.
    """
    shared, seen = search.tree.shared, search.tree.amaf_codes[reference]
    visits, totals = shared.visits[reference], shared.totals[reference]
    start = frame.player * search.codes_per_player
    if not frame.coded or search.rule == UCT:
        return visits, totals, seen, start
    copy, in_amaf = search.path.by_action, search.path.in_amaf
    for block in range(len(in_amaf)):
        legal, found = np.int64(to_bits(load(frame.legal, block * LANES) != 0)), 0
        while legal:
            lane = lowest_bit(legal)
            action = block * LANES + lane
            code = start + frame.codes[action]
            copy.visits[0, action], copy.totals[0, action] = visits[code], totals[code]
            found |= (seen[block_of(code)] >> lane_of(code) & 1) << lane
            legal &= legal - 1
        in_amaf[block] = found
    return copy.visits[0], copy.totals[0], in_amaf, 0


@kernel
def _urge(search: Search, player: int, visits: int) -> float:
    """C sqrt(ln N), with C scaled as if the player's returns so far ran from 0 to 1."""
    if search.exploration == 0 or visits == 0:
        return 0.0
    spread = search.highest[player] - search.lowest[player]
    scale = spread if spread > 0 else max(abs(search.highest[player]), 1.0)
    shared = search.rule != UCT  # they value untried moves too, so they count from 1
    return search.exploration * scale * math.sqrt(math.log(visits + shared))


@kernel
def _single(vector: Vector) -> Vector:
    return convert(vector, np.float32)


@kernel
def _break_tie(scores: np.ndarray, best: float, rng: Random) -> int:
    """One of the actions that score `best`, each as likely as the others."""
    if best == -math.inf:
        raise ValueError("The game is not over, but the player to move has no legal move.")
    ties, action, first = 0, 0, 0
    while first < len(scores):
        tied = to_bits(load(scores, first) == best)
        ties += popcount(tied)
        action = first + lowest_bit(tied) if tied else action
        first += LANES
    if ties == 1:
        return action
    skip = below(rng, ties)
    for first in range(0, len(scores), LANES):
        tied = to_bits(load(scores, first) == best)
        if skip < popcount(tied):
            return first + nth_bit(tied, skip)
        skip -= popcount(tied)
    return action
