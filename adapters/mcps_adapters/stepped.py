"""Simulation of a game that runs in Python, one step at a time."""

import math
import random
from collections.abc import Callable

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
        self._kind = players, actions, codes = _kind(simulator)
        checks.integer("The number of players", players, 1, MAX_PLAYERS)
        checks.integer("The number of actions", actions, 1, MAX_ACTIONS)
        if codes is not None:
            checks.integer("num_move_codes", codes, 1, MAX_MOVE_CODES)
        self.frame = new_frame(players, actions, codes)
        self.is_late: Callable[[], bool] | None = None

    def suits(self, simulator: Simulator) -> bool:
        return self._kind == _kind(simulator)

    def load(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._horizon, self._discount = self.frame.horizon, self.frame.discount
        self._rng = np.random.default_rng(int(self.frame.rng.state))
        self._uniform = random.Random(int(self._rng.integers(2**63))).random

    def restart(self) -> None:
        self._simulator.restart(self._rng)
        self._moves, self._weight, self._returns = 0, 1.0, [0.0] * self._kind[0]
        self._describe(self._check_player())

    def play(self, action: int) -> None:
        player = self._step(action)
        self._describe(player)
        if player != GAME_OVER:
            self.frame.outcome = self._simulator.outcome() & 0xFFFFFFFF

    def playout(self) -> None:
        player, played = self.frame.player, self.frame.played
        legal = self._legal
        while player != GAME_OVER:
            action = int(legal[int(self._uniform() * len(legal))])
            played[player, self._code(action)] = 1
            player = self._step(action)
            if player != GAME_OVER:
                legal = self._list_moves()
        if not all(math.isfinite(value) for value in self._returns):
            raise ValueError(f"The env's rewards must be finite, but they sum to {self._returns}.")
        self.frame.returns[:] = self._returns

    def _step(self, action: int) -> int:
        if self.is_late is not None and self.is_late():
            raise OutOfTime
        rewards = self._simulator.step(action)
        if rewards is not None:
            for player, reward in enumerate(rewards):
                self._returns[player] += self._weight * reward
        self._moves += 1
        self._weight *= self._discount
        return GAME_OVER if self._moves >= self._horizon else self._check_player()

    def _check_player(self) -> int:
        return checks.integer("The player", self._simulator.player, GAME_OVER, self._kind[0] - 1)

    def _list_moves(self) -> np.ndarray:
        legal = self._simulator.legal_actions()
        if len(legal) == 0:
            raise ValueError("The game is not over, but the player to move has no legal move.")
        return legal  # type: ignore[return-value]

    def _code(self, action: int) -> int:
        _, actions, codes = self._kind
        if codes is None:
            return checks.integer("A legal action", action, 0, actions - 1)
        return checks.integer("A move code", self._simulator.move_code(action), 0, codes - 1)

    def _describe(self, player: int) -> None:
        frame = self.frame
        frame.player = player
        if player == GAME_OVER:
            return
        self._legal = self._list_moves()
        frame.legal[:] = 0
        frame.legal[: self._kind[1]][self._legal] = 1
        if frame.coded:
            frame.codes[self._legal] = [self._code(int(action)) for action in self._legal]


def _kind(simulator: Simulator) -> tuple[int, int, int | None]:
    return simulator.num_players, simulator.num_actions, simulator.num_move_codes
