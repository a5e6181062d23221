"""How well one side stands in chess, by the rules of thumb of any textbook. Units are pawns.

Most terms have one weight for the middlegame and one for the endgame, and the pieces that are left
tell how to mix the two. Tables are from White's side.
"""

import numpy as np

from mcps_adapters.twins.chess.exchanges import WORTH
from mcps_adapters.twins.chess.geometry import (
    BISHOP,
    KING,
    KING_REACH,
    KNIGHT,
    MIRROR,
    PAWN,
    PAWN_REACH,
    QUEEN,
    ROOK,
    as_word,
    int64,
    reach,
)
from mcps_adapters.twins.chess.rules import king_of
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.vectors import lowest_bit, popcount
from mcps_envs.rules import State

_RANKS, _FILES = np.divmod(np.arange(64), 8)
_OFF_FILE, _OFF_RANK = abs(_FILES - 3.5) - 0.5, abs(_RANKS - 3.5) - 0.5  # from 0 to 3
_FROM_CENTRE = _OFF_FILE + _OFF_RANK
_APART = np.maximum(abs(_RANKS - _RANKS[:, None]), abs(_FILES - _FILES[:, None]))  # for a king
_ALL_PIECES = 2 * (2 * WORTH[KNIGHT : ROOK + 1].sum() + WORTH[QUEEN])

_USUAL_MOVES = np.array([0, 0, 4, 6, 6, 12, 0])  # [piece]
_MOBILITY = np.array([0, 0, 0.05, 0.05, 0.03, 0.015, 0])  # [piece], for each move beyond those
_MENACE = np.array([0, 0, 2, 2, 3, 5, 0])  # [piece], if it attacks squares near the enemy king
_PASSED = np.array([0, 0.08, 0.1, 0.25, 0.5, 0.9, 1.5, 0])  # [rank], in the endgame


def _places() -> np.ndarray:
    """`[middlegame or endgame, piece, square]`."""
    places, is_at_home = np.zeros((2, KING + 1, 64)), _RANKS == 0
    for_each_step = np.array([0.11, 0.03, -0.02, -0.01])[_OFF_FILE.astype(int)]
    places[0, PAWN] = (_RANKS - 1).clip(0, 2) * for_each_step - 0.15
    places[1, PAWN] = 0.03 * _RANKS
    places[:, KNIGHT] = 0.2 - 0.08 * _FROM_CENTRE
    places[:, BISHOP] = 0.08 - 0.03 * _FROM_CENTRE
    places[0, [KNIGHT, BISHOP]] -= 0.1 * is_at_home
    places[:, ROOK] = 0.15 * (_RANKS == 6) - 0.02 * _OFF_FILE + [[-0.1], [0.25]]
    places[1, QUEEN] = 0.3 - 0.05 * _FROM_CENTRE
    safety = np.array([0.2, 0.3, 0.15, -0.1, 0, -0.1, 0.35, 0.2])[_FILES]
    places[0, KING] = safety - 0.25 * _RANKS.clip(max=4)
    places[1, KING] = 0.3 - 0.11 * _FROM_CENTRE
    return places


def _sets(belongs: np.ndarray) -> np.ndarray:
    """`[player, square]` -> a set of squares, given White's as `[square, other square]`."""
    mirrored = np.arange(64) ^ MIRROR
    tables = belongs, belongs[mirrored][:, mirrored]
    words = [[sum(1 << int(n) for n in np.flatnonzero(row)) for row in each] for each in tables]
    return np.array([[*map(as_word, each)] for each in words], np.int64)


_PLACES = _places()
_ACROSS, _AHEAD = abs(_FILES - _FILES[:, None]), _RANKS - _RANKS[:, None]
_OWN_FILE, _NEXT_FILES = _sets(_ACROSS == 0)[0], _sets(_ACROSS == 1)[0]
_IN_ITS_WAY = _sets((_ACROSS <= 1) & (_AHEAD > 0))
_SHELTER = _sets((_ACROSS <= 1) & (_AHEAD > 0) & (_AHEAD <= 2))


@entry
def standing(state: State, player: int) -> tuple[float, int]:
    """The player's score, and the squares that they attack."""
    own, other_king = state.sides[player], king_of(state, 1 - player)
    occupied, pawns = state.sides[0] | state.sides[1], state.pieces[PAWN]
    unsafe, near_king = own | _pawn_attacks(state, 1 - player), KING_REACH[other_king]
    near_king |= _SHELTER[1 - player, other_king]
    always = middle = end = 0.0  # the terms that count in every phase, and in each of the two
    left, attacked, menace, menacing = own, 0, 0, 0
    while left:
        square = lowest_bit(left)
        left ^= 1 << square
        piece, place = int64(state.board[square]), square ^ MIRROR * player
        targets = reach(piece, player, square, occupied)
        attacked |= targets
        middle, end = middle + _PLACES[0, piece, place], end + _PLACES[1, piece, place]
        if piece == PAWN:
            weakness, promise = _pawn(state, player, square)
            always = always + WORTH[PAWN] - weakness
            middle, end = middle + 0.4 * promise, end + promise
        elif piece == KING:  # it wants pawns in front of it, and one on its own file
            middle += 0.14 * min(popcount(_SHELTER[player, square] & pawns & own), 3)
            middle -= 0.25 * (not _OWN_FILE[square] & pawns & own)
        else:
            extra_moves = popcount(targets & ~unsafe) - _USUAL_MOVES[piece]
            always += WORTH[piece] + _MOBILITY[piece] * extra_moves
            if piece == ROOK and not _OWN_FILE[square] & pawns & own:
                middle += 0.15 if _OWN_FILE[square] & pawns else 0.35  # a half-open or open file
            if targets & near_king:
                menace += _MENACE[piece] + popcount(targets & near_king)
                menacing += 1
    if menacing > 1 and state.pieces[QUEEN] & own:  # an attack on the king
        middle += min(0.003 * menace**2, 3.0)
    always += 0.4 * (popcount(state.pieces[BISHOP] & own) > 1)  # the pair of bishops
    # The enemy pieces that a pawn attacks
    always += 0.35 * popcount(_pawn_attacks(state, player) & state.sides[1 - player] & ~pawns)
    mine, theirs = force(state, player), force(state, 1 - player)
    if theirs < WORTH[ROOK] and mine >= theirs + 4:  # drive the king to a corner, and follow it
        distance = _APART[king_of(state, player), other_king]
        always += 2 + 0.3 * _FROM_CENTRE[other_king] - 0.2 * distance
    return always + end + min((mine + theirs) / _ALL_PIECES, 1.0) * (middle - end), attacked


@kernel
def force(state: State, player: int) -> float:
    """The worth of the player's pieces, without pawns."""
    total = 0.0
    for piece in range(KNIGHT, QUEEN + 1):
        total += WORTH[piece] * popcount(state.pieces[piece] & state.sides[player])
    return total


@kernel
def _pawn(state: State, player: int, square: int) -> tuple[float, float]:
    """How weak it is, by being isolated or doubled, and what it promises if it is passed."""
    pawns = state.pieces[PAWN]
    own, theirs = pawns & state.sides[player], pawns & state.sides[1 - player]
    way, is_guarded = _IN_ITS_WAY[player, square], PAWN_REACH[1 - player, square] & own != 0
    is_doubled = way & _OWN_FILE[square] & own != 0
    weakness = 0.12 * (not _NEXT_FILES[square] & own) + 0.15 * is_doubled - 0.06 * is_guarded
    if is_doubled or way & theirs:
        return weakness, 0.0
    stop = square + 8 - 16 * player  # the square in front, which should be free and near its king
    escort = 2 * _APART[stop, king_of(state, 1 - player)] - _APART[stop, king_of(state, player)]
    share = (0.5 if state.board[stop] else 0.8) + 0.06 * escort
    return weakness, share * _PASSED[(square ^ MIRROR * player) >> 3]


@kernel
def _pawn_attacks(state: State, player: int) -> int:
    pawns = state.pieces[PAWN] & state.sides[player]
    west, east = pawns & ~_OWN_FILE[0], pawns & ~_OWN_FILE[7]
    return west >> 9 | east >> 7 if player else west << 7 | east << 9
