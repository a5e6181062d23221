"""The selection rules. Each values `LANES` moves at once."""

import math
from typing import Any

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.shortlist import fill
from mcps_agents.search.state import MCPS, UCT, Search
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random, below
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    block_of,
    convert,
    highest,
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
    tree, rule, bias = search.tree, search.rule, np.float32(search.bias)
    urge = np.float32(_urge(search, frame.player, tree.nodes[node].visits))
    legal, edges, edge_blocks = (
        frame.legal,
        tree.direct,
        tree.directories[tree.nodes[node].directory],
    )
    table, row, amaf_codes = tree.shared, reference, tree.amaf_codes[reference]
    start, blocks = frame.player * search.codes_per_player, len(edge_blocks)
    if frame.coded:  # codes are not in the order of the actions, so work on a copy that is
        short = search.shortlist
        blocks = fill(short, frame, tree, node, reference, start)
        legal, edges, edge_blocks = short.legal, short.direct, short.blocks
        table, row, amaf_codes, start = short.shared, 0, short.amaf_codes, 0

    direct_visits, direct_totals = edges.visits, edges.totals
    shared_visits, shared_totals = table.visits[row], table.totals[row]
    scores, best = search.path.scores, repeat(np.float32(-math.inf))
    for block in range(blocks):
        first = block * LANES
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
            value = where(to_mask(amaf_codes[block_of(start) + block]), value, math.inf)
        value = where(load(legal, first) != 0, value, -math.inf)
        store(scores, first, value)
        best = where(value > best, value, best)
    chosen = _break_tie(scores[: blocks * LANES], highest(best), frame.rng)
    return frame.listed[chosen] if frame.coded else chosen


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
