"""PettingZoo's Go, which has the area scoring and simple ko of our own Go's playouts."""

import functools
from typing import Any

import numpy as np

from mcps_envs import Coding
from mcps_envs.games import go, go_rules
from mcps_envs.games.stones import NO_POINT
from mcps_envs.rules import Position, copy_state

BLACK, WHITE = 1, -1

_empty_board = functools.lru_cache(maxsize=16)(go_rules.new_game)


def read(env: Any) -> Position | None:
    game = env._go
    size, komi = len(game.board), float(game.komi)
    if not 2 <= size <= 19:
        return None
    if env.metadata["name"] == "go_v5" and komi.is_integer():
        komi += 0.5  # this version gives a tie to White
    # The stock game has no cap on its length, but a playout needs one: it counts from here.
    state = copy_state(_empty_board(size, komi, 4 * size**2))
    black, white = (np.flatnonzero(game.board == colour) for colour in (BLACK, WHITE))
    ko = NO_POINT if game.ko is None else game.ko[0] * size + game.ko[1]
    go_rules.set_up(state, black, white, int(game.to_play == WHITE), ko)
    state["moves"] = 0
    state["passes"] = bool(game.recent) and game.recent[-1].move is None
    mask = np.zeros(size**2 + 1, np.int8)
    mask[env.next_legal_moves] = 1
    return Position(go.RULES, Coding(None, len(mask)), state, mask)
