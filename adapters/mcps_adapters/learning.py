"""Playout policies that learn during a search from move codes alone, and so suit any game.

MAST (Finnsson and Björnsson, 2008) keeps each code's mean return. Last good reply (Baier and Drake,
2010) keeps the answer to each code that last did well, and forgets it once it does badly.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from mcps_adapters.frame import Frame
from mcps_envs.native.compiler import entry
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import aligned

LEARNERS = {"mast": (True, False), "last_reply": (False, True), "both": (True, True)}
NO_REPLY = -1
_RIVALS = 2  # of a drawn move, under MAST. Drawing a few costs far less than weighing all.
_PLAYER, _CODE, _ACTION = range(3)


class Lessons(Struct):
    learns: bool
    rivals: int
    answers: bool
    trail: Annotated[np.ndarray, np.int32, 2]  # [move since the root] -> player, code, action
    means: Annotated[np.ndarray, np.float64, 2]  # [player, code]
    counts: Annotated[np.ndarray, np.float64, 2]
    replies: Annotated[np.ndarray, np.int32, 2]  # [player, the code just played] -> action
    usual: Annotated[np.ndarray, np.float64, 1]  # [player]: the mean return of all playouts
    playouts: int


def new_lessons(policy: Any, frame: Frame) -> Lessons:
    if policy is None:
        return Lessons()
    (averages, answers), shape = LEARNERS[policy], (frame.num_players, frame.num_codes)
    lessons = Lessons(
        learns=True,
        rivals=_RIVALS * averages,
        answers=answers,
        trail=aligned((frame.horizon, 3), np.int32),
        means=np.zeros(shape),
        counts=np.zeros(shape),
        replies=np.zeros(shape, np.int32),
        usual=np.zeros(frame.num_players),
    )
    forget(lessons)
    return lessons


def forget(lessons: Lessons) -> None:
    if lessons.learns:
        lessons.means[:] = lessons.counts[:] = lessons.usual[:] = lessons.playouts = 0
        lessons.replies[:] = NO_REPLY


@entry
def note(lessons: Lessons, move: int, player: int, code: int, action: int) -> None:
    noted = lessons.trail[move]
    noted[_PLAYER], noted[_CODE], noted[_ACTION] = player, code, action


@entry
def reply(lessons: Lessons, move: int, player: int) -> int:
    if not lessons.answers or move == 0:
        return NO_REPLY
    return lessons.replies[player, lessons.trail[move - 1, _CODE]]


@entry
def merit(lessons: Lessons, player: int, code: int) -> float:
    return lessons.means[player, code] if lessons.counts[player, code] else np.inf


def chooser(draw: Any, code: Any, is_legal: Any) -> Callable[..., int]:
    """A playout's next move, from a game's three functions of `(game, state)`, compiled or not."""

    def choose(game: Any, state: Any, player: int, move: int) -> int:
        lessons = game.lessons
        action = reply(lessons, move, player)
        if action == NO_REPLY or not is_legal(game, state, action):
            action = draw(game, state)
            best = merit(lessons, player, code(game, state, action))
            for _ in range(lessons.rivals):
                rival = draw(game, state)
                its_merit = merit(lessons, player, code(game, state, rival))
                if its_merit > best:
                    action, best = rival, its_merit
        note(lessons, move, player, code(game, state, action), action)
        return action

    return choose


@entry
def learn(lessons: Lessons, moves: int, returns: np.ndarray) -> None:
    """Take in the playout whose first `moves` are on the trail."""
    trail, means, counts, replies = lessons.trail, lessons.means, lessons.counts, lessons.replies
    for move in range(moves):
        player, code, action = trail[move, _PLAYER], trail[move, _CODE], trail[move, _ACTION]
        if lessons.rivals:
            counts[player, code] += 1
            means[player, code] += (returns[player] - means[player, code]) / counts[player, code]
        if lessons.answers and move:
            asked = trail[move - 1, _CODE]
            if returns[player] >= lessons.usual[player]:
                replies[player, asked] = action
            elif replies[player, asked] == action:
                replies[player, asked] = NO_REPLY
    lessons.playouts += 1
    for player in range(len(returns)):
        lessons.usual[player] += (returns[player] - lessons.usual[player]) / lessons.playouts
