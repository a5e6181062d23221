"""One Python env in which the learner has every seat, for the vector env's `seat="all"`."""

from typing import Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from mcps_adapters.reading import turns
from mcps_adapters.reading.moves import without_mask
from mcps_agents.play.observations import View, shared_spaces, view
from mcps_agents.rl.opposition import Opposed

ALL = "all"


class AllSeatsEnv(Opposed, gymnasium.Env):
    """It shows whoever is to move, and at the end the last mover."""

    def __init__(self, env: AECEnv | ParallelEnv, opening_moves: int) -> None:
        super().__init__(env, "random", opening_moves)  # who never gets a turn
        self._seats = list(self.game.possible_agents)
        self.observation_space, self.action_space = shared_spaces(self.game, self._seats)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._opposition.start(self._seats, self.np_random, options)
        self._opposition.idle = ()  # a seat that the opening has put out simply leaves
        seen = self._show(self.game.agent_selection, np.zeros(len(self._seats)))
        return seen.observation, seen.info

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        mover, gains = self.game.agent_selection, self._step(action)
        seen = self._show(mover, rewards := np.array([gains[seat] for seat in self._seats]))
        reward = float(rewards[self._seats.index(mover)])
        return seen.observation, reward, seen.terminated, seen.truncated, seen.info

    def _show(self, mover: object, rewards: np.ndarray) -> View:
        game = self.game
        if turns.is_over(game):
            seen = view(game)._replace(observation=without_mask(game.observe(mover)))
        else:
            for _ in turns.departures(game):
                pass
            seen, mover = view(game), game.agent_selection
        mask = seen.mask.astype(np.int8)
        seen.info.update(action_mask=mask, seat=self._seats.index(mover), rewards=rewards)
        return seen
