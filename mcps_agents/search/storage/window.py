"""The sliding window of recent playouts, from which the permutation estimate comes.

Each move code has a bitset with one bit for each playout in the window. The same word of `LANES`
neighbouring codes lies together, so one vector instruction handles them all.
"""

from typing import Annotated

import numpy as np

from mcps_agents.search.storage.statistics import (
    Statistics,
    count_playout,
    load_totals,
    store_totals,
)
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    aligned,
    block_of,
    convert,
    lane_of,
    load,
    lowest_bit,
    popcount,
    repeat,
    store,
    to_bits,
    to_mask,
    where,
)

WORD = 32  # playouts in a word
GROUP = 4  # words that share a popcount
Tally = tuple[Vector, Vector, Vector]  # bits worth 1, bits worth 2, and a count of fours


class Window(Struct):
    size: int
    added: int  # playouts so far; number `i` has slot `i % size`
    bits: Annotated[np.ndarray, np.int32, 3]  # [code // LANES, word, code % LANES]
    returns: Annotated[np.ndarray, np.float64, 2]  # [slot, player]
    won: Annotated[np.ndarray, np.int32, 2]  # [player, word]: the return was +1
    decided: Annotated[np.ndarray, np.int32, 2]  # [player, word]: it was +1 or -1

    # Scratch space
    evicted: Annotated[np.ndarray, np.uint16, 1]  # a set of codes
    kept: Annotated[np.ndarray, np.uint16, 1]  # another
    words: Annotated[np.ndarray, np.uint32, 1]  # the words that hold a playout matching a path
    matches: Annotated[np.ndarray, np.int32, 1]  # those playouts
    matches_won: Annotated[np.ndarray, np.int32, 1]
    matches_decided: Annotated[np.ndarray, np.int32, 1]


def window_bytes(size: int, players: int, codes: int) -> int:
    return -(-size // WORD) * 4 * (codes + 2 * players + 4) + size * players * 8


def new_window(size: int, players: int, codes: int) -> Window:
    """`codes` counts the columns of all players together."""
    words = -(-size // WORD)
    return Window(
        size=size,
        bits=aligned((codes // LANES, words, LANES), np.int32),
        returns=np.zeros((size, players)),
        won=np.zeros((players, words), np.int32),
        decided=np.zeros((players, words), np.int32),
        evicted=np.zeros(codes // LANES, np.uint16),
        kept=np.zeros(codes // LANES, np.uint16),
        words=np.zeros(words + GROUP, np.uint32),
        matches=np.zeros(words + GROUP, np.int32),
        matches_won=np.zeros(words + GROUP, np.int32),
        matches_decided=np.zeros(words + GROUP, np.int32),
    )


@kernel
def add(
    window: Window, codes: np.ndarray, returns: np.ndarray, table: Statistics, row: int
) -> None:
    """Put a playout in place of the oldest, and take that one out of `table[row]`."""
    slot = np.uint32(window.added) % np.uint32(window.size)
    word, bit = slot >> 5, np.int32(1 << (slot & 31))
    bits, evicted = window.bits, window.evicted
    for block in range(len(bits)):
        old = load(bits, (block, word))
        evicted[block] = to_bits((old & bit) != 0)
        store(bits, (block, word), where(to_mask(codes[block]), old | bit, old & ~bit))
    if window.added >= window.size:
        count_playout(table, row, evicted, window.returns[slot], -1)
    for player in range(len(returns)):
        value = window.returns[slot, player] = returns[player]
        window.won[player, word] = window.won[player, word] & ~bit | bit * (value == 1)
        window.decided[player, word] = window.decided[player, word] & ~bit | bit * (abs(value) == 1)
    window.added += 1


@kernel
def freeze(window: Window, path: np.ndarray, table: Statistics, row: int) -> None:
    """Add to each code's cell the playouts that hold it and all of `path`, in any order."""
    live = _match(window, path)
    players = len(window.won)
    blocks = len(window.bits) // players
    for player in range(players):
        undecided = 0
        for i in range(live):
            match, word = window.matches[i], window.words[i]
            window.matches_won[i] = match & window.won[player, word]
            window.matches_decided[i] = match & window.decided[player, word]
            undecided |= match ^ window.matches_decided[i]
        for block in range(player * blocks, (player + 1) * blocks):
            _count_decided(window, live, block, table, row)
            if undecided:
                _scan_undecided(window, live, block, player, table, row)


@kernel
def keep(window: Window, held: int, path: np.ndarray, table: Statistics, row: int) -> None:
    """Refill the window with those of its `held` playouts that hold all of `path`, and count them.

    None moves to a later slot, so none is overwritten before it is read.
    """
    window.added = held
    live, bits, codes = _match(window, path), window.bits, window.kept
    window.added = 0
    for i in range(live):
        word, rest = window.words[i], np.int64(np.uint32(window.matches[i]))
        while rest:
            for block in range(len(bits)):
                codes[block] = to_bits((load(bits, (block, word)) & (rest & -rest)) != 0)
            returns = window.returns[word * WORD + lowest_bit(rest)]
            count_playout(table, row, codes, returns, 1)
            add(window, codes, returns, table, row)
            rest &= rest - 1


@kernel
def _match(window: Window, path: np.ndarray) -> int:
    """AND the path's bitsets into `matches`, dropping words left empty.

    Return how many remain, once padded to whole groups.
    """
    words, matches, bits = window.words, window.matches, window.bits
    filled = min(window.added, window.size)
    live = (filled + WORD - 1) // WORD
    for word in range(live):
        words[word], matches[word] = word, -1
    if filled % WORD:
        matches[live - 1] = (1 << filled % WORD) - 1
    for depth in range(len(path) - 1, -1, -1):  # the deepest move is the rarest
        block, lane, kept = block_of(path[depth]), lane_of(path[depth]), 0
        for i in range(live):
            word = words[i]
            match = matches[i] & bits[block, word, lane]
            words[kept], matches[kept] = word, match
            kept += match != 0
        live = kept
    while live % GROUP:
        words[live] = matches[live] = 0
        live += 1
    return live


@kernel
def _count_decided(window: Window, live: int, block: int, table: Statistics, row: int) -> None:
    """Wins and losses need no scan: their rewards sum to twice the wins, less the count."""
    bits, words, at = window.bits[block], window.words, (row, block * LANES)
    zeros = repeat(np.int32(0))
    count = wins = zeros, zeros, zeros
    for i in range(0, live, GROUP):
        a, b = load(bits, words[i]), load(bits, words[i + 1])
        group = a, b, load(bits, words[i + 2]), load(bits, words[i + 3])
        count = _tally(count, group, window.matches_decided, i)
        wins = _tally(wins, group, window.matches_won, i)
    lead = convert(2 * _sum(wins) - _sum(count), np.float64)
    store(table.visits, at, load(table.visits, at) + _sum(count))
    store_totals(table, at, load_totals(table, at) + lead)


@kernel
def _tally(tally: Tally, group: tuple[Vector, ...], chosen: np.ndarray, i: int) -> Tally:
    """For each of `LANES` codes, add the chosen playouts of a group of words that hold it.

    Most CPUs have no vector popcount. So words are first added bit by bit, as in Harley and Seal's
    method, and only the carries of a whole group are counted.
    """
    ones, twos, fours = tally
    ones, first = _add_bits(ones, group[0] & chosen[i], group[1] & chosen[i + 1])
    ones, second = _add_bits(ones, group[2] & chosen[i + 2], group[3] & chosen[i + 3])
    twos, carries = _add_bits(twos, first, second)
    return ones, twos, fours + popcount(carries)


@kernel
def _sum(tally: Tally) -> Vector:
    return popcount(tally[0]) + 2 * popcount(tally[1]) + 4 * tally[2]


@kernel
def _add_bits(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector]:
    """The low and the high bit of `a + b + c`, in each bit position by itself."""
    return a ^ b ^ c, a & b | (a ^ b) & c


@kernel
def _scan_undecided(
    window: Window, live: int, block: int, player: int, table: Statistics, row: int
) -> None:
    at = (row, block * LANES)
    count, total = load(table.visits, at), load_totals(table, at)
    for i in range(live):
        word = window.words[i]
        holders = load(window.bits, (block, word))
        rest = np.int64(np.uint32(window.matches[i] ^ window.matches_decided[i]))
        while rest:
            present = (holders & (rest & -rest)) != 0
            reward = window.returns[word * WORD + lowest_bit(rest), player]
            count, total = where(present, count + 1, count), where(present, total + reward, total)
            rest &= rest - 1
    store(table.visits, at, count)
    store_totals(table, at, total)
