"""Where chess pieces can go, and how `chess_v6` numbers a move.

Square `8 * rank + file` is a bit of a 64-bit word, from a1 = 0 to h8 = 63. Words are signed, so
that they mix with numba's other integers.
"""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numba import types

from mcps_envs.native.compiler import kernel
from mcps_envs.native.internals import cgutils
from mcps_envs.native.vectors import lowest_bit, operation

int64: Any = (
    np.int64
)  # numba compiles a function anew for each type, and each constant, it is given

EMPTY, PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(7)

# An action is a piece's square and one of 73 planes: 56 moves of a queen, 8 of a knight, and 9
# promotions to less than a queen. Black's actions see the board with its ranks mirrored.
PLANES, UNDERPROMOTIONS = 73, 64
NUM_ACTIONS = 64 * PLANES
MIRROR = 56  # `square ^ MIRROR` is on the same file and the opposite rank

Step = tuple[int, int]  # in files and ranks
_NEAR = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]
_LEAPS = [(x, y) for x in range(-2, 3) for y in range(-2, 3) if abs(x * y) == 2]
_PLANE_STEPS = [
    *((x * distance, y * distance) for distance in range(1, 8) for x, y in _NEAR),
    *_LEAPS,
    *((x, 1) for x in (-1, 0, 1) for _piece in (KNIGHT, BISHOP, ROOK)),
]


def as_word(squares: int) -> int:
    """A set of squares, given as Python's unbounded integer, in the range of a signed word."""
    return squares - (squares >> 63 << 64)


def _after(square: int, step: Step) -> int | None:
    file, rank = square % 8 + step[0], square // 8 + step[1]
    return 8 * rank + file if 0 <= file < 8 and 0 <= rank < 8 else None


def _reach(steps: Iterable[Step]) -> list[int]:
    """For each square, the set of those that one of the steps leads to."""
    steps = list(steps)
    targets = ([_after(square, step) for step in steps] for square in range(64))
    return [as_word(sum(1 << to for to in each if to is not None)) for each in targets]


def _rays(*directions: Step) -> np.ndarray:
    """[direction, square]. The given directions lead to higher squares. Their opposites follow."""
    both = [*directions, *((-x, -y) for x, y in directions)]
    return np.array([_reach((x * n, y * n) for n in range(1, 8)) for x, y in both], np.int64)


def _number_moves() -> tuple[np.ndarray, ...]:
    actions, moves = np.zeros((64, 64), np.int16), np.zeros((3, NUM_ACTIONS), np.int8)
    for source, (plane, step) in itertools.product(range(64), enumerate(_PLANE_STEPS)):
        if (target := _after(source, step)) is not None:
            action = (8 * (source % 8) + source // 8) * PLANES + plane
            promotion = QUEEN if plane < UNDERPROMOTIONS else KNIGHT + (plane - UNDERPROMOTIONS) % 3
            moves[:, action] = source, target, promotion
            if promotion == QUEEN:
                actions[source, target] = action
    return actions, *moves


_ACTIONS, _SOURCES, _TARGETS, _PROMOTIONS = _number_moves()
KING_REACH, KNIGHT_REACH = np.array([_reach(_NEAR), _reach(_LEAPS)], np.int64)
PAWN_REACH = np.array([_reach([(-1, y), (1, y)]) for y in (1, -1)], np.int64)  # [player, square]
_DIAGONALS, _LINES = _rays((1, 1), (-1, 1)), _rays((1, 0), (0, 1))
_H8 = as_word(1 << 63)
LIGHT_SQUARES = as_word(sum(1 << square for square in range(64) if (square + square // 8) % 2))


@kernel
def encode(player: int, source: int, target: int, promotion: int) -> int:
    """The action of a move. One that promotes nothing is given `QUEEN`."""
    action = int64(_ACTIONS[source ^ MIRROR * player, target ^ MIRROR * player])
    if promotion == QUEEN:
        return action
    sideways = (target & 7) - (source & 7)
    return action - action % PLANES + UNDERPROMOTIONS + 3 * (sideways + 1) + promotion - KNIGHT


@kernel
def decode(player: int, action: int) -> tuple[int, int, int]:
    """A move's source and target, and what a pawn would become by it."""
    flip = MIRROR * player
    return _SOURCES[action] ^ flip, _TARGETS[action] ^ flip, int64(_PROMOTIONS[action])


@operation
def _highest_bit(word: Any) -> Any:
    return types.int64, lambda out, w: out.builder.xor(
        out.builder.ctlz(w, cgutils.false_bit), w.type(63)
    )


@kernel
def _slide(rays: np.ndarray, square: int, occupied: int) -> int:
    """The squares along four rays, each up to and with the first piece in its way."""
    reach = 0
    for up in range(2):
        # No ray leads up from h8 or down from a1, so they stand in where nothing is in the way.
        ray = rays[up, square]
        reach |= ray ^ rays[up, lowest_bit(ray & occupied | _H8)]
        ray = rays[up + 2, square]
        reach |= ray ^ rays[up + 2, _highest_bit(ray & occupied | 1)]
    return reach


@kernel
def bishop_reach(square: int, occupied: int) -> int:
    return _slide(_DIAGONALS, square, occupied)


@kernel
def rook_reach(square: int, occupied: int) -> int:
    return _slide(_LINES, square, occupied)


@kernel
def reach(piece: int, player: int, square: int, occupied: int) -> int:
    """The squares that a piece attacks."""
    if piece == PAWN:
        return PAWN_REACH[player, square]
    if piece == KNIGHT:
        return KNIGHT_REACH[square]
    if piece == KING:
        return KING_REACH[square]
    diagonal = bishop_reach(square, occupied) if piece != ROOK else 0
    return diagonal | (rook_reach(square, occupied) if piece != BISHOP else 0)
