"""NoGo: no move may capture or be suicide, and whoever cannot move loses."""

from typing import Any

import numpy as np

from mcps_envs.games import chains
from mcps_envs.games.chains import breathing_moves, capturing_moves, place
from mcps_envs.games.stones import StoneEnv, check_size
from mcps_envs.native.bitboards import Bitboard, add_at, random_point, read, some
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random
from mcps_envs.rules import Knowledge, Rules, State


@kernel
def open_to(state: State, player: int) -> Bitboard:
    return breathing_moves(state, player) & ~capturing_moves(state, player)


@kernel
def hand_over(state: State, player: int) -> None:
    chains.turn_or_lose(state, player, open_to(state, player))


@kernel
def play(state: State, action: int) -> None:
    state.moves, state.last_move = state.moves + 1, action
    place(state, state.player, action)
    hand_over(state, 1 - state.player)


@kernel
def informed_move(state: State, rng: Random) -> int:
    """Keep for last the points that the opponent cannot take."""
    legal = read(state.legal, 0)
    contested = legal & open_to(state, 1 - state.player)
    return random_point(contested if some(contested) else legal, rng)


@kernel
def rate_moves(state: State, ratings: np.ndarray) -> None:
    add_at(ratings, read(state.legal, 0) & ~open_to(state, 1 - state.player), -0.3)


@entry
def _resume(state: State, player: int) -> None:
    hand_over(state, player)


RULES = Rules(
    legal_moves=chains.legal_points,
    play=play,
    random_move=chains.random_legal_point,
    max_return=1,
    knowledge=Knowledge(random_move=informed_move, rate_moves=rate_moves),
)


class NoGoEnv(StoneEnv):
    name = "nogo"

    def __init__(self, *, board_size: int = 9, **options: Any) -> None:
        start = chains.new_chain_board(check_size(board_size))
        super().__init__(RULES, start, False, {}, **options)

    def _set_up(self, state: State, black: np.ndarray, white: np.ndarray, player: int) -> None:
        chains.set_up_chains(state, black, white)
        _resume(state, player)
