"""The sliding window of recent playouts, from which the permutation estimate comes.

The playouts' sets of codes are stored twice. Each code has a bitset with one bit for each playout,
to find those that hold a path. Each playout has its own set too, to add up those that were found.
"""

from typing import Annotated

import numpy as np

from mcps_agents.search.storage.statistics import Statistics, count_playout
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    aligned,
    block_of,
    lane_of,
    load,
    lowest_bit,
    padded,
    store,
    to_mask,
    where,
)

# Most games end in a win, a loss or a draw. So the first few results get a number each, by which
# playouts with the same returns are counted together. All further results share the number RARE.
RARE = 4
WORD = 32  # playouts in a word
_BATCH = 512  # sets that are added up at once


class Window(Struct):
    size: int
    added: int  # playouts so far; number `i` has slot `i % size`
    codes: Annotated[np.ndarray, np.uint16, 2]  # [slot] -> a set of codes
    returns: Annotated[np.ndarray, np.float64, 2]  # [slot, player]
    # The same word of `LANES` bitsets lies together, so one vector instruction handles them all.
    bits: Annotated[np.ndarray, np.int32, 3]  # [code // LANES, word, code % LANES]
    results: Annotated[np.ndarray, np.int32, 2]  # [word, number]: a bitset for each result
    numbered: Annotated[np.ndarray, np.float64, 2]  # [number, player] -> a return
    num_numbers: int  # in use, with RARE

    # Scratch space
    matches: Annotated[np.ndarray, np.int32, 1]  # a bitset of playouts
    slots: Annotated[np.ndarray, np.uint32, 1]  # some of those, as a list
    batch: Annotated[np.ndarray, np.uint16, 2]  # sets of codes
    digit: Annotated[np.ndarray, np.uint16, 1]  # one such set


def window_bytes(size: int, players: int, codes: int) -> int:
    sets = 2 * (size + min(size, _BATCH)) * padded(codes // LANES)
    return sets + -(-size // WORD) * 4 * (codes + LANES + 1) + size * (8 * players + 4)


def new_window(size: int, players: int, codes: int) -> Window:
    """`codes` counts the columns of all players together."""
    words, code_set = -(-size // (2 * WORD)) * 2, padded(codes // LANES)
    return Window(
        size=size,
        codes=aligned((size, code_set), np.uint16),
        bits=aligned((codes // LANES, words, LANES), np.int32),
        returns=np.zeros((size, players)),
        results=aligned((words, LANES), np.int32),
        numbered=np.zeros((RARE, players)),
        matches=np.zeros(words, np.int32),
        slots=np.zeros(size, np.uint32),
        batch=aligned((min(size, _BATCH), code_set), np.uint16),
        digit=aligned((code_set,), np.uint16),
    )


@kernel
def add(
    window: Window, codes: np.ndarray, returns: np.ndarray, table: Statistics, row: int
) -> None:
    """Put a playout in place of the oldest, and take that one out of `table[row]`."""
    slot, bits = int(np.uint32(window.added) % np.uint32(window.size)), window.bits
    if window.added >= window.size:
        count_playout(table, row, window.codes[slot], window.returns[slot], -1)
    for first in range(0, window.codes.shape[1], LANES):
        store(window.codes, (slot, first), load(codes, first))
    for block in range(len(bits)):
        _enter(bits[block], slot, codes[block])
    for player in range(len(returns)):
        window.returns[slot, player] = returns[player]
    _enter(window.results, slot, 1 << _number_of(window, returns))
    window.added += 1


@kernel
def freeze(window: Window, path: np.ndarray, table: Statistics, row: int) -> None:
    """Add to each code's cell the playouts that hold it and all of `path`, in any order."""
    words, slots = _match(window, path), window.slots
    for number in range(window.num_numbers):
        found, alike = _list_slots(window, words, number), 1 if number == RARE else _BATCH
        for first in range(0, found, alike):
            _count_alike(window, slots[first : min(first + alike, found)], table, row)


@kernel
def keep(window: Window, held: int, path: np.ndarray, table: Statistics, row: int) -> None:
    """Refill the window with those of its `held` playouts that hold all of `path`, and count them.

    None moves to a later slot, so none is overwritten before it is read.
    """
    window.added = held
    words, window.added = _match(window, path), 0
    for slot in range(words * WORD):
        if window.matches[slot // WORD] >> slot % WORD & 1:
            count_playout(table, row, window.codes[slot], window.returns[slot], 1)
            add(window, window.codes[slot], window.returns[slot], table, row)


@kernel
def _enter(bitsets: np.ndarray, slot: int, lanes: int) -> None:
    """Of `LANES` bitsets, set the slot's bit in those that `lanes` names, and clear the others'."""
    word, bit = np.uint32(slot) // WORD, np.int32(1 << np.uint32(slot) % WORD)
    store(bitsets, word, load(bitsets, word) & ~bit | where(to_mask(lanes), bit, 0))


@kernel
def _number_of(window: Window, returns: np.ndarray) -> int:
    """The number of a result. If it is new it gets the next, until that is RARE."""
    known = window.num_numbers if window.added else 0
    found = new = min(known, RARE)
    for number in range(new):
        is_same = True
        for player in range(len(returns)):
            is_same &= window.numbered[number, player] == returns[player]
        found = number if is_same else found
    if found == new < RARE:
        for player in range(len(returns)):
            window.numbered[found, player] = returns[player]
    window.num_numbers = max(known, found + 1)
    return found


@kernel
def _match(window: Window, path: np.ndarray) -> int:
    """AND the path's bitsets into `matches`. Return how many words that takes, in whole pairs."""
    filled, matches = min(window.added, window.size), window.matches
    words = -(-filled // (2 * WORD)) * 2
    for word in range(words):
        matches[word] = (1 << min(max(filled - word * WORD, 0), WORD)) - 1
    for code in path:
        bitsets, lane = window.bits[block_of(code)], lane_of(code)
        for word in range(words):
            matches[word] &= bitsets[word, lane]
    return words


@kernel
def _list_slots(window: Window, words: int, number: int) -> int:
    """Put the matches whose result has this number in `slots`, and return how many there are."""
    found, matches, results, slots = 0, window.matches, window.results, window.slots
    for word in range(0, words, 2):  # in pairs, as the CPU mispredicts each end of the inner loop
        low = matches[word] & results[word, number]
        high = matches[word + 1] & results[word + 1, number]
        rest = np.int64(np.uint32(low)) | np.int64(high) << WORD
        while rest:
            slots[found] = word * WORD + lowest_bit(rest)
            found, rest = found + 1, rest & (rest - 1)
    return found


@kernel
def _count_alike(window: Window, slots: np.ndarray, table: Statistics, row: int) -> None:
    """Count playouts that have the same returns, with one pass over the row for each doubling.

    All codes' counts are added up in binary, side by side. The lowest digits are a set of codes,
    which counts once. The carries are half as many sets as before, and each counts twice as much.
    """
    codes, batch, returns = window.codes, window.batch, window.returns[slots[0]]
    sets, times = len(slots), 1
    for first in range(0, batch.shape[1], LANES):
        for index in range(sets):
            store(batch, (index, first), load(codes, (slots[index], first)))
    while sets:
        for first in range(0, batch.shape[1], LANES):
            digit = where(sets & 1 == 1, load(batch, (sets - 1, first)), 0)
            for pair in range(sets // 2):
                a, b = load(batch, (2 * pair, first)), load(batch, (2 * pair + 1, first))
                digit, carry = _add_bits(a, b, digit)
                store(batch, (pair, first), carry)
            store(window.digit, first, digit)
        count_playout(table, row, window.digit, returns, times)
        sets, times = sets // 2, 2 * times


@kernel
def _add_bits(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector]:
    """The low and the high bit of `a + b + c`, in each bit position by itself."""
    return a ^ b ^ c, a & b | (a ^ b) & c
