"""A quicker `SteppedGame` for OpenSpiel's games in turns.

OpenSpiel makes a move in under a microsecond, so a Python loop over the legal moves would cost more
than the game does. Here Python only hands over lists of numbers, and compiled code reads them.
A search passes through the same positions again and again, so their lists are kept.
"""

import functools
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from mcps_adapters.errors import EnvError
from mcps_adapters.frame import Frame
from mcps_adapters.openspiel.states import CHANCE, draw_chance
from mcps_adapters.python.counted import count_play
from mcps_adapters.python.game import SteppedGame
from mcps_adapters.settings import Settings
from mcps_envs.checks import STUCK
from mcps_envs.native.compiler import copy_bytes, entry, kernel
from mcps_envs.native.structs import Struct, bind
from mcps_envs.native.vectors import LANES, store
from mcps_envs.rules import GAME_OVER

if TYPE_CHECKING:
    from mcps_adapters.openspiel.route import SpielRoot

_AT_ROOT = -1  # in place of the action just played
_CLOCK_EVERY = 32  # numbers of a playout, as reading the clock costs as much as a move
_MOST_BYTES, _ENTRY_BYTES = 2**25, 400  # of the positions that one search remembers

Known = dict[int, tuple[bytes, int, int, Any]]
"""A position's moves that were played before, with no chance and no reward.

Each has the numbers for `describe`, the next mover, the history's hash, and the next `Known`.
"""


class FrameWriter(Struct):
    """Writes in the frame what Python has put in `numbers`."""

    frame: Frame
    numbers: Annotated[np.ndarray, np.int64, 1]
    # [action]: the code of its next use, at the root and now. See `counted.py`.
    first_codes: Annotated[np.ndarray, np.int32, 1]
    codes: Annotated[np.ndarray, np.int32, 1]


@entry
def describe(writer: FrameWriter) -> None:
    """The numbers: the action just played, the mover, the outcome, a count, the legal actions."""
    frame, numbers = writer.frame, writer.numbers
    if numbers[0] == _AT_ROOT:
        copy_bytes(writer.codes, writer.first_codes)
    else:
        _use_code(writer, numbers[0])
    frame.player, frame.outcome, frame.num_listed = _player(frame, numbers[1]), numbers[2], 0
    for first in range(0, frame.num_actions, LANES):
        store(frame.legal, first, 0)
    for place in range(numbers[3]):
        action = _action(frame, numbers[4 + place])
        if frame.coded and not frame.legal[action]:
            frame.codes[action], frame.listed[frame.num_listed] = writer.codes[action], action
            frame.num_listed += 1
        frame.legal[action] = 1


@entry
def flag_played(writer: FrameWriter) -> None:
    """The numbers: how many follow, and then the player and the action of each move."""
    frame, numbers = writer.frame, writer.numbers
    for place in range(1, numbers[0], 2):
        frame.played[_player(frame, numbers[place]), _use_code(writer, numbers[place + 1])] = 1


@kernel
def _use_code(writer: FrameWriter, action: int) -> int:
    code = writer.codes[_action(writer.frame, action)]
    count_play(writer.codes, action, writer.frame.num_codes)
    return code


@kernel
def _action(frame: Frame, action: int) -> int:
    if not 0 <= action < frame.num_actions:
        raise ValueError("A legal action is outside the game's num_distinct_actions().")
    return action


@kernel
def _player(frame: Frame, player: int) -> int:
    if not 0 <= player < frame.num_players:
        raise ValueError("The current_player() is none of the game's players.")
    return player


@functools.cache
def _packer(count: int) -> Callable[..., bytes]:
    """The quickest way from so many Python integers to their bytes."""
    return struct.Struct(f"{count}q").pack


class SpielGame(SteppedGame):
    is_quick = True

    def __init__(self, root: "SpielRoot", settings: Settings) -> None:
        super().__init__(root, settings)
        numbers = np.zeros(4 + max(self._actions, 2 * settings.horizon), np.int64)
        first_codes, codes = np.tile(np.arange(self._actions, dtype=np.int32), (2, 1))
        self._writer = writer = FrameWriter(
            frame=self.frame, numbers=numbers, first_codes=first_codes, codes=codes
        )
        self._bytes = numbers.data.cast("B")
        self._describe_position = bind(describe, writer)
        self._flag_played = bind(flag_played, writer)

    def load(self, root: "SpielRoot") -> None:  # type: ignore[override]
        super().load(root)
        self._spiel, self._room = root.simulator, _MOST_BYTES
        if root.first_codes:  # the writer takes over the counting
            self._writer.first_codes[:] = root.first_codes
        self._drew, self._weight = self._spiel.has_drawn, 1.0
        self._first, self._from_root = b"", Known()
        self._at_marks: dict[int, tuple[Known, np.ndarray]] = {}

    def restart(self) -> None:
        spiel = self._spiel
        spiel.restart(self._rng)
        self._moves, self._returns, self._line = 0, [0.0] * self._players, []
        self._last_mark = None
        self._known, self._first = self._from_root, self._first or self._position(_AT_ROOT)
        self._bytes[: len(self._first)] = self._first
        self._describe_position()

    def play(self, action: int) -> None:
        self._check_time()
        spiel = self._spiel
        self._line.append(action)
        self._moves += 1
        if action in self._known:
            position, spiel.player, spiel.key, self._known = self._known[action]
            spiel.state.apply_action(action)
        elif not (position := self._play_anew(action)):
            return
        self._bytes[: len(position)] = position
        self._describe_position()

    def mark(self, slot: int) -> None:
        super().mark(slot)
        self._at_marks[slot] = self._known, self._writer.codes.copy()

    def rewind(self, slot: int) -> None:
        super().rewind(slot)
        self._known, self._writer.codes[:] = self._at_marks[slot]

    def _play_anew(self, action: int) -> bytes:
        """The position that the move leads to, which is empty at the end."""
        spiel, known, self._known = self._spiel, self._known, {}
        if (rewards := spiel.step(action)) is not None:
            self._earn(rewards)
            self._paid_early |= spiel.player != GAME_OVER and any(self._returns)
        if spiel.player == GAME_OVER or self._moves >= self._horizon:
            self.frame.player = GAME_OVER
            self.frame.certain = spiel.player == GAME_OVER and not self._drew()
            self.publish()
            return b""
        position = self._position(action)
        if rewards is None and self._room > 0 and not self._drew():
            known[action] = position, spiel.player, spiel.key, self._known
            self._room -= len(position) + _ENTRY_BYTES
        return position

    def _position(self, action: int) -> bytes:
        spiel = self._spiel
        if not (count := len(legal := spiel.state.legal_actions())):
            raise EnvError(STUCK)
        return _packer(4 + count)(action, spiel.player, spiel.outcome(), count, *legal)

    def playout(self) -> None:
        spiel, uniform, moves = self._spiel, self._uniform, list[int]()
        state, player = spiel.state, spiel.player
        if player == GAME_OVER or self._moves >= self._horizon:
            return  # `play` has published the returns
        list_actions, apply, mover = state.legal_actions, state.apply_action, state.current_player
        is_late = self._is_late
        for _ in range(self._horizon - self._moves):
            if not (legal := list_actions()):
                raise EnvError(STUCK)
            apply(action := legal[int(uniform() * len(legal))])
            moves.append(player)
            moves.append(action)
            if (player := mover()) < 0:
                while player == CHANCE:
                    draw_chance(state, spiel.uniform)
                    player = mover()
                if player < 0:
                    break
            if is_late is not None and not len(moves) % _CLOCK_EVERY and is_late():
                self._stop()
                break
        packed = _packer(1 + len(moves))(len(moves), *moves)
        self._bytes[: len(packed)] = packed
        self._flag_played()
        self._moves += len(moves) // 2
        spiel.player = max(player, GAME_OVER)
        if (rewards := spiel.gains()) is not None:
            self._earn(rewards)
        self.publish()
