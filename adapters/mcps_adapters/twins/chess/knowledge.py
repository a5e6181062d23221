"""What `strong` knows of chess: material, exchanges, and how to corner a king. Units are pawns."""

import numpy as np

from mcps_adapters.twins.chess.geometry import (
    EMPTY,
    KING,
    KING_REACH,
    KNIGHT,
    MIRROR,
    PAWN,
    QUEEN,
    decode,
    int64,
    reach,
)
from mcps_adapters.twins.chess.rules import FIFTY_MOVES, attackers, is_last_rank, king_of
from mcps_envs import Knowledge
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.vectors import lowest_bit, popcount
from mcps_envs.rules import State

_WORTH = np.array([0.0, 1, 3, 3, 5, 9, 100])  # [piece]
_MOBILITY = np.array([0, 0, 0.05, 0.04, 0.03, 0.01, 0])  # [piece], for each square that it attacks
_HALF_A_WIN = 6.0  # the lead that is valued so
_ENDGAME = 10.0  # with less in pieces against it, a king comes out
_FROM_CENTRE = np.array([abs(s % 8 - 3.5) + abs(s // 8 - 3.5) - 1 for s in range(64)])  # 0 to 6
_MOST_RATING, _RATING_OF_PAWN, _RATING_OF_CHECK = 0.3, 0.05, 0.03


@entry
def evaluate(state: State, values: np.ndarray) -> None:
    """The lead after the mover's best capture. Even a large one gains by growing."""
    mover = state.player
    best = 0.0
    for place in range(state.num_moves):
        source, target, promotion = decode(mover, int64(state.moves[place]))
        if state.board[target] != EMPTY or (state.board[source] == PAWN and is_last_rank(target)):
            best = max(best, _exchange(state, source, target, promotion))
    lead = best + _standing(state, mover) - _standing(state, 1 - mover)
    lead *= 1 - state.clock / (2 * FIFTY_MOVES)  # so that the leader makes progress
    values[mover] = lead / (abs(lead) + _HALF_A_WIN)
    values[1 - mover] = -values[mover]


@kernel
def rate_moves(state: State, ratings: np.ndarray) -> None:
    """By the material that a move wins or loses on its target, and for a check."""
    mover, occupied = state.player, state.sides[0] | state.sides[1]
    king = king_of(state, 1 - mover)
    for place in range(state.num_moves):
        action = int64(state.moves[place])
        source, target, promotion = decode(mover, action)
        gain = _RATING_OF_PAWN * _exchange(state, source, target, promotion)
        checks = reach(int64(state.board[source]), mover, target, occupied) >> king & 1
        ratings[action] = max(-_MOST_RATING, min(gain, _MOST_RATING)) + _RATING_OF_CHECK * checks


@entry
def _exchange(state: State, source: int, target: int, promotion: int) -> float:
    """Static exchange evaluation: both sides capture on the target, cheapest first, or stop."""
    piece, total = int64(state.board[source]), _WORTH[state.board[target]]
    if piece == PAWN and is_last_rank(target):
        piece, total = promotion, total + _WORTH[promotion] - _WORTH[PAWN]
    player, occupied = state.player, state.sides[0] | state.sides[1]
    least, most = -np.inf, np.inf  # that each side can be sure of, by stopping
    while True:
        player, occupied = 1 - player, occupied ^ 1 << source
        if player == state.player:
            least = max(least, min(total, most))
        else:
            most = min(most, max(total, least))
        takers = attackers(state, player, target, occupied)
        if not takers or least >= most:
            return max(least, min(total, most))
        total += _WORTH[piece] if player == state.player else -_WORTH[piece]
        piece = int64(PAWN)
        while not takers & state.pieces[piece]:
            piece += 1
        source = lowest_bit(takers & state.pieces[piece])


@entry
def _standing(state: State, player: int) -> float:
    """A player's material, the freedom of their pieces, and the place of their king."""
    occupied, left = state.sides[0] | state.sides[1], state.sides[player] & ~state.pieces[KING]
    king, other_king = king_of(state, player), king_of(state, 1 - player)
    score = force = opposed = 0.0
    for piece in range(KNIGHT, QUEEN + 1):
        force += _WORTH[piece] * popcount(state.pieces[piece] & state.sides[player])
        opposed += _WORTH[piece] * popcount(state.pieces[piece] & state.sides[1 - player])
    is_endgame, covered = opposed < _ENDGAME, KING_REACH[king]
    while left:
        square = lowest_bit(left)
        left ^= 1 << square
        kind = int64(state.board[square])
        attacked = reach(kind, player, square, occupied)
        covered |= attacked
        score += _WORTH[kind] + _MOBILITY[kind] * popcount(attacked & ~state.sides[player])
        if kind == PAWN:
            advance = ((square ^ MIRROR * player) >> 3) - 1
            score += (0.05 if is_endgame else 0.01) * advance**2 - 0.02 * _FROM_CENTRE[square]
    score += 0.05 * popcount(covered & KING_REACH[other_king])
    if not is_endgame:
        return score + 0.05 * _FROM_CENTRE[king]
    if force >= opposed + 4:  # enough to mate: drive the king to a corner, and follow it
        apart = abs((king & 7) - (other_king & 7)) + abs((king >> 3) - (other_king >> 3))
        return score + 2 + 0.3 * _FROM_CENTRE[other_king] - 0.15 * apart
    return score - 0.05 * _FROM_CENTRE[king]


KNOWLEDGE = Knowledge(
    evaluate=evaluate,
    rate_moves=rate_moves,
    tuning={"trust": 1, "exploration": 0.1, "first_play_margin": 0.0},
)
