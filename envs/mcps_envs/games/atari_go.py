"""AtariGo: the first capture wins."""

from typing import Any

import numpy as np

from mcps_envs.games import chains
from mcps_envs.games.chains import non_suicides, place
from mcps_envs.games.stones import StoneEnv, check_size, win
from mcps_envs.native.bitboards import some
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.rules import Rules, State


@kernel
def hand_over(state: State, player: int) -> None:
    chains.turn_or_lose(state, player, non_suicides(state, player))


@kernel
def play(state: State, action: int) -> None:
    player = state.player
    state.moves, state.last_move = state.moves + 1, action
    if some(place(state, player, action)):
        win(state, player)
    else:
        hand_over(state, 1 - player)


@entry
def _resume(state: State, player: int) -> None:
    hand_over(state, player)


RULES = Rules(legal_moves=chains.legal_points, play=play, random_move=chains.random_legal_point)


class AtariGoEnv(StoneEnv):
    name = "atari_go"

    def __init__(self, *, board_size: int = 9, **options: Any) -> None:
        start = chains.new_chain_board(check_size(board_size))
        super().__init__(RULES, start, False, {}, **options)

    def _set_up(self, state: State, black: np.ndarray, white: np.ndarray, player: int) -> None:
        chains.set_up_chains(state, black, white)
        _resume(state, player)
