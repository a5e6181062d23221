"""The selection rules. Each values `LANES` moves at once."""

import math
from typing import Any

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.state import GRAVE, MCPS, Search
from mcps_agents.search.tally import Tally
from mcps_agents.search.tree import edge_block
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random, below
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    convert,
    gather,
    highest,
    load,
    nth_bit,
    popcount,
    repeat,
    sqrt,
    store,
    to_bits,
    where,
)

Estimate = Any  # for annotations: a count n and a reward sum n * Q, as two vectors


@kernel
def mcps_value(direct: Estimate, amaf: Estimate, permutation: Estimate) -> Vector:
    """(n Q + n~ Q~ + n^ Q^) / (n + n~ + n^): the three estimates, weighted by their counts."""
    (n, total), (amaf_n, amaf_total), (permutation_n, permutation_total) = direct, amaf, permutation
    value = (total + amaf_total + permutation_total) / (n + amaf_n + permutation_n)
    return where(amaf_n == 0, math.inf, value)


@kernel
def grave_value(direct: Estimate, amaf: Estimate, bias: float) -> Vector:
    """(1 - b) Q + b Q~ with b = n~ / (n~ + n + bias n~ n), over its common denominator."""
    (n, total), (amaf_n, amaf_total) = direct, amaf
    trust = 1 + bias * amaf_n
    return where(amaf_n == 0, math.inf, (trust * total + amaf_total) / (trust * n + amaf_n))


@kernel
def uct_value(direct: Estimate, urge: float) -> Vector:
    """Q + C sqrt(ln N / n), where `urge` is C sqrt(ln N)."""
    n, total = direct
    return where(n == 0, math.inf, (total + urge * sqrt(n)) / n)


@kernel
def select(search: Search, frame: Frame, node: int, reference: int) -> int:
    """The legal action of highest value at `node`."""
    tree, scores = search.tree, search.path.scores
    urge = _urge(search, frame.player, tree.nodes[node].visits)
    columns = frame.player * search.codes_per_player
    best = repeat(np.float32(-math.inf))
    for first in range(0, len(scores), LANES):
        legal = load(frame.legal, first) != 0
        if frame.coded and not to_bits(legal):  # spares the gathers
            store(scores, first, -math.inf)
            continue
        direct = _row(tree.direct, edge_block(tree, node, first), 0)
        if search.rule == MCPS:
            amaf = _by_code(tree.amaf, reference, frame, columns, first)
            permutation = _by_code(tree.permutation, reference, frame, columns, first)
            value = mcps_value(direct, amaf, permutation)
            if urge:
                value += urge / sqrt(direct[0] + 1)
        elif search.rule == GRAVE:
            amaf = _by_code(tree.amaf, reference, frame, columns, first)
            value = grave_value(direct, amaf, search.bias)
            if urge:
                value += urge / sqrt(direct[0] + 1)
        else:
            value = uct_value(direct, urge)
        value = where(legal, value, -math.inf)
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
    shared = search.rule in (MCPS, GRAVE)  # they value untried moves too, so they count from 1
    return search.exploration * scale * math.sqrt(math.log(visits + shared))


@kernel
def _row(tally: Tally, row: int, column: int) -> Estimate:
    at = (row, column)
    return convert(load(tally.visits, at), np.float32), convert(load(tally.totals, at), np.float32)


@kernel
def _by_code(tally: Tally, row: int, frame: Frame, columns: int, first: int) -> Estimate:
    """The entries for the codes of the actions from `first` on."""
    if not frame.coded:
        return _row(tally, row, columns + first)
    codes = load(frame.codes, first) + columns
    visits, totals = gather(tally.visits, row, codes), gather(tally.totals, row, codes)
    return convert(visits, np.float32), convert(totals, np.float32)


@kernel
def _break_tie(scores: np.ndarray, best: float, rng: Random) -> int:
    """One of the actions that score `best`, each as likely as the others."""
    if best == -math.inf:
        raise ValueError("The game is not over, but the player to move has no legal move.")
    ties = 0
    for first in range(0, len(scores), LANES):
        ties += popcount(to_bits(load(scores, first) == best))
    skip, holder, start, rank = below(rng, ties), np.uint16(0), 0, 0
    for first in range(0, len(scores), LANES):
        tied = to_bits(load(scores, first) == best)
        if skip >= 0:
            holder, start, rank = tied, first, skip
        skip -= popcount(tied)
    return start + nth_bit(holder, rank)
