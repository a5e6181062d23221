"""Hex: Black joins the top to the bottom, and White the left to the right."""

import string
from typing import Any

import numpy as np

from mcps_envs import checks
from mcps_envs.games.hex.rules import RULES, is_won, new_game
from mcps_envs.games.stones import StoneEnv, check_size
from mcps_envs.native.bitboards import pack
from mcps_envs.rules import GAME_OVER, State


class HexEnv(StoneEnv):
    name = "hex"
    extra_move = "swap"
    _grid = "hexagons"

    def __init__(self, *, board_size: int = 11, swap: bool = False, **options: Any) -> None:
        swap = checks.flag("swap", swap)
        start = new_game(check_size(board_size), swap)
        super().__init__(RULES, start, swap, {"swap": swap}, **options)

    def _set_up(self, state: State, black: np.ndarray, white: np.ndarray, player: int) -> None:
        state.stones = pack(black, len(state.points)), pack(white, len(state.points))
        # The count matters only to the swap, which must find a lone black stone and White to move.
        openings = {(0, 0, 0): 0, (1, 0, 1): 1}
        state.moves = openings.get((len(black), len(white), player), 2)
        state.player = GAME_OVER if is_won(state) else player

    def _labels(self) -> tuple[list[str], list[str]]:
        size = self.board_size
        return list(string.ascii_lowercase[:size]), [str(row + 1) for row in range(size)]
