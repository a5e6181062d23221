"""From an agent to a policy."""

import copy
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from mcps_agents.players.named import Player, own_agent
from mcps_envs import GameEnv
from mcps_envs.game_state import FinishedError


class AgentPolicy:
    """An agent as a `policy(observation, mask)`, for frameworks whose policies never see the env.

    `env` says which game of `mcps_envs` is played, and is left as it is.
    """

    def __init__(self, agent: Player, env: object) -> None:
        game: Any = getattr(env, "unwrapped", env)
        while not isinstance(game, GameEnv) and isinstance(getattr(game, "game", None), AECEnv):
            game = game.game.unwrapped  # inside an env with an opponent
        if not isinstance(game, GameEnv):
            raise TypeError(f"Only a game of mcps_envs can be played from observations: {env!r}.")
        self.agent, self._game = own_agent(agent), copy.deepcopy(game)

    def reseed(self, seed: int | None) -> None:
        if hasattr(self.agent, "reseed"):
            self.agent.reseed(seed)

    def __call__(self, observation: np.ndarray, mask: np.ndarray) -> int:
        try:
            self._game.load_observation({"observation": observation, "action_mask": mask})
        except FinishedError:
            if np.all(mask):  # an opponent ended the game before the learner's first move
                return 0
            raise
        return self.agent.act(self._game)
