"""Selection: value every legal move by a rule's formula, and take the best."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mcps_adapters.frame import code_column
from mcps_agents.search.core.moves import Moves, NarrowMoves, by_code, by_edge
from mcps_agents.search.core.state import Search
from mcps_agents.search.storage.edges import edge_of
from mcps_agents.search.storage.memory import WIDE
from mcps_agents.search.storage.statistics import UNPACKED, split
from mcps_agents.search.storage.tree import Tree
from mcps_envs.checks import STUCK
from mcps_envs.native.atomics import subscribe
from mcps_envs.native.compiler import kernel, vectorised_entry
from mcps_envs.native.random import Random, below
from mcps_envs.native.structs import StructType, on_stack, struct_at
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
    store,
    to_bits,
    to_mask,
    where,
)

Terms = tuple[tuple[Callable[..., Vector], StructType], ...]
_FAR = 100  # times their spread, from where returns count as having an offset
_WIDE, _NARROW = Moves._numba_type_, NarrowMoves._numba_type_


@functools.cache
def selector(terms: Terms, has_amaf: bool, is_listed: bool) -> Callable[[Search], None]:
    """The step `select`. Each term is a kernel that gives `moves.value`, and its struct's type."""
    evaluate = _in_turn(terms)

    @kernel
    def score(
        search: Search,
        moves: Moves,
        direct_totals: np.ndarray,
        shared_totals: np.ndarray,
        is_packed: bool,
    ) -> tuple[int, float]:
        """Fill `search.scores`. Return how many places that took, and the highest."""
        tree, frame, path = search.tree, search.frame, search.path
        node, start = path.nodes[path.depth], frame.player * frame.columns
        moves.search, moves.is_listed = search, is_listed
        moves.first_play = search.first_play - moves.offset
        moves.parent_visits, moves.scale = tree.nodes[node].visits, scale_of(tree, frame.player)

        slots, legal = tree.directories[tree.nodes[node].directory], frame.legal
        blocks, scores = len(slots), search.scores
        if is_listed:
            blocks, legal = _list_moves(search, node), search.is_legal
        direct_visits, shared_visits = tree.direct.visits, tree.shared.visits[path.reference]
        amaf_codes, best = tree.amaf_codes[path.reference], repeat(np.float32(-math.inf))

        for block in range(blocks):
            moves.first, moves.slot = block * LANES, slots[block]
            moves.visits = by_edge(moves, direct_visits)
            moves.total = by_edge(moves, direct_totals)
            moves.untried = moves.visits == 0
            if has_amaf:
                moves.shared_visits = by_code(moves, shared_visits, start)
                if is_packed:
                    moves.shared_visits, sums = split(moves.shared_visits)
                    moves.shared_total = convert(sums, moves.total)
                else:
                    moves.shared_total = by_code(moves, shared_totals, start)
                moves.untried = ~to_mask(_codes_among(moves, amaf_codes, start))
            if moves.offset:
                moves.total -= convert(moves.visits, moves.total) * moves.offset
                if has_amaf:
                    moves.shared_total -= convert(moves.shared_visits, moves.total) * moves.offset
            evaluate(moves)
            value = where(load(legal, moves.first) != 0, moves.value, -math.inf)
            store(scores, moves.first, value)
            best = where(value > best, value, best)
        return blocks * LANES, highest(best)

    @vectorised_entry
    def select(search: Search) -> None:
        tree, frame, path = search.tree, search.frame, search.path
        direct, shared, row = tree.direct, tree.shared, path.reference
        is_wide, is_packed = tree.memory.form == WIDE, has_amaf and shared.packed[row] != UNPACKED
        subscribe()
        if is_wide:
            moves, least = on_stack(_WIDE), tree.lowest[frame.player]
            if _FAR * (tree.highest[frame.player] - least) < abs(least) < math.inf:
                moves.offset = least
            places, best = score(search, moves, direct.wide, shared.wide[row], is_packed)
        elif is_packed:  # a call of its own, so that the usual case has no branch in its loop
            places, best = score(search, on_stack(_NARROW), direct.narrow, shared.narrow[row], True)
        else:
            places, best = score(
                search, on_stack(_NARROW), direct.narrow, shared.narrow[row], False
            )
        place = _break_tie(search.scores, places, best, frame.rng)
        path.action = frame.listed[place] if is_listed else place

    return select


@functools.cache
def _in_turn(terms: Terms) -> Callable[[Moves], None]:
    if not terms:
        return kernel(lambda moves: None)
    earlier, (term, kind), place = _in_turn(terms[:-1]), terms[-1], len(terms) - 1

    @kernel
    def evaluate(moves: Moves) -> None:
        earlier(moves)
        moves.value = term(struct_at(moves.search.terms[place], kind), moves)

    return evaluate


@kernel
def scale_of(tree: Tree, player: int) -> float:
    """The range of the player's returns so far."""
    spread = tree.highest[player] - tree.lowest[player]
    if spread > 0:
        return spread
    return max(abs(tree.highest[player]), 1.0) if spread == 0 else 1.0


@kernel
def _list_moves(search: Search, node: int) -> int:
    """Note where the listed moves' statistics are, and return how many blocks they fill."""
    frame, blocks = search.frame, block_of(search.frame.num_listed + LANES - 1)
    store(search.is_legal, (blocks - 1) * LANES, 0)
    for place in range(frame.num_listed):
        action = frame.listed[place]
        block, lane = edge_of(search.tree, node, action)
        search.edges[place] = block * LANES + lane
        search.columns[place] = code_column(frame, action)
        search.is_legal[place] = frame.legal[action]
    return blocks


@kernel
def _codes_among(moves: Moves, codes: np.ndarray, start: int) -> int:
    """A bit for each move whose code is in the set."""
    if not moves.is_listed:
        return np.int64(codes[block_of(start + moves.first)])  # type: ignore[return-value]
    bits = 0
    for lane in range(LANES):
        column = moves.search.columns[moves.first + lane]
        bits |= (codes[block_of(column)] >> lane_of(column) & 1) << lane
    return bits


@kernel
def _break_tie(scores: np.ndarray, places: int, best: float, rng: Random) -> int:
    """One of the places that score `best`, each as likely as the others."""
    if best == -math.inf:
        raise ValueError(STUCK)
    ties, place = 0, 0
    for first in range(0, places, 64):
        tied = _tied(scores, first, places, best)
        ties += popcount(tied)
        place = first + lowest_bit(tied) if tied else place
    if ties == 1:
        return place
    skip = below(rng, ties)
    for first in range(0, places, 64):
        tied = _tied(scores, first, places, best)
        if skip < popcount(tied):
            return first + nth_bit(tied, skip)
        skip -= popcount(tied)
    return place


@kernel
def _tied(scores: np.ndarray, first: int, places: int, best: float) -> int:
    """A bit for each of 64 places."""
    tied: Any = 0
    for part in range(0, 64, LANES):
        tied |= np.int64(to_bits(load(scores, first + part) == best)) << part
    return tied if places - first >= 64 else tied & (1 << places - first) - 1
