"""What AtariGo and NoGo have in common: Go's board, no pass, and a loss for having no move."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from mcps_envs.games.go import chains
from mcps_envs.games.go.features import PLACEMENT_FEATURES
from mcps_envs.games.stones import StoneEnv, check_size, key, observe
from mcps_envs.rules import Knowledge, Rules, State


def placement_rules(
    play: Callable[..., None],
    informed_move: Callable[..., int],
    rate_moves: Callable[..., None],
    tuning: Mapping[str, object],
) -> Rules:
    return Rules(
        legal_moves=chains.legal_points,
        play=play,
        random_move=chains.random_legal_point,
        observe=observe,
        key=key,
        max_return=1,
        knowledge=Knowledge(
            random_move=informed_move,
            rate_moves=rate_moves,
            tuning=tuning,
            features=PLACEMENT_FEATURES,
        ),
    )


class PlacementEnv(StoneEnv):
    _RULES: ClassVar[Rules]
    _hand_over: ClassVar[Callable[..., None]]  # `(state, player)`, which gives a player the turn

    def __init__(self, *, board_size: int = 9, **options: Any) -> None:
        start = chains.new_chain_board(check_size(board_size), ("legal",))
        start.legal = start.points
        super().__init__(self._RULES, start, False, {}, **options)

    def _set_up(self, state: State, black: np.ndarray, white: np.ndarray, player: int) -> None:
        chains.set_up_chains(state, black, white)
        self._hand_over(state, player)
