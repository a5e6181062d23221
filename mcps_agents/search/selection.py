"""The selection rules. Each values `LANES` moves at once."""

import math
from typing import Any

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.algorithm import MCPS, PUCT, UCT
from mcps_agents.search.shortlist import BONUS, LOSSES, fill, fill_hints
from mcps_agents.search.state import Search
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
    """Q + C sqrt(ln N / n), where `urge` is C sqrt(ln N)."""
    n, total = _single(direct[0]), _single(direct[1])
    return (total + urge * sqrt(n)) / n


def _selector(options: bool) -> Any:
    """Without `options`, the compiler drops every line that they guard."""

    @kernel
    def select(search: Search, frame: Frame) -> int:
        """The legal action of highest value at the end of the path."""
        tree, path, rule, bias = search.tree, search.path, search.rule, np.float32(search.bias)
        node, reference = path.nodes[path.depth], path.reference
        urge = np.float32(_urge(search, frame.player, tree.nodes[node].visits))
        legal, hints, edges = frame.legal, path.hints, tree.direct
        edge_blocks = tree.directories[tree.nodes[node].directory]
        table, row, amaf_codes = tree.shared, reference, tree.amaf_codes[reference]
        start, blocks = frame.player * search.codes_per_player, len(edge_blocks)
        if frame.coded:  # codes are not in the order of the actions, so work on a copy that is
            short = search.shortlist
            blocks = fill(short, frame, tree, node, reference, start)
            if options:
                fill_hints(short, frame, hints)
            legal, hints, edges, edge_blocks = short.legal, short.hints, short.direct, short.blocks
            table, row, amaf_codes, start = short.shared, 0, short.amaf_codes, 0

        direct_visits, direct_totals = edges.visits, edges.totals
        shared_visits, shared_totals = table.visits[row], table.totals[row]
        scores, best = path.scores, repeat(np.float32(-math.inf))
        first_play, head_start = np.float32(math.inf), np.float32(1)
        if options:
            first_play, head_start = np.float32(search.first_play), np.float32(search.head_start)
        for block in range(blocks):
            first, edge = block * LANES, edge_blocks[block]
            direct = load(direct_visits, edge), load(direct_totals, edge)
            if options:
                direct = _with_virtual_losses(search, frame, direct, load(hints, (LOSSES, first)))
            if rule >= UCT:
                value = where(direct[0] == 0, first_play, uct_value(direct, urge))
            else:
                tried = to_mask(amaf_codes[block_of(start) + block])  # n~ > 0
                shared = load(shared_visits, start + first), load(shared_totals, start + first)
                if rule == MCPS and bias == 0:
                    value = mcps_value(direct, shared)
                else:  # MCPS with limited trust is GRAVE's formula on its own statistics
                    value = grave_value(direct, shared, bias)
                if options:  # a thread can see `tried` before the counts, and so divide 0 by 0
                    tried &= value == value
                value = where(tried, value, first_play)
                if unlikely(urge != 0):
                    value += urge / sqrt(_single(direct[0]) + head_start)
            if options:
                value = _with_bonus(rule, value, direct[0], load(hints, (BONUS, first)))
            value = where(load(legal, first) != 0, value, -math.inf)
            store(scores, first, value)
            best = where(value > best, value, best)
        chosen = _break_tie(scores[: blocks * LANES], highest(best), frame.rng)
        return frame.listed[chosen] if frame.coded else chosen

    return select


select, select_with_options = _selector(False), _selector(True)


@kernel
def _with_virtual_losses(
    search: Search, frame: Frame, direct: Estimate, losses: Vector
) -> Estimate:
    if not search.crew.virtual_loss:
        return direct
    worst = search.lowest[frame.player] if search.lowest[frame.player] < math.inf else 0.0
    return direct[0] + convert(losses, np.int32), direct[1] + convert(losses, np.float64) * worst


@kernel
def _with_bonus(rule: int, value: Vector, visits: Vector, bonus: Vector) -> Vector:
    """PUCT's bonus is c P sqrt(N), over 1 + n. Under the other rules it fades more slowly."""
    if rule <= UCT:
        return value + bonus / sqrt(_single(visits) + 1)
    if rule == PUCT:
        return value + bonus / (_single(visits) + 1)
    return 0 - _single(visits)  # flat Monte Carlo takes the moves in turn


@kernel
def scale_of(search: Search, player: int) -> float:
    """The range of the player's returns so far, which the constants take to be 1."""
    spread = search.highest[player] - search.lowest[player]
    if spread > 0:
        return spread
    return max(abs(search.highest[player]), 1.0) if spread == 0 else 1.0


@kernel
def _urge(search: Search, player: int, visits: int) -> float:
    """C sqrt(ln N)."""
    if search.exploration == 0 or visits == 0 or search.rule > UCT:
        return 0.0
    shared = search.rule != UCT  # they value untried moves too, so they count from 1
    return search.exploration * scale_of(search, player) * math.sqrt(math.log(visits + shared))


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
