"""Reading a ladder: a chase in which every move is an atari."""

from mcps_envs.games.go.chains import beside, reach_at
from mcps_envs.native.bitboards import Bitboard, count, nth_point, read, single, some
from mcps_envs.native.compiler import kernel
from mcps_envs.rules import State

_MOST_STEPS = 64  # twice as many as cross the largest board


@kernel
def _chain(state: State, seeds: Bitboard, stones: Bitboard) -> Bitboard:
    while True:
        grown = (seeds | beside(state, seeds)) & stones
        if not some(grown ^ seeds):
            return seeds
        seeds = grown


@kernel
def _can_capture(state: State, prey: Bitboard, hunters: Bitboard, empty: Bitboard) -> bool:
    """Whether a chain that touches the prey is in atari itself."""
    touching = beside(state, prey) & hunters
    while some(touching):
        chain = _chain(state, single(prey, nth_point(touching, 0)), hunters)
        if count(beside(state, chain) & empty) < 2:
            return True
        touching &= ~chain
    return False


@kernel
def is_caught(state: State, owner: int, point: int, atari: Bitboard) -> bool:
    """Whether the chain on `point` dies if it runs from its last liberty.

    `atari` is the hunter's move that has left it one, or nothing if it had only one. The hunter
    always drives it to where it gains the least, so the reading needs no branches.
    """
    stones, hunters = read(state.stones, owner), read(state.stones, 1 - owner) | atari
    prey, points = reach_at(state, owner, point) & stones, read(state.points, 0)
    for _ in range(_MOST_STEPS):
        empty = points & ~(stones | hunters)
        if _can_capture(state, prey, hunters, empty):
            return False
        stones |= beside(state, prey) & empty
        prey = _chain(state, prey, stones)
        liberties = beside(state, prey) & empty & ~stones
        if count(liberties) != 2:
            return count(liberties) < 2
        one = single(prey, nth_point(liberties, 0))
        other, room = liberties ^ one, empty & ~stones & ~liberties
        gain_at_one = count(beside(state, _chain(state, one, stones | one)) & room)
        gain_at_other = count(beside(state, _chain(state, other, stones | other)) & room)
        hunters |= one if gain_at_one > gain_at_other else other
    return False
