"""The compiled rules of Hex, and its playouts."""

import numpy as np

from mcps_envs.games import tunings
from mcps_envs.games.hex.connections import must_play
from mcps_envs.games.hex.features import FEATURES
from mcps_envs.games.hex.grid import joined_to
from mcps_envs.games.hex.knowledge import answers, informed_point, rate_moves, share_bridges
from mcps_envs.games.stones import (
    empty_points,
    key,
    new_board,
    observe,
    win,
)
from mcps_envs.native.bitboards import (
    Bitboard,
    count,
    nth_point,
    pack,
    random_point,
    random_subset,
    read,
    single,
    some,
    to_flags,
)
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random, below
from mcps_envs.native.vectors import store
from mcps_envs.rules import Knowledge, Rules, State


def new_game(size: int, swap: bool) -> State:
    # `rooted` holds stones of each player that are known to be connected to their first edge.
    state = new_board(size, {"rooted": (2,), "first_edge": (2,), "far_edge": (2,)}, swap=np.bool_)
    grid, words = np.arange(size * size).reshape(size, size), len(state.points)
    state.first_edge = pack(grid[0], words), pack(grid[:, 0], words)
    state.far_edge = pack(grid[-1], words), pack(grid[:, -1], words)
    state.swap = swap
    return state


@kernel
def connects(state: State, player: int) -> bool:
    """Bring `rooted` up to date, and tell whether it has reached the player's far edge."""
    stones = read(state.stones, player)
    rooted = read(state.rooted, player) | (stones & read(state.first_edge, player))
    rooted = joined_to(state, rooted, stones)
    store(state.rooted, player, rooted)
    return some(rooted & read(state.far_edge, player))


@kernel
def may_swap(state: State) -> bool:
    return state.swap and state.moves == 1


@kernel
def legal_moves(state: State, mask: np.ndarray) -> None:
    to_flags(empty_points(state), mask, 0)
    if may_swap(state):
        mask[state.board_size * state.board_size] = 1


@kernel
def play(state: State, action: int) -> None:
    player, point = state.player, action
    stones = read(state.stones, player)
    if action == state.board_size * state.board_size:
        first = nth_point(read(state.stones, 0), 0)
        point = first % state.board_size * state.board_size + first // state.board_size
        store(state.stones, 0, stones)  # White has no stone yet, so this clears Black's
        store(state.rooted, 0, stones)
    store(state.stones, player, stones | single(stones, point))
    state.player, state.moves, state.last_move = 1 - player, state.moves + 1, point
    if count(stones) + 1 >= state.board_size and connects(state, player):  # fewer cannot cross
        win(state, player)


@kernel
def random_move(state: State, rng: Random) -> int:
    empty = empty_points(state)
    if may_swap(state) and below(rng, count(empty) + 1) == 0:
        return state.board_size * state.board_size
    return random_point(empty, rng)


@kernel
def finish(state: State, rng: Random, played: np.ndarray) -> bool:
    """Fill the board at once. A connection can never be cut, so the winner is the same."""
    if state.swap and state.moves < 2:
        return False
    empty = empty_points(state)
    return _fill(state, empty, random_subset(empty, (count(empty) + 1) >> 1, rng), played)


@kernel
def _fill(state: State, empty: Bitboard, share: Bitboard, played: np.ndarray) -> bool:
    """Give the mover their share of the empty cells, and the opponent the rest."""
    player = state.player
    to_flags(share, played, (player, 0))
    to_flags(empty ^ share, played, (1 - player, 0))
    store(state.stones, player, read(state.stones, player) | share)
    win(state, player if connects(state, player) else 1 - player)
    return True


@kernel
def informed_finish(state: State, rng: Random, played: np.ndarray) -> bool:
    """Fill the board so that every bridge holds. One under attack is first mended by a move."""
    if (state.swap and state.moves < 2) or some(answers(state)):
        return False
    player, empty = state.player, empty_points(state)
    black, white = share_bridges(state, rng)
    rest = empty & ~(black | white)
    share = random_subset(rest, (count(rest) + 1) >> 1, rng) | (white if player else black) & empty
    return _fill(state, empty, share, played)


@entry
def is_won(state: State) -> bool:
    return connects(state, 0) | connects(state, 1)


RULES = Rules(
    legal_moves=legal_moves,
    play=play,
    random_move=random_move,
    finish=finish,
    observe=observe,
    key=key,
    max_return=1,
    knowledge=Knowledge(
        random_move=informed_point,
        finish=informed_finish,
        rate_moves=rate_moves,
        must_play=must_play,
        tuning=tunings.HEX,
        features=FEATURES,
    ),
)
