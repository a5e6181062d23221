"""A whole random playout of Go, with the same odds as `random_move` gives each move.

Working out the legal moves and eyes of the whole board is much of a move's cost. While the board is
open, it is quicker to draw any empty point from a list, and to draw again if that is no move.
"""

from typing import Any

import numpy as np

from mcps_envs.games.go.chains import MOST_POINTS, cross
from mcps_envs.games.go.rules import play, playout_moves, random_move
from mcps_envs.games.stones import empty_points
from mcps_envs.native.bitboards import Bitboard, read, single, some, width, word
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random, below
from mcps_envs.native.structs import array_at, on_stack, stack_bytes
from mcps_envs.native.vectors import lowest_bit
from mcps_envs.rules import GAME_OVER, State

_CROWDED = 0.3  # the share of empty points below which too many of them are eyes
_LONGEST = 4 * MOST_POINTS  # moves. A cycle goes on to `max_moves`, so beyond this a horizon helps.
_RANDOM = Random._numba_type_


@kernel
def finish(state: State, rng: Random, played: np.ndarray) -> bool:
    if state.max_moves - state.moves > _LONGEST:
        return False
    own_rng = on_stack(_RANDOM)  # a copy can stay in a register
    own_rng.state = rng.state
    _play_while_open(state, own_rng, played)
    while state.player != GAME_OVER:
        player, action = state.player & 1, random_move(state, own_rng)
        play(state, action)
        played[player, np.uint32(action)] = 1
    rng.state = own_rng.state
    return True


@kernel
def _play_while_open(state: State, rng: Random, played: np.ndarray) -> None:
    empties = array_at(stack_bytes(2 * MOST_POINTS), (MOST_POINTS,), np.uint16)
    listed, least = _append(empties, 0, empty_points(state)), int(_CROWDED * state.board_size**2)
    while listed > least and state.player != GAME_OVER:
        player, empty, index = state.player & 1, empty_points(state), np.uint32(below(rng, listed))
        point: Any = np.int64(empties[index])
        stone, theirs = single(empty, point), read(state.stones, 1 - player)
        if not some(cross(state, point) & empty & ~stone):  # with a liberty, it is surely a move
            moves = playout_moves(state)
            if not some(moves):
                return
            if not some(moves & stone):
                continue
        play(state, point)
        played[player, np.uint32(point)] = 1
        listed -= 1
        empties[index] = empties[np.uint32(listed)]
        captured = theirs ^ read(state.stones, 1 - player)
        if some(captured):
            listed = _append(empties, listed, captured)


@kernel
def _append(points: np.ndarray, length: int, board: Bitboard) -> int:
    """Add the set's points to a list of this length, and return its new length."""
    for index in range(width(board)):
        rest = np.int64(word(board, index))
        while rest:
            points[np.uint32(length)] = 64 * index + lowest_bit(rest)
            length, rest = length + 1, rest & (rest - 1)
    return length
