"""Solving a small position of a compiled game outright, by alpha-beta to the end of the game.

That makes no playouts and keeps no tree, so it proves far more in the same time than a tree search.
"""

import math
from typing import NamedTuple

import numpy as np

from mcps_adapters.frame import MAX_MARKS, is_duel
from mcps_adapters.root import Root
from mcps_adapters.settings import Settings
from mcps_agents.search.alphabeta import loop as alphabeta
from mcps_envs.rules import GAME_OVER

_MOST_MOVES = 2_000_000  # that one attempt makes, in under a second
_SLOTS = 2**18
_PROBES = 16  # random games, which tell whether an attempt is worth making


class Solution(NamedTuple):
    value: float
    action: int  # as an index into the action space


class Exhaustive:
    """It solves positions of the game that it was made for."""

    def __init__(self, root: Root) -> None:
        self._game = root.new_game(Settings(proves=True, keys="state"))
        self._minimax = alphabeta.new_minimax(self._game, MAX_MARKS - 1, _SLOTS)

    def solve(self, root: Root, likeliest: int) -> Solution | None:
        """A forced win or loss, if one is within reach. The move `likeliest` is tried first."""
        game, frame, minimax = self._game, self._game.frame, self._minimax
        game.load(root)
        with game.searching():
            if not is_duel(frame) or not self._seems_small():
                return None
            game.restart()
            game.mark(0)
            minimax.history[:] = 0
            minimax.history[frame.player, likeliest] = 1
            alphabeta.set_root(minimax, frame, _MOST_MOVES)
            alphabeta.start(minimax, len(minimax.plies))
            minimax.advance(game)
        if minimax.ply >= 0 or abs(minimax.value) != alphabeta.WIN:
            return None
        value = math.copysign(frame.max_return, minimax.value)
        return Solution(value, minimax.action) if game.omits_nothing_above(value) else None

    def _seems_small(self) -> bool:
        """By Knuth's estimate (1975). A proof needs all moves of one side, and one of the other.

        Random games end sooner than well played ones, so the longest counts. One that outlasts the
        deepest search is too long even if its moves are forced, and may never end.
        """
        game, frame, rng = self._game, self._game.frame, np.random.default_rng(0)
        for _ in range(_PROBES):
            game.restart()
            size, length = 1.0, 0
            while frame.player != GAME_OVER:
                legal = np.flatnonzero(frame.legal)
                game.play(int(legal[rng.integers(len(legal))]))
                size, length = size * math.sqrt(len(legal)), length + 1
                if size > _MOST_MOVES or length >= MAX_MARKS or not frame.certain:
                    return False
        return True
