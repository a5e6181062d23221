"""What a capture wins in chess, once the other side has answered it. Units are pawns."""

import numpy as np

from mcps_adapters.twins.chess.geometry import KING, PAWN, QUEEN, int64
from mcps_adapters.twins.chess.rules import attackers, is_last_rank, king_of, toggle
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.vectors import lowest_bit
from mcps_envs.rules import State

WORTH = np.array([0.0, 1, 3.25, 3.35, 5.1, 9.75, 100])  # [piece]
_LEAST_GAIN = 0.2  # so that a knight for a bishop is no gain


@entry
def exchange(state: State, source: int, target: int, promotion: int) -> float:
    """Static exchange evaluation: both sides capture on the target, cheapest first, or stop."""
    piece, total = int64(state.board[source]), WORTH[state.board[target]]
    if piece == PAWN and is_last_rank(target):
        piece, total = promotion, total + WORTH[promotion] - WORTH[PAWN]
    player, occupied = state.player, state.sides[0] | state.sides[1]
    least, most = -np.inf, np.inf
    while True:
        player, occupied = 1 - player, occupied ^ 1 << source
        least, most = may_stop(player == state.player, total, least, most)
        takers = attackers(state, player, target, occupied)
        if not takers or least >= most:
            return max(least, min(total, most))
        total += WORTH[piece] if player == state.player else -WORTH[piece]
        source = _cheapest(state, takers)
        piece = int64(state.board[source])


@kernel
def may_stop(is_mover: bool, total: float, least: float, most: float) -> tuple[float, float]:
    """What each side can be sure of, once one of them has had the choice to stop at this total."""
    if is_mover:
        return max(least, min(total, most)), most
    return least, min(most, max(total, least))


@kernel
def _cheapest(state: State, pieces: int) -> int:
    kind = int64(PAWN)
    while not pieces & state.pieces[kind]:
        kind += 1
    return lowest_bit(pieces & state.pieces[kind])


@entry
def capture(state: State, within: int) -> bool:
    """Make the legal capture on these squares whose exchange wins most, if there is one that wins.

    Only the pieces and the player change, so no other move may follow but by this function.
    """
    mover, occupied = state.player, state.sides[0] | state.sides[1]
    king, left = king_of(state, mover), within & state.sides[1 - mover] & ~state.pieces[KING]
    best, source, target = _LEAST_GAIN, -1, -1
    while left:
        square = lowest_bit(left)
        left ^= 1 << square
        takers = (
            attackers(state, mover, square, occupied) if WORTH[state.board[square]] > best else 0
        )
        if not takers:
            continue
        taker = _cheapest(state, takers)
        checks = attackers(
            state, 1 - mover, square if taker == king else king, occupied ^ 1 << taker
        )
        gain = 0.0 if checks & ~(1 << square) else exchange(state, taker, square, int64(QUEEN))
        if gain > best:
            best, source, target = gain, taker, square
    if source < 0:
        return False
    piece, victim = int64(state.board[source]), int64(state.board[target])
    becomes = int64(QUEEN) if piece == PAWN and is_last_rank(target) else piece
    toggle(state, 1 - mover, victim, target)
    toggle(state, mover, piece, source)
    toggle(state, mover, becomes, target)
    state.player = 1 - mover
    return True
