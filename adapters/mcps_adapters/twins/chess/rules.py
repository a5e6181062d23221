"""The rules of chess, with every draw claimed as soon as it can be, as PettingZoo does.

A move must list the replies, to see whether it ended the game, so the state keeps that list.
The unused ends of its lists stay zero, as `reuse` knows a position by its bytes.
The large functions are entries: a kernel would be compiled again into each of its callers.
"""

import numpy as np

from mcps_adapters.twins.chess.geometry import (
    BISHOP,
    EMPTY,
    KING,
    KING_REACH,
    KNIGHT,
    KNIGHT_REACH,
    LIGHT_SQUARES,
    MIRROR,
    PAWN,
    PAWN_REACH,
    QUEEN,
    ROOK,
    bishop_reach,
    decode,
    encode,
    int64,
    reach,
    rook_reach,
)
from mcps_envs import GAME_OVER, new_state
from mcps_envs.games.stones import win
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random, below, mix
from mcps_envs.native.vectors import lowest_bit, popcount
from mcps_envs.rules import State

NO_SQUARE = -1
FIFTY_MOVES = 100  # of both players together
_MOST_MOVES = 15 * 27 + 8  # of fifteen queens and a king

EMPTY_BOARD = new_state(
    2,
    board=(np.int8, (64,)),  # [square] -> the piece on it
    pieces=(np.int64, (KING + 1,)),  # [piece] -> its squares, for both players
    sides=(np.int64, (2,)),  # [player] -> their squares
    castling=np.int64,  # the squares of the rooks that may still castle
    en_passant=np.int64,  # the square on which a pawn can be taken so, or NO_SQUARE
    clock=np.int64,  # the moves since a capture or a pawn's move
    placement=np.int64,  # a hash of the pieces on their squares (Zobrist, 1970)
    history=(np.int64, (FIFTY_MOVES + 2,)),  # the keys of the positions since then, and this one's
    num_positions=np.int64,
    has_repeated=np.bool_,  # whether any of them stands twice
    moves=(np.int16, (_MOST_MOVES,)),  # the legal actions
    num_moves=np.int64,
)


@kernel
def legal_moves(state: State, mask: np.ndarray) -> None:
    for place in range(state.num_moves):
        mask[state.moves[place]] = 1


@kernel
def random_move(state: State, rng: Random) -> int:
    return int64(state.moves[below(rng, state.num_moves)])


@kernel
def key(state: State) -> int:
    """Draws depend on the clock, and on how often each position has stood since it began."""
    total = state.clock + 3 * state.history[state.num_positions - 1]
    for place in range(state.num_positions):
        total += int64(mix(np.uint64(state.history[place])))
    return total


@entry
def piece_and_target(state: State, action: int) -> int:
    """A move's code, in `range(6 * 64)`."""
    source, target, _ = decode(state.player, action)
    return 64 * (state.board[source] - PAWN) + target


@entry
def play(state: State, action: int) -> None:
    mover = state.player
    _move_pieces(state, action)
    state.player = 1 - mover
    arrive(state)
    if state.num_moves == 0 and is_in_check(state):
        win(state, mover)
    elif state.num_moves == 0 or _is_dead(state) or _can_claim_draw(state):
        state.player = GAME_OVER


@entry
def arrive(state: State) -> None:
    """List the moves of a new position, and add it to the history."""
    _list_moves(state)
    key = _key(state.placement, state.castling, state.en_passant)
    state.history[state.num_positions] = key
    state.num_positions += 1
    state.has_repeated |= _occurrences(state, key, 0) > 1


@kernel
def toggle(state: State, player: int, piece: int, square: int) -> None:
    """Put a piece on an empty square, or take it off again."""
    state.board[square] ^= piece
    state.pieces[piece] ^= 1 << square
    state.sides[player] ^= 1 << square
    state.placement ^= _hash(player, piece, square)


@kernel
def king_of(state: State, player: int) -> int:
    return lowest_bit(state.pieces[KING] & state.sides[player])


@entry
def attackers(state: State, player: int, square: int, occupied: int) -> int:
    """The player's pieces that would attack a square, if only those in `occupied` were left."""
    pieces = state.pieces
    found = PAWN_REACH[1 - player, square] & pieces[PAWN]
    found |= KNIGHT_REACH[square] & pieces[KNIGHT] | KING_REACH[square] & pieces[KING]
    found |= bishop_reach(square, occupied) & (pieces[BISHOP] | pieces[QUEEN])
    found |= rook_reach(square, occupied) & (pieces[ROOK] | pieces[QUEEN])
    return found & state.sides[player] & occupied


@kernel
def is_in_check(state: State) -> bool:
    mover, occupied = state.player, state.sides[0] | state.sides[1]
    return attackers(state, 1 - mover, king_of(state, mover), occupied) != 0


@kernel
def _move_pieces(state: State, action: int) -> None:
    mover = state.player
    source, target, promotion = decode(mover, action)
    piece, victim = int64(state.board[source]), _victim(state, source, target)
    state.clock += 1
    if piece == PAWN or state.board[victim] != EMPTY:
        for place in range(state.num_positions):
            state.history[place] = 0
        state.clock, state.num_positions, state.has_repeated = 0, 0, False
    if state.board[victim] != EMPTY:
        toggle(state, 1 - mover, int64(state.board[victim]), victim)
    state.castling = _castling_after(state, source, target)
    toggle(state, mover, piece, source)
    toggle(state, mover, promotion if piece == PAWN and is_last_rank(target) else piece, target)
    passed = (source + target) >> 1
    if piece == KING and abs(target - source) == 2:
        for square in (passed, source + 3 if target > source else source - 4):
            toggle(state, mover, int64(ROOK), square)
    state.en_passant = passed if piece == PAWN and abs(target - source) == 16 else NO_SQUARE


@kernel
def is_last_rank(square: int) -> bool:
    return not 8 <= square < 56


@kernel
def _victim(state: State, source: int, target: int) -> int:
    """The square of the piece that a move would take."""
    is_en_passant = target == state.en_passant and state.board[source] == PAWN
    return target ^ 8 if is_en_passant else target


@kernel
def _castling_after(state: State, source: int, target: int) -> int:
    home_rank = 0xFF << MIRROR * state.player if state.board[source] == KING else 0
    return state.castling & ~(1 << source | 1 << target | home_rank)


@kernel
def _list_moves(state: State) -> None:
    mover, own = state.player, state.sides[state.player]
    king, occupied = king_of(state, mover), state.sides[0] | state.sides[1]
    # Out of check, only the king and the pieces that it looks at along a line can expose it.
    is_checked, left, can_pass = is_in_check(state), own, False
    doubtful = own if is_checked else bishop_reach(king, occupied) | rook_reach(king, occupied)
    for place in range(state.num_moves):
        state.moves[place] = 0
    state.num_moves = 0
    while left:
        source = lowest_bit(left)
        left ^= 1 << source
        piece = int64(state.board[source])
        targets = reach(piece, mover, source, occupied) & ~own
        if piece == PAWN:
            targets = _pawn_targets(state, source, targets, occupied)
        elif piece == KING and not is_checked:
            targets |= _castling_targets(state, king, occupied)
        while targets:
            target = lowest_bit(targets)
            targets ^= 1 << target
            victim = _victim(state, source, target)
            if piece == KING or victim != target or doubtful >> source & 1:
                after = occupied & ~(1 << source | 1 << victim) | 1 << target
                threats = attackers(state, 1 - mover, target if piece == KING else king, after)
                if threats & ~(1 << target):
                    continue
            can_pass |= victim != target
            least = KNIGHT if piece == PAWN and is_last_rank(target) else QUEEN
            for promotion in range(least, QUEEN + 1):
                state.moves[state.num_moves] = encode(mover, source, target, promotion)
                state.num_moves += 1
    if not can_pass:  # so it does not tell positions apart
        state.en_passant = NO_SQUARE


@kernel
def _pawn_targets(state: State, source: int, attacked: int, occupied: int) -> int:
    forward, prey = 8 - 16 * state.player, occupied
    if state.en_passant != NO_SQUARE:
        prey |= 1 << state.en_passant
    pushes = 1 << source + forward & ~occupied
    if pushes and (source ^ MIRROR * state.player) < 16:
        pushes |= 1 << source + 2 * forward & ~occupied
    return attacked & prey | pushes


@kernel
def _castling_targets(state: State, king: int, occupied: int) -> int:
    """For a king that is not in check. Whether the target is safe is asked later."""
    targets, rooks = 0, state.castling & state.sides[state.player]
    if rooks:
        rooks &= rook_reach(king, occupied)
    while rooks:
        rook = lowest_bit(rooks)
        rooks ^= 1 << rook
        step = 1 if rook > king else -1
        if not attackers(state, 1 - state.player, king + step, occupied):
            targets |= 1 << king + 2 * step
    return targets


@kernel
def _is_dead(state: State) -> bool:
    """Whether no mate is possible: with one knight, or with bishops on one colour only."""
    pieces = state.pieces
    if pieces[PAWN] | pieces[ROOK] | pieces[QUEEN]:
        return False
    if pieces[KNIGHT]:
        return popcount(pieces[KNIGHT] | pieces[BISHOP]) == 1
    return pieces[BISHOP] & LIGHT_SQUARES == 0 or pieces[BISHOP] & ~LIGHT_SQUARES == 0


@kernel
def _can_claim_draw(state: State) -> bool:
    """By fifty moves or a third repetition, either now or with the next move."""
    if not state.has_repeated and state.clock < FIFTY_MOVES - 1:
        return False
    now = state.history[state.num_positions - 1]
    if state.clock >= FIFTY_MOVES or _occurrences(state, now, 0) >= 3:
        return True
    mover = state.player
    for place in range(state.num_moves):
        source, target, _ = decode(mover, int64(state.moves[place]))
        piece = int64(state.board[source])
        if piece != PAWN and state.board[target] == EMPTY:
            placement = state.placement ^ _hash(mover, piece, source) ^ _hash(mover, piece, target)
            key = _key(placement, _castling_after(state, source, target), int64(NO_SQUARE))
            if state.clock == FIFTY_MOVES - 1 or _occurrences(state, key, 1) >= 2:
                return True
    return False


@kernel
def _occurrences(state: State, key: int, moves_ago: int) -> int:
    """How often a position has stood, with the player to move who was so `moves_ago`."""
    count = 0
    for place in range(state.num_positions - 1 - moves_ago, -1, -2):
        count += state.history[place] == key
    return count


@kernel
def _hash(player: int, piece: int, square: int) -> int:
    return int64(mix(np.uint64((2 * piece + player) * 64 + square)))


@kernel
def _key(placement: int, castling: int, en_passant: int) -> int:
    """All that makes two positions the same, but for the player to move."""
    return placement ^ castling ^ (en_passant + 1) << 8
