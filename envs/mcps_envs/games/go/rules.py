"""The rules of Go with area scoring and simple ko, which is all that playouts obey."""

import numpy as np

from mcps_envs.games.go import chains
from mcps_envs.games.go.chains import beside, non_suicides, place, reach_at
from mcps_envs.games.stones import (
    NO_POINT,
    east,
    empty_points,
    west,
    win,
)
from mcps_envs.native.bitboards import (
    Bitboard,
    backward,
    count,
    forward,
    nth_point,
    pack,
    random_point,
    read,
    single,
    some,
    to_flags,
)
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random
from mcps_envs.rules import GAME_OVER, State


def new_game(size: int, komi: float, max_moves: int, **more: object) -> State:
    """An empty board's state, with `more` fields."""
    fields = {"komi": np.float64, "max_moves": np.int64, "ko": np.int64, "passes": np.int64}
    state = chains.new_chain_board(size, ("border",), **more, **fields)
    grid = np.arange(size * size).reshape(size, size)
    state.border = pack(np.setdiff1d(grid, grid[1:-1, 1:-1]), len(state.points))
    state.komi, state.max_moves, state.ko = komi, max_moves, NO_POINT
    return state


def set_up(state: State, black: np.ndarray, white: np.ndarray, player: int, ko: int) -> None:
    """Put a position on an empty board."""
    chains.set_up_chains(state, black, white)
    state.ko, state.player = ko, player


@kernel
def area(state: State, player: int) -> Bitboard:
    """The player's stones and all the empty points they reach, shared ones included."""
    empty, reached = empty_points(state), read(state.stones, player)
    while True:
        gained = beside(state, reached) & empty & ~reached
        if not some(gained):
            return reached
        reached |= gained


@entry
def black_lead(state: State) -> float:
    return count(area(state, 0)) - count(area(state, 1)) - state.komi  # shared points cancel


@kernel
def legal_points(state: State) -> Bitboard:
    """They are not kept in the state, as most moves of a playout do without them."""
    points = non_suicides(state, state.player & 1)
    return points & ~single(points, state.ko)


@kernel
def legal_moves(state: State, mask: np.ndarray) -> None:
    to_flags(legal_points(state), mask, 0)
    mask[state.board_size * state.board_size] = 1


@kernel
def play(state: State, action: int) -> None:
    player = state.player
    state.moves, state.last_move, state.ko = state.moves + 1, action, NO_POINT
    if action == state.board_size * state.board_size:
        state.passes += 1
    else:
        state.passes = 0
        captured = place(state, player, action)
        if some(captured):
            chain = reach_at(state, player, action) & read(state.stones, player)
            endangered = chain & read(state.atari, 0)
            is_ko = (count(captured) == 1) & (count(endangered) == 1)
            state.ko = nth_point(captured, 0) if is_ko else NO_POINT
    state.player = 1 - player
    if state.passes == 2 or state.moves >= state.max_moves:
        lead = black_lead(state)
        state.player = GAME_OVER
        if lead != 0:
            win(state, 0 if lead > 0 else 1)


@kernel
def true_eyes(state: State, player: int) -> Bitboard:
    """Points walled in by the player, with at most one enemy diagonal, or none on the border."""
    theirs, size = read(state.stones, 1 - player), state.board_size
    gaps = read(state.points, 0) & ~read(state.stones, player)
    right, left = east(state, theirs), west(state, theirs)
    above, below = forward(right | left, size), backward(right | left, size)
    in_one_row = gaps | right & left  # a gap, or a point between two enemies
    is_open = east(state, gaps) | west(state, gaps)
    is_open |= forward(in_one_row, size) | backward(in_one_row, size)
    return ~(is_open | (above & below) | ((above | below) & read(state.border, 0)))


@kernel
def playout_moves(state: State) -> Bitboard:
    return legal_points(state) & ~true_eyes(state, state.player)


@kernel
def random_move(state: State, rng: Random) -> int:
    moves = playout_moves(state)
    return random_point(moves, rng) if some(moves) else state.board_size * state.board_size


@kernel
def narrow(state: State, mask: np.ndarray) -> None:
    """Pass if that wins or only eyes are left. Never offer the opponent a winning second pass."""
    passing, moves = state.board_size * state.board_size, playout_moves(state)
    lead = black_lead(state) * (1 - 2 * state.player)
    can_play_on = False
    for index in range(count(moves)):
        can_play_on |= mask[nth_point(moves, index)] != 0
    if not mask[passing]:
        return
    if not can_play_on or (state.passes == 1 and lead > 0):
        for point in range(passing):
            mask[point] = 0
    elif lead < 0:
        mask[passing] = 0
