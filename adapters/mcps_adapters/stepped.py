"""Simulation of a game that runs in Python, one step at a time."""

import contextlib
import math
import random
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mcps_adapters.frame import new_frame
from mcps_adapters.simulator import Simulator
from mcps_envs import checks
from mcps_envs.rules import GAME_OVER, MAX_ACTIONS, MAX_MOVE_CODES, MAX_PLAYERS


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
        self.frame = new_frame(self._players, self._actions, codes)
        self.is_late: Callable[[], bool] | None = None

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
        self._simulator.restart(self._rng)
        self._moves, self._weight, self._returns = 0, 1.0, [0.0] * self._players
        self._describe(self._player())

    def play(self, action: int) -> None:
        player = self._step(action)
        self._describe(player)
        if player != GAME_OVER:
            self.frame.outcome = int(self._simulator.outcome()) & 0xFFFFFFFF

    def playout(self) -> None:
        player, played, last = self.frame.player, self.frame.played, self._actions - 1
        while player != GAME_OVER:
            legal = self._list_moves()
            drawn = legal[int(self._uniform() * len(legal))]
            action = checks.integer("A legal action", drawn, 0, last)
            played[player, self._code(action)] = 1
            player = self._step(action)
        if not all(map(math.isfinite, self._returns)):
            raise ValueError(f"The env's rewards must be finite, but they sum to {self._returns}.")
        self.frame.returns[:] = self._returns

    def _step(self, action: int) -> int:
        if self.is_late is not None and self.is_late():
            raise OutOfTime
        rewards = self._simulator.step(action)
        if rewards is not None:
            if len(rewards) != self._players:
                raise ValueError(f"Expected {self._players} rewards, one a player, not {rewards}.")
            for player, reward in enumerate(rewards):
                self._returns[player] += self._weight * float(reward)
        self._moves += 1
        self._weight *= self._discount
        return GAME_OVER if self._moves >= self._horizon else self._player()

    def _player(self) -> int:
        return checks.integer("The player", self._simulator.player, GAME_OVER, self._players - 1)

    def _list_moves(self) -> Sequence[int] | np.ndarray:
        legal = self._simulator.legal_actions()
        if len(legal) == 0:
            raise ValueError("The game is not over, but the player to move has no legal move.")
        return legal

    def _code(self, action: int) -> int:
        if self._codes is None:
            return action
        code = self._simulator.move_code(action)
        return checks.integer("A move code (see num_move_codes)", code, 0, self._codes - 1)

    def _describe(self, player: int) -> None:
        frame = self.frame
        frame.player = player
        if player == GAME_OVER:
            return
        legal = np.asarray(self._list_moves())
        actions = legal.tolist()
        if legal.ndim != 1 or legal.dtype.kind not in "iu":
            raise TypeError(f"The legal actions must be a list of integers, not {actions}.")
        for extreme in min(actions), max(actions):
            checks.integer("A legal action", extreme, 0, self._actions - 1)
        frame.legal.fill(0)
        frame.legal[legal] = 1
        if self._codes is not None:
            frame.codes[legal] = [self._code(action) for action in actions]


def _kind(simulator: Simulator) -> tuple[int, int, int | None]:
    return simulator.num_players, simulator.num_actions, simulator.num_move_codes
