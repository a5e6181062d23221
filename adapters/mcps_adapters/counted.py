"""A move coding for games that have none: the action, and how often it has been played.

Where the same few actions recur, nearly every playout holds every action, and so statistics shared
by action say nothing. The count tells the occurrences apart. In Connect Four it is the row.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from mcps_adapters.simulator import PlayedOut, Simulator

_MOST_CODES = 1_024  # a large action space has few repeats, and codes cost memory
_MOST_COUNTS = 64  # later occurrences share the last code


class Counted(Simulator):
    def __init__(self, inner: Simulator) -> None:
        self._inner, self.route, self.first_actions = inner, inner.route, inner.first_actions
        self.num_players, self.num_actions = inner.num_players, inner.num_actions
        self.max_return, self._sensible = inner.max_return, inner._sensible
        self.hides_information, self.moves_at_once = inner.hides_information, inner.moves_at_once
        counts = min(max(_MOST_CODES // max(self.num_actions, 1), 1), _MOST_COUNTS)
        self.num_move_codes = counts * self.num_actions
        self._last_codes = self.num_move_codes - self.num_actions
        self._first_codes = list(range(self.num_actions))
        if inner._play_out is None:
            self._play_out = None  # type: ignore[assignment]

    def restart(self, rng: np.random.Generator) -> None:
        self._inner.restart(rng)
        self._begin()

    def _restart_and_watch(self, rng: np.random.Generator) -> Callable[[], bool]:
        drew = self._inner._restart_and_watch(rng)
        self._begin()
        return drew

    def _begin(self) -> None:
        self.player, self._codes = self._inner.player, self._first_codes[:]

    def _follow(self, earlier: Simulator, line: Sequence[int]) -> None:
        self._codes = earlier._first_codes[:]  # type: ignore[attr-defined]
        for action in line:
            self._count(action)
        self._first_codes = self._codes

    def _count(self, action: int) -> None:
        if self._codes[action] < self._last_codes:
            self._codes[action] += self.num_actions

    def legal_actions(self) -> Sequence[int] | np.ndarray:
        return self._inner.legal_actions()

    def step(self, action: int) -> Sequence[float] | None:
        rewards = self._inner.step(action)
        self.player = self._inner.player
        self._count(action)
        return rewards

    def _play_out(self, uniform: Callable[[], float], most: int) -> PlayedOut:  # type: ignore[override]
        moves, rewards = self._inner._play_out(uniform, most)  # type: ignore[misc]
        self.player, coded = self._inner.player, []
        for player, action in moves:
            coded.append((player, self._codes[action]))
            self._count(action)
        return coded, rewards

    def move_code(self, action: int) -> int:
        return self._codes[action]

    def outcome(self) -> int:
        return self._inner.outcome()

    def observe(self) -> Any:
        return self._inner.observe()

    def _subject(self) -> Any:
        return self._inner._subject()

    def searching(self) -> AbstractContextManager[object]:
        return self._inner.searching()
