"""MAST (Finnsson and Björnsson, 2008): playouts that favour the move codes with the best returns.

It learns during a search from move codes alone, and so suits any game.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from mcps_adapters.frame import Frame
from mcps_envs.native.compiler import entry
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import aligned

_DRAWS = 3  # moves, of which the best is played. Drawing a few costs far less than weighing all.
_PLAYER, _CODE = range(2)


class Lessons(Struct):
    learns: bool
    trail: Annotated[np.ndarray, np.int32, 2]  # [move since the root] -> player, code
    means: Annotated[np.ndarray, np.float64, 2]  # [player, code]
    counts: Annotated[np.ndarray, np.float64, 2]


def new_lessons(frame: Frame) -> Lessons:
    shape = frame.num_players, frame.num_codes
    trail = aligned((frame.horizon, 2), np.int32)
    return Lessons(learns=True, trail=trail, means=np.zeros(shape), counts=np.zeros(shape))


def forget(lessons: Lessons) -> None:
    if lessons.learns:
        lessons.means[:] = lessons.counts[:] = 0


@entry
def note(lessons: Lessons, move: int, player: int, code: int) -> None:
    lessons.trail[move, _PLAYER], lessons.trail[move, _CODE] = player, code


@entry
def merit(lessons: Lessons, player: int, code: int) -> float:
    return lessons.means[player, code] if lessons.counts[player, code] else np.inf


def chooser(draw: Any, code: Any) -> Callable[..., int]:
    """A playout's next move, from a game's two functions of `(game, state)`, compiled or not."""

    def choose(game: Any, state: Any, player: int, move: int) -> int:
        lessons, action = game.lessons, draw(game, state)
        best = merit(lessons, player, code(game, state, action))
        for _ in range(_DRAWS - 1):
            rival = draw(game, state)
            its_merit = merit(lessons, player, code(game, state, rival))
            if its_merit > best:
                action, best = rival, its_merit
        note(lessons, move, player, code(game, state, action))
        return action

    return choose


@entry
def learn(lessons: Lessons, moves: int, returns: np.ndarray) -> None:
    """Take in the playout whose first `moves` are on the trail."""
    trail, means, counts = lessons.trail, lessons.means, lessons.counts
    for move in range(moves):
        player, code = trail[move, _PLAYER], trail[move, _CODE]
        counts[player, code] += 1
        means[player, code] += (returns[player] - means[player, code]) / counts[player, code]
