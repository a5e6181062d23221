"""Virtual connections in Hex, and the cells in which a player must play to stop them.

A connection joins an edge to a node, which is an empty cell or the first cell of a chain. Its
carrier is the empty cells that it needs. A full one holds even if the opponent moves first, and a
semi-connection only if its owner does. This is H-search (Anshelevich, 2002), cut down to those
that begin at an edge and grow by a step or a bridge. That finds the usual templates and ladders.
"""

from typing import Any, NamedTuple

import numpy as np

from mcps_envs.games.hex.grid import grow, joined_to
from mcps_envs.games.stones import empty_points
from mcps_envs.native.bitboards import (
    Bitboard,
    count,
    first_point,
    read,
    read_like,
    single,
    some,
    to_flags,
    width,
)
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import array_at, stack_bytes
from mcps_envs.native.vectors import lowest_bit, store, zero_bytes
from mcps_envs.rules import State

FULL, SEMI = 0, 1  # the kinds of connection
NEAR, STEPS, LINKS = range(3)  # a node's empty neighbours, the nodes beside it, and those in reach
_MOST = 8  # connections of each kind to one node; the smallest are kept


class Connections(NamedTuple):
    carriers: Any  # [node, kind, slot] -> a bitboard
    sizes: Any  # [node, kind]
    fresh: Any  # [node, kind] -> a bit for each slot that is yet to be lengthened


@kernel
def must_play(state: State, mask: np.ndarray) -> None:
    """Leave the cells that lie in all the opponent's semi-connections from edge to edge."""
    if state.swap and state.moves < 2:
        return
    opponent, empty, cells = 1 - state.player & 1, empty_points(state), state.board_size**2
    stones, words = read(state.stones, opponent), width(empty)
    graph = array_at(stack_bytes(24 * cells * words), (cells, 3, words), np.uint64)
    size = 16 * cells * (_MOST * words + 2)
    first, far = _in(stack_bytes(size), cells, words), _in(stack_bytes(size), cells, words)
    _link(state, graph, stones)
    _spread(state, graph, stones, first, read(state.first_edge, opponent))
    _spread(state, graph, stones, far, read(state.far_edge, opponent))
    region = empty
    for node in range(cells):
        key = single(empty, node) & empty
        region &= _threats(first, far, node, FULL, key)
        if not some(key):
            region &= _threats(first, far, node, SEMI, key) & _threats(far, first, node, SEMI, key)
    for cell in range(cells):
        mask[cell] = 0
    to_flags(region, mask, 0)


@kernel
def _in(memory: int, cells: int, words: int) -> Connections:
    zero_bytes(memory, 32 * cells)
    sizes, fresh = array_at(memory, (cells, 2), np.int64), memory + 16 * cells
    carriers = array_at(fresh + 16 * cells, (cells, 2, _MOST, words), np.uint64)
    return Connections(carriers, sizes, array_at(fresh, (cells, 2), np.int64))


@kernel
def _threats(one: Connections, other: Connections, node: int, kind: int, key: Bitboard) -> Bitboard:
    """The cells that stop each of one edge's connections that meets a full one of the other's."""
    region, is_unstoppable = ~single(key, -1), kind == FULL and not some(key)
    for slot in range(one.sizes[node, kind]):
        carrier = read_like(key, one.carriers, (node, kind, slot))
        for mate in range(other.sizes[node, FULL]):
            rest = read_like(key, other.carriers, (node, FULL, mate))
            if not some(carrier & rest):
                region &= key if is_unstoppable else carrier | rest | key
    return region


@kernel
def _link(state: State, graph: np.ndarray, stones: Bitboard) -> None:
    empty = left = empty_points(state)
    while some(left):
        cell = first_point(left)
        own = single(left, cell)
        near, left = grow(state, own) & empty & ~own, left ^ own
        store(graph, (cell, NEAR), near)
        store(graph, (cell, STEPS), near)
        store(graph, (cell, LINKS), grow(state, near) & empty & ~own)
    left = stones
    while some(left):
        head = first_point(left)
        chain = joined_to(state, single(left, head), stones)
        near, left = grow(state, chain) & empty, left & ~chain
        reach = grow(state, near)
        store(graph, (head, NEAR), near)
        store(graph, (head, STEPS), near)
        store(graph, (head, LINKS), reach & empty | _heads(state, reach & stones & ~chain, stones))
        _join(graph, near, STEPS, single(left, head))
        _join(graph, reach & empty, LINKS, single(left, head))


@kernel
def _join(graph: np.ndarray, cells: Bitboard, part: int, node: Bitboard) -> None:
    while some(cells):
        cell = first_point(cells)
        store(graph, (cell, part), read_like(cells, graph, (cell, part)) | node)
        cells ^= single(cells, cell)


@kernel
def _heads(state: State, some_stones: Bitboard, stones: Bitboard) -> Bitboard:
    """The nodes of the chains that hold these stones."""
    heads = single(stones, -1)
    while some(some_stones):
        chain = joined_to(state, single(stones, first_point(some_stones)), stones)
        heads, some_stones = heads | single(stones, first_point(chain)), some_stones & ~chain
    return heads


@kernel
def _spread(
    state: State, graph: np.ndarray, stones: Bitboard, found: Connections, edge: Bitboard
) -> None:
    """Find the connections from one edge, in waves, so that the small ones come first."""
    nothing = single(edge, -1)
    wave = left = edge & empty_points(state) | _heads(state, edge & stones, stones)
    while some(left):
        _keep(found, first_point(left), FULL, nothing)
        left ^= single(left, first_point(left))
    while some(wave):
        left, wave = wave, nothing
        while some(left):
            node = first_point(left)
            left ^= single(left, node)
            wave |= _lengthen(graph, stones, found, node) & ~left


@kernel
def _lengthen(graph: np.ndarray, stones: Bitboard, found: Connections, node: int) -> Bitboard:
    """The AND rule, for the node's fresh connections. Return the nodes that gain any."""
    key, gained = single(stones, node) & ~stones, single(stones, -1)
    near, steps = read_like(key, graph, (node, NEAR)), read_like(key, graph, (node, STEPS))
    for kind in range(1 if some(key) else 2):  # through an empty cell, a full one becomes a semi
        fresh, found.fresh[node, kind] = found.fresh[node, kind], 0
        while fresh:
            carrier = read_like(key, found.carriers, (node, kind, lowest_bit(fresh)))
            left, fresh = read_like(key, graph, (node, LINKS)) & ~carrier, fresh & fresh - 1
            while some(left):
                target = first_point(left)
                point = single(left, target)
                left, longer = left ^ point, carrier | key
                if not some(point & steps):
                    bridge = near & read_like(key, graph, (target, NEAR)) & ~carrier
                    if count(bridge) < 2:
                        continue
                    for _ in range(2):
                        longer |= single(left, first_point(bridge & ~longer))
                if _add(found, target, kind + some(key), longer, some(point & stones)):
                    gained |= point
    return gained


@kernel
def _add(found: Connections, node: int, kind: int, new: Bitboard, is_chain: bool) -> bool:
    """Whether the node gains anything that can be lengthened."""
    if not _keep(found, node, kind, new):
        return False
    if kind == FULL:
        return True
    # The OR rule: semi-connections that share no cell cannot all be stopped.
    shared, whole, has_pair, gained = new, new, False, is_chain
    for slot in range(found.sizes[node, SEMI]):
        other = read_like(new, found.carriers, (node, SEMI, slot))
        if not some(new & other):
            has_pair, gained = True, _keep(found, node, FULL, new | other) | gained
        elif some(shared & ~other):
            shared, whole = shared & other, whole | other
    if not (has_pair or some(shared)):
        gained |= _keep(found, node, FULL, whole)
    return gained


@kernel
def _keep(found: Connections, node: int, kind: int, new: Bitboard) -> bool:
    """Store a connection, unless one that is as good needs only some of its cells."""
    for better in range(kind + 1):
        for slot in range(found.sizes[node, better]):
            if not some(read_like(new, found.carriers, (node, better, slot)) & ~new):
                return False
    size = place = found.sizes[node, kind]
    largest = count(new)
    for slot in range(size):
        old = read_like(new, found.carriers, (node, kind, slot))
        if not some(new & ~old):
            place = slot
            break
        if size == _MOST and count(old) > largest:
            place, largest = slot, count(old)
    if place == _MOST:
        return False
    store(found.carriers, (node, kind, place), new)
    found.sizes[node, kind] = max(size, place + 1)
    found.fresh[node, kind] |= 1 << place
    return True
