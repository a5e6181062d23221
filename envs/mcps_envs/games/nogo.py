"""NoGo: no move may capture or be suicide, and whoever cannot move loses."""

from typing import Any

import numpy as np

from mcps_envs.games import chains
from mcps_envs.games.chains import breathing_moves, capturing_moves, place
from mcps_envs.games.stones import StoneEnv, check_size
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.rules import Rules, State


@kernel
def hand_over(state: State, player: int) -> None:
    legal = breathing_moves(state, player) & ~capturing_moves(state, player)
    chains.turn_or_lose(state, player, legal)


@kernel
def play(state: State, action: int) -> None:
    state.moves, state.last_move = state.moves + 1, action
    place(state, state.player, action)
    hand_over(state, 1 - state.player)


@entry
def _resume(state: State, player: int) -> None:
    hand_over(state, player)


RULES = Rules(legal_moves=chains.legal_points, play=play, random_move=chains.random_legal_point)


class NoGoEnv(StoneEnv):
    name = "nogo"

    def __init__(self, *, board_size: int = 9, **options: Any) -> None:
        start = chains.new_chain_board(check_size(board_size))
        super().__init__(RULES, start, False, {}, **options)

    def _set_up(self, state: State, black: np.ndarray, white: np.ndarray, player: int) -> None:
        chains.set_up_chains(state, black, white)
        _resume(state, player)
