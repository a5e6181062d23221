"""The preset to use when the aim is to play well, and not to study the paper's algorithm."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mcps_adapters import Simulator
from mcps_agents.agents import MCPSAgent
from mcps_agents.search.planner import Budget, Clock, Planner
from mcps_envs.rules import GAME_OVER, Position

_MOST_SURVEYED = 256  # moves; more than chess ever has


def exploration_for(legal_moves: int) -> float:
    """Shared statistics mislead among a few moves, and are all there is to go on among many."""
    return 3 / legal_moves**1.5 if legal_moves <= 16 else 0.0


class _StrongPlanner(Planner):
    def run(self, position: Position | Simulator, budget: Budget, clock: Clock) -> int:
        if isinstance(position, Position):
            legal = np.flatnonzero(position.mask)
        else:
            start, seconds = clock(), budget.seconds
            legal = self._survey(position, lambda: clock() - start >= seconds / 2)
            budget = budget._replace(seconds=seconds - (clock() - start))
        if self.algorithm.adapts:
            self.search.exploration = exploration_for(max(len(legal), 1))
        return super().run(position, budget, clock)

    def _survey(self, simulator: Simulator, is_late: Callable[[], bool]) -> np.ndarray:
        """Return the legal moves, and have the search begin with the best that ends the game.

        A Python env affords so few playouts that, with little exploration, a mate in one would
        often go untried.
        """
        game, frame, endings = self.game, self.game.frame, {}
        game.load(simulator)
        with game.searching():
            game.restart()
            mover, legal = frame.player, np.flatnonzero(frame.legal)
            game.is_late = is_late
            for action in legal[:_MOST_SURVEYED].tolist():
                game.restart()
                game.play(action)
                if frame.player == GAME_OVER:
                    game.playout()
                    endings[action] = frame.returns[mover]
        game.try_first = max(endings, key=endings.__getitem__, default=None)
        return legal


class StrongAgent(MCPSAgent):
    """MCPS with the exploration and move coding that measure best across games.

    Without an `exploration`, it sets one for each move from the number of legal moves. Its
    settings, and so its moves for a seed, may improve between releases.
    See docs/your-env.md.
    """

    _planner_type = _StrongPlanner

    def __init__(
        self,
        *,
        exploration: float | None = None,
        move_coding: str | Callable[[Any, int], int] | None = "counted",
        **options: Any,
    ) -> None:
        super().__init__(exploration=exploration or 0.0, move_coding=move_coding, **options)
        if exploration is None:
            self._planner.algorithm = replace(self._planner.algorithm, adapts=True)
