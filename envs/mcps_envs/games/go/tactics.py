"""Captures, escapes and self-atari on the board of `chains.py`."""

from mcps_envs.games.go.chains import beside, capturing_moves, cross, reach_at
from mcps_envs.games.stones import east, empty_points, west
from mcps_envs.native.bitboards import (
    Bitboard,
    backward,
    count,
    forward,
    nth_point,
    read,
    single,
    some,
)
from mcps_envs.native.compiler import kernel
from mcps_envs.rules import State


@kernel
def joined_reach(state: State, player: int, point: int) -> Bitboard:
    """The reach that the player's chain would have after a stone on `point`."""
    reach = cross(state, point)
    for side in range(4):
        reach |= reach_at(state, player, state.neighbours[point, side])
    return reach


@kernel
def liberties_after(state: State, player: int, point: int) -> int:
    """Those of a stone on `point`, leaving aside what it would capture."""
    return count(joined_reach(state, player, point) & empty_points(state)) - 1


@kernel
def self_ataris(state: State, player: int, moves: Bitboard) -> Bitboard:
    """Those of the moves that capture nothing and leave their chain with one liberty."""
    empty, size = empty_points(state), state.board_size
    above, below = forward(empty, size), backward(empty, size)
    left, right = east(state, empty), west(state, empty)
    has_two = above & below | left & right | (above | below) & (left | right)
    doubtful = moves & ~has_two & ~capturing_moves(state, player)
    found = single(empty, -1)
    while some(doubtful):
        point = nth_point(doubtful, 0)
        doubtful ^= single(empty, point)
        found |= single(empty, point if liberties_after(state, player, point) < 2 else -1)
    return found


@kernel
def escapes(state: State, player: int, stones: Bitboard) -> Bitboard:
    """The moves that get some of these stones, which are in atari, out of it."""
    empty = empty_points(state)
    attackers = beside(state, stones) & read(state.stones, 1 - player) & read(state.atari, 0)
    found, exits = single(empty, -1), beside(state, stones) & empty
    while some(attackers):
        reach = reach_at(state, 1 - player, nth_point(attackers, 0))
        found, attackers = found | reach & empty, attackers & ~reach
    return found | exits & ~self_ataris(state, player, exits)


@kernel
def short_of_breath(state: State, player: int, stones: Bitboard) -> tuple[Bitboard, Bitboard]:
    """The liberties of the player's chains among `stones` that have two, and those shared."""
    empty, own = empty_points(state), read(state.stones, player)
    found = shared = single(empty, -1)
    stones &= own
    while some(stones):
        reach = reach_at(state, player, nth_point(stones, 0))
        stones &= ~reach
        if count(reach & empty) == 2:
            found, shared = found | reach & empty, shared | found & reach & empty
    return found, shared


@kernel
def around(state: State, board: Bitboard) -> Bitboard:
    """The points with their eight neighbours, and some bits beyond the board."""
    row = board | east(state, board) | west(state, board)
    return row | forward(row, state.board_size) | backward(row, state.board_size)


@kernel
def last_stone(state: State) -> Bitboard:
    """The point of the last move, or nothing after a pass."""
    points = read(state.points, 0)
    return single(points, state.last_move) & points
