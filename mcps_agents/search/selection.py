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
    contains,
    convert,
    gather,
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
def grave_value(direct: Estimate, amaf: Estimate, bias: float) -> Vector:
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
def uct_value(direct: Estimate, urge: float) -> Vector:
    """Q + C sqrt(ln N / n), where `urge` is C sqrt(ln N). An untried move goes first."""
    n, total = _single(direct[0]), _single(direct[1])
    return where(n == 0, math.inf, (total + urge * sqrt(n)) / n)


@kernel
def select(search: Search, frame: Frame, node: int, reference: int) -> int:
    """The legal action of highest value at `node`."""
    tree, scores, legal = search.tree, search.path.scores, frame.legal
    rule, bias, coded, codes = search.rule, np.float32(search.bias), frame.coded, frame.codes
    urge = np.float32(_urge(search, frame.player, tree.nodes[node].visits))
    edges, blocks = (
        (tree.direct.visits, tree.direct.totals),
        tree.directories[tree.nodes[node].directory],
    )
    row, amaf_codes = (
        (tree.shared.visits[reference], tree.shared.totals[reference]),
        tree.amaf_codes[reference],
    )
    columns = frame.player * search.codes_per_player
    best = repeat(np.float32(-math.inf))
    for block in range(len(blocks)):
        first = block * LANES
        allowed = load(legal, first) != 0
        if coded and not to_bits(allowed):  # spares the gathers
            store(scores, first, -math.inf)
            continue
        direct = _read(edges, blocks[block])
        if rule == UCT:
            value = uct_value(direct, urge)
        else:
            if coded:
                shared, in_amaf = _gather(row, amaf_codes, load(codes, first) + columns)
            else:
                shared = _read(row, columns + first)
                in_amaf = to_mask(amaf_codes[block_of(columns) + block])
            value = (
                mcps_value(direct, shared) if rule == MCPS else grave_value(direct, shared, bias)
            )
            if unlikely(urge != 0):
                value += urge / sqrt(_single(direct[0]) + 1)
            value = where(in_amaf, value, math.inf)  # a move with n~ = 0 goes first
        value = where(allowed, value, -math.inf)
        store(scores, first, value)
        best = where(value > best, value, best)
    return _break_tie(scores, highest(best), frame.rng)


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
def _read(table: Any, index: int) -> Estimate:
    visits, totals = table
    return load(visits, index), load(totals, index)


@kernel
def _gather(row: Any, amaf_codes: np.ndarray, codes: Vector) -> tuple[Estimate, Vector]:
    visits, totals = row
    return (gather(visits, codes), gather(totals, codes)), contains(amaf_codes, codes)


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
