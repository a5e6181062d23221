"""The board of Go, AtariGo and NoGo: chains of stones, their liberties, and captures.

The state keeps each chain's reach, its stones with the points beside them, as a bitboard. The
stones of its colour in there are the chain, and the empty points are its liberties. One more
bitboard has all the stones in atari. From that the legal moves follow in a few shifts, and a move
branches only if it captures or, on a large board, merges chains.
"""

from typing import Any

import numpy as np

from mcps_envs.games.stones import NO_POINT, east, empty_points, new_board, west, win
from mcps_envs.native.bitboards import (
    MIDDLE,
    Bitboard,
    backward,
    forward,
    is_thin,
    label,
    nth_point,
    placed,
    random_point,
    read,
    single,
    some,
    to_flags,
    width,
    words_for,
)
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random
from mcps_envs.native.vectors import store, where
from mcps_envs.rules import State

MOST_POINTS = 384  # those of the largest board, in whole words
NO_CHAIN = 0  # a player's label of a point that is not theirs
_ALL_BITS = 0xFF  # of a label


def new_chain_board(size: int, bitboards: tuple[str, ...], **fields: Any) -> State:
    capacity = min(64 * words_for(size * size), MOST_POINTS)
    state = new_board(
        size,
        {"atari": (), **dict.fromkeys(bitboards, ()), "reach": (2, capacity // 2 + 4)},
        chain_at=(np.uint8, (2, capacity)),
        labels=(np.uint8, (capacity,)),  # for a chain that begins on each point
        neighbours=(np.uint16, (capacity, 4)),
        crosses=(np.uint64, (capacity,)),  # each point's `cross`, as a shape for `placed`
        **fields,
    )
    # Two points side by side can share a label, as their stones are one chain. So it fits a byte.
    rows, columns = np.divmod(np.arange(size * size), size)
    state.labels[: size * size] = 1 + rows * ((size + 1) // 2) + columns // 2
    # Beyond the edge a point is its own neighbour, which is harmless: it is empty when played.
    grid = np.pad(np.arange(size * size).reshape(size, size), 1, mode="edge")
    sides = [grid[:-2, 1:-1], grid[2:, 1:-1], grid[1:-1, :-2], grid[1:-1, 2:]]
    state.neighbours[: size * size] = neighbours = np.stack(sides, axis=-1).reshape(-1, 4)
    offsets = neighbours - np.arange(size * size)[:, None] + MIDDLE
    state.crosses[: size * size] = np.bitwise_or.reduce(1 << offsets, axis=1) | 1 << MIDDLE
    return state


@kernel
def beside(state: State, board: Bitboard) -> Bitboard:
    """The points next to any of these, and some bits beyond the board."""
    rows = forward(board, state.board_size) | backward(board, state.board_size)
    return rows | east(state, board) | west(state, board)


@kernel
def cross(state: State, point: int) -> Bitboard:
    """The point and those next to it."""
    return placed(read(state.points, 0), state.crosses[np.uint32(point)], point)


@kernel
def reach_at(state: State, player: int, point: int) -> Bitboard:
    """The reach of the player's chain on `point`, or nothing if they have no stone there."""
    return read(state.reach, (player & 1, state.chain_at[player & 1, np.uint32(point)]))


@kernel
def place(state: State, player: int, point: int) -> Bitboard:
    """Put down a stone that is no suicide. Take off what it captures, and return that."""
    theirs, atari = read(state.stones, 1 - player), read(state.atari, 0)
    mine = read(state.stones, player) | single(theirs, point)
    empty = read(state.points, 0) & ~(mine | theirs)
    reach = cross(state, point)
    touched = choked = single(mine, NO_POINT)
    for side in range(4):
        neighbour = state.neighbours[np.uint32(point), side]
        reach |= reach_at(state, player, neighbour)
        enemy = reach_at(state, 1 - player, neighbour)
        touched |= enemy
        choked |= where(is_thin(enemy & empty), enemy, 0)
    captured = touched & theirs & atari  # their last liberty was this point
    atari |= choked & theirs
    chain = reach & mine
    store(state.stones, player, mine)
    store(state.reach, (player & 1, _label_chain(state, player, point, chain)), reach)
    if some(captured):
        atari = _take_off(state, 1 - player, captured, atari)
        empty |= captured
    store(state.atari, 0, where(is_thin(reach & empty), atari | chain, atari & ~chain))
    return captured


@kernel
def _label_chain(state: State, player: int, point: int, chain: Bitboard) -> int:
    """Give one label to the chain of a new stone, and return it."""
    name: Any = np.int64(state.labels[np.uint32(point)])
    if width(chain) == 2:  # on a small board, labelling every stone costs less than a branch
        label(state.chain_at, player & 1, chain, name)
        return name
    lowest, highest = _ALL_BITS, NO_CHAIN  # labels of the chains that it joins, the first less 1
    for side in range(4):
        own: Any = np.int64(state.chain_at[player & 1, state.neighbours[np.uint32(point), side]])
        lowest, highest = min(lowest, (own - 1) & _ALL_BITS), max(highest, own)
    name = state.chain_at[player & 1, np.uint32(point)] = highest + (highest == NO_CHAIN) * name
    if lowest + 1 < highest:  # only where chains merge do other stones need a new label
        label(state.chain_at, player & 1, chain, name)
    return name


@kernel
def _take_off(state: State, owner: int, captured: Bitboard, atari: Bitboard) -> Bitboard:
    """Remove captured stones, and return `atari` without them or the chains they were choking."""
    store(state.stones, owner, read(state.stones, owner) ^ captured)
    label(state.chain_at, owner, captured, NO_CHAIN)
    atari &= ~captured
    captors = read(state.stones, 1 - owner)
    relieved = beside(state, captured) & atari
    while some(relieved):
        atari &= ~(reach_at(state, 1 - owner, nth_point(relieved, 0)) & captors)
        relieved &= atari
    return atari


@kernel
def breathing_moves(state: State, player: int) -> Bitboard:
    """The empty points where a stone would have a liberty without capturing."""
    empty, safe = empty_points(state), read(state.stones, player) & ~read(state.atari, 0)
    return empty & beside(state, empty | safe)


@kernel
def capturing_moves(state: State, player: int) -> Bitboard:
    prey = read(state.stones, 1 - player) & read(state.atari, 0)
    return empty_points(state) & beside(state, prey)


@kernel
def non_suicides(state: State, player: int) -> Bitboard:
    """`breathing_moves | capturing_moves`, in half the shifts."""
    empty, atari = empty_points(state), read(state.atari, 0)
    safe, prey = read(state.stones, player) & ~atari, read(state.stones, 1 - player) & atari
    return empty & beside(state, empty | safe | prey)


@kernel
def turn_or_lose(state: State, player: int, legal: Bitboard) -> None:
    """Give `player` the turn with these moves. Having none loses."""
    state.player = player
    store(state.legal, 0, legal)
    if not some(legal):
        win(state, 1 - player)


@kernel
def legal_points(state: State, mask: np.ndarray) -> None:
    to_flags(read(state.legal, 0), mask, 0)


@kernel
def random_legal_point(state: State, rng: Random) -> int:
    return random_point(read(state.legal, 0), rng)


@entry
def _place_all(state: State, black: np.ndarray, white: np.ndarray) -> bool:
    """Whether every chain has a liberty. If so, no stone captures, in whatever order they come."""
    for index in range(len(black) + len(white)):
        player = 0 if index < len(black) else 1
        point = white[index - len(black)] if player else black[index]
        if not some(breathing_moves(state, player) & single(read(state.points, 0), point)):
            return False
        if some(place(state, player, point)):
            return False
    return True


def set_up_chains(state: State, black: np.ndarray, white: np.ndarray) -> None:
    if not _place_all(state, black, white):
        raise ValueError("The position has a chain with no liberty.")
    state.moves = len(black) + len(white)
