"""Simulation of a game that runs in Python, one step at a time."""

import contextlib
import math
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mcps_adapters.frame import new_frame
from mcps_adapters.simulator import Simulator
from mcps_envs import checks
from mcps_envs.rules import GAME_OVER, MAX_ACTIONS, MAX_MOVE_CODES, MAX_PLAYERS

_ACTION, _CODE = "A legal action", "A move code (see num_move_codes)"
_STUCK = "The game is not over, but the player to move has no legal move."


class OutOfTime(Exception):
    """Raised from inside a playout, which then counts for nothing."""


class SteppedGame:
    """Drives a `Simulator` for the search, and checks all that passes from it to compiled code."""

    def __init__(self, simulator: Simulator) -> None:
        players, actions, codes = _kind(simulator)
        self._players = checks.integer("The number of players", players, 1, MAX_PLAYERS)
        self._actions = checks.integer("The number of actions", actions, 1, MAX_ACTIONS)
        if codes is not None:
            codes = checks.integer("num_move_codes", codes, 1, MAX_MOVE_CODES)
        self._codes = codes
        self.frame = frame = new_frame(self._players, self._actions, codes)
        # Memory views, as they take single items faster than arrays do.
        self._legal, self._none_legal = frame.legal.data, np.zeros_like(frame.legal).data
        self._played, self._frame_codes = frame.played.data, frame.codes.data
        self._listed = frame.listed.data
        self._frame_returns: Any = frame.returns.data
        self.is_late: Callable[[], bool] | None = None
        self.try_first: int | None = None  # a legal action that the next playout must begin with

    def suits(self, simulator: Simulator) -> bool:
        return _kind(simulator) == (self._players, self._actions, self._codes)

    def load(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._horizon, self._discount = self.frame.horizon, self.frame.discount
        self._rng = np.random.default_rng(int(self.frame.rng.state))
        self._uniform = random.Random(int(self._rng.integers(2**63))).random

    @contextlib.contextmanager
    def searching(self) -> Iterator[None]:
        """Hold this around a search. `OutOfTime` ends it, and it leaves the root in the frame."""
        try:
            with self._simulator.searching():
                with contextlib.suppress(OutOfTime):
                    yield
                self.restart()
        finally:
            self.is_late = None

    def restart(self) -> None:
        first, self.try_first = self.try_first, None
        self._simulator.restart(self._rng)
        self._moves, self._weight, self._returns = 0, 1.0, [0.0] * self._players
        self._describe(_index("The player", self._simulator.player, GAME_OVER, self._players))
        if first is not None:
            self._legal[:] = self._none_legal
            self._legal[first], self._listed[0], self.frame.num_listed = 1, first, 1

    def play(self, action: int) -> None:
        player = self._step(action)
        self._describe(player)
        if player != GAME_OVER:
            self.frame.outcome = int(self._simulator.outcome()) & 0xFFFFFFFF

    def playout(self) -> None:
        # This loop is most of what the planner adds to an env's own time, hence the inline checks.
        simulator, player, played = self._simulator, self.frame.player, self._played
        uniform, step, actions, codes = self._uniform, self._step, self._actions, self._codes
        while player != GAME_OVER:
            legal = simulator.legal_actions()
            if not len(legal):
                raise ValueError(_STUCK)
            code = action = legal[int(uniform() * len(legal))]
            if type(action) is not int or not 0 <= action < actions:
                code = action = _index(_ACTION, action, 0, actions)
            if codes is not None:
                code = simulator.move_code(action)
                if type(code) is not int or not 0 <= code < codes:
                    code = _index(_CODE, code, 0, codes)
            played[player, code] = 1
            player = step(action)
        for player, total in enumerate(self._returns):
            if not math.isfinite(total):
                raise ValueError(f"The env's rewards must be finite, but they sum to {total}.")
            self._frame_returns[player] = total

    def _step(self, action: int) -> int:
        if self.is_late is not None and self.is_late():
            raise OutOfTime
        rewards = self._simulator.step(action)
        if rewards is not None:
            try:
                for player, reward in zip(range(self._players), rewards, strict=True):
                    self._returns[player] += self._weight * float(reward)
            except (TypeError, ValueError):
                raise ValueError(
                    f"Expected {self._players} rewards, a number for each player, not {rewards!r}."
                ) from None
        self._moves += 1
        self._weight *= self._discount
        player = GAME_OVER if self._moves >= self._horizon else self._simulator.player
        if type(player) is int and GAME_OVER <= player < self._players:
            return player
        return _index("The player", player, GAME_OVER, self._players)

    def _describe(self, player: int) -> None:
        self.frame.player = player
        if player == GAME_OVER:
            return
        simulator, actions, codes = self._simulator, self._actions, self._codes
        legal = simulator.legal_actions()
        if not len(legal):
            raise ValueError(_STUCK)
        self._legal[:], count = self._none_legal, 0
        for action in legal.tolist() if isinstance(legal, np.ndarray) else legal:
            if type(action) is not int or not 0 <= action < actions:
                action = _index(_ACTION, action, 0, actions)
            if codes is not None and not self._legal[action]:
                code = simulator.move_code(action)
                if type(code) is not int or not 0 <= code < codes:
                    code = _index(_CODE, code, 0, codes)
                self._frame_codes[action], self._listed[count] = code, action
                count += 1
            self._legal[action] = 1
        self.frame.num_listed = count


def _index(name: str, value: object, low: int, stop: int) -> int:
    return checks.integer(name, value, low, stop - 1)


def _kind(simulator: Simulator) -> tuple[int, int, int | None]:
    return simulator.num_players, simulator.num_actions, simulator.num_move_codes
