"""What a running simulation shows the search, whether the game is compiled or in Python."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated, NamedTuple

import numpy as np
from numba.extending import register_jitable

from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random
from mcps_envs.native.structs import Method, Struct
from mcps_envs.native.vectors import LANES, aligned, load, padded, popcount, store, to_bits
from mcps_envs.rules import new_flags

DEFAULT_HORIZON = 2_000
MAX_MARKS = 128


class Frame(Struct):
    num_players: int
    num_actions: int
    num_codes: int  # for each player
    columns: int  # the same, in whole vectors
    coded: bool  # whether a move's code can differ from its action
    horizon: int  # a simulation stops this many moves after the root
    discount: float  # for each move
    max_return: float  # infinite where it is not known
    rated: bool  # whether there is a `rate`
    rate: Method  # fills `ratings`
    knows_must_play: bool  # whether there is a `must_play`
    must_play: Method  # fills `needed`
    rng: Random

    player: int  # who moves, or GAME_OVER
    outcome: int  # 32 bits that tell apart the positions that chance could have led to
    key: np.uint64  # after `find_key`: a hash of the position, or 0 if the game has none
    certain: bool  # no chance and no horizon so far; valid after `mark` and at the game's end
    weight: float  # what discounting leaves of the next reward
    legal: Annotated[np.ndarray, np.int8, 1]  # [action]
    codes: Annotated[np.ndarray, np.int32, 1]  # [action], if `coded`; always in range
    listed: Annotated[np.ndarray, np.int32, 1]  # the legal actions, if `coded`
    num_listed: int
    ratings: Annotated[np.ndarray, np.float32, 1]  # [action]
    needed: Annotated[np.ndarray, np.int8, 1]  # [action]: the legal moves not known to lose
    played: Annotated[np.ndarray, np.int8, 2]  # [player, code], set by `playout`
    returns: Annotated[np.ndarray, np.float64, 1]  # [player], discounted, since the root


class Line(NamedTuple):
    """Moves that lead on from a root."""

    actions: tuple[int, ...]
    codes: np.ndarray | None = None  # from `code_column`, where the game can tell them


Explored = Callable[[int, int], Iterator[tuple[tuple[int, ...], int, int]]]
"""`(most, least_visits)`: lines of a search tree, each with the player and outcome at its end."""


@register_jitable
def code_column(frame: Frame, action: int) -> int:
    """The code of the mover's action, numbered so that no two players share one."""
    return frame.player * frame.columns + (frame.codes[action] if frame.coded else action)


def is_duel(frame: Frame) -> bool:
    """Whether there are two players, and it is known what a win pays."""
    return frame.num_players == 2 and frame.max_return < math.inf


@kernel
def count_legal(frame: Frame) -> int:
    count = 0
    for first in range(0, frame.num_actions, LANES):
        count += popcount(to_bits(load(frame.legal, first) != 0))
    return count


@kernel
def forget_played(frame: Frame) -> None:
    for player in range(frame.num_players):
        for first in range(0, frame.columns, LANES):
            store(frame.played, (player, first), 0)


@kernel
def check_returns(frame: Frame) -> None:
    for player in range(frame.num_players):
        if abs(frame.returns[player]) > frame.max_return:
            raise ValueError("A player won or lost more than max_return, so proofs would be wrong.")


def new_frame(num_players: int, num_actions: int, num_codes: int | None) -> Frame:
    """With `num_codes=None`, a move's code is its action."""
    return Frame(
        num_players=num_players,
        num_actions=num_actions,
        num_codes=num_codes or num_actions,
        columns=padded(num_codes or num_actions),
        coded=num_codes is not None,
        rng=Random(),
        legal=new_flags(num_actions),
        codes=aligned((padded(num_actions),), np.int32),
        listed=aligned((padded(num_actions),), np.int32),
        ratings=new_flags(num_actions, dtype=np.float32),
        needed=new_flags(num_actions),
        played=new_flags(num_players, num_codes or num_actions),
        returns=np.zeros(num_players),
    )
