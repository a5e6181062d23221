"""The preset to use when the aim is to play well, and not to study the paper's algorithm."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mcps_adapters import Simulator
from mcps_agents.agents import MCPSAgent
from mcps_agents.search.planner import Budget, Clock, Planner
from mcps_envs.rules import Position


def exploration_for(legal_moves: int) -> float:
    """Shared statistics mislead among a few moves, and are all there is to go on among many."""
    return 3 / legal_moves**1.5


class StrongAgent(MCPSAgent):
    """MCPS with the exploration and move coding that measure best across games.

    Without an `exploration`, it sets one for each move from the number of legal moves. Its
    settings, and so its moves for a seed, may improve between releases. See docs/strong.md.
    """

    def __init__(
        self,
        *,
        exploration: float | None = None,
        move_coding: str | Callable[[Any, int], int] | None = "counted",
        **options: Any,
    ) -> None:
        self._adapts = exploration is None
        fixed = 0.0 if exploration is None else exploration
        super().__init__(exploration=fixed, move_coding=move_coding, **options)

    def _equip(self) -> None:
        super()._equip()
        if self._adapts:
            self._planner = _AdaptingPlanner(
                self._algorithm, self._max_memory, self._horizon, self._discount, self._rng
            )


class _AdaptingPlanner(Planner):
    def run(self, position: Position | Simulator, budget: Budget, clock: Clock) -> int:
        self.search.exploration = exploration_for(max(_count_moves(position), 1))
        return super().run(position, budget, clock)


def _count_moves(position: Position | Simulator) -> int:
    if isinstance(position, Position):
        return int(np.count_nonzero(position.mask))
    with position.searching():
        position.restart(np.random.default_rng(0))
        return len(position.legal_actions())
