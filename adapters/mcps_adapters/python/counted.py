"""A move coding for games that have none: the action, and how often it has been played.

Where the same few actions recur, nearly every playout holds every action, and so statistics shared
by action say nothing. The count tells the occurrences apart. In Connect Four it is the row.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numba.extending import register_jitable

from mcps_adapters.python.simulator import Simulator

_MOST_CODES = 1_024  # a large action space has few repeats, and codes cost memory
_MOST_COUNTS = 64  # later occurrences share the last code


@register_jitable
def count_play(codes: np.ndarray | list[int], action: int, num_codes: int) -> None:
    """Give an action that was played its next code, if there is one."""
    if codes[action] + len(codes) < num_codes:
        codes[action] += len(codes)


class Counted(Simulator):
    num_move_codes: int

    def __init__(self, inner: Simulator) -> None:
        self.inner, self.route = inner, inner.route
        self.num_players, self.num_actions = inner.num_players, inner.num_actions
        self.max_return = inner.max_return
        self.hides_information, self.moves_at_once = inner.hides_information, inner.moves_at_once
        counts = min(max(_MOST_CODES // max(self.num_actions, 1), 1), _MOST_COUNTS)
        self.num_move_codes = counts * self.num_actions
        self.first_codes = list(range(self.num_actions))

    def restart(self, rng: np.random.Generator) -> None:
        self.inner.restart(rng)
        self.player, self._codes = self.inner.player, self.first_codes[:]

    def follow(self, earlier: "Counted", line: Sequence[int]) -> None:
        """Code moves as `earlier` did after `line`, which leads from its root to this one."""
        self.first_codes = self._codes = earlier.first_codes[:]
        for action in line:
            count_play(self._codes, action, self.num_move_codes)

    def legal_actions(self) -> Sequence[int] | np.ndarray:
        return self.inner.legal_actions()

    def step(self, action: int) -> Sequence[float] | None:
        rewards = self.inner.step(action)
        self.player = self.inner.player
        count_play(self._codes, action, self.num_move_codes)
        return rewards

    def move_code(self, action: int) -> int:
        return self._codes[action]

    def outcome(self) -> int:
        return self.inner.outcome()

    def position_key(self) -> bytes | None:
        return self.inner.position_key()

    def observe(self) -> Any:
        return self.inner.observe()

    def searching(self) -> AbstractContextManager[object]:
        return self.inner.searching()
