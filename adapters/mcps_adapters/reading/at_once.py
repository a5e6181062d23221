"""Two opponents who move at once in one Gymnasium env: giving each a seat."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from mcps_adapters.errors import EnvError
from mcps_adapters.reading.actions import numbering
from mcps_adapters.reading.layers import ParallelOverGymnasium, name_of
from mcps_adapters.reading.moves import find_mask, gymnasium_mask
from mcps_adapters.reading.shared import halves


class MoveAtOnce(ParallelOverGymnasium):
    """A Gymnasium env whose action has a part for each of two opponents, as a parallel env.

    `player_0` has the first part, and both see the env's whole observation.

    Args:
        reward_to: The part, 0 or 1, whose player gains the reward that `step` returns. The other
            loses as much. It is not needed if `step` returns a reward for each part.
    """

    def __init__(self, env: gymnasium.Env, reward_to: int | None = None) -> None:
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"MoveAtOnce is for a Gymnasium env, not {type(env).__name__}.")
        if (parts := halves(env.action_space)) is None:
            raise TypeError(f"MoveAtOnce needs an action of two parts, not {env.action_space}.")
        if reward_to not in (None, 0, 1):
            raise ValueError(f"reward_to must be 0 or 1, not {reward_to!r}.")
        self.env, self.reward_to = env, reward_to
        self.possible_agents = ["player_0", "player_1"]
        self.action_spaces = dict(zip(self.possible_agents, parts, strict=True))
        self.metadata = {"name": name_of(env), "render_modes": env.metadata.get("render_modes", [])}

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.agents = self.possible_agents[:]
        return self._shown(*self.env.reset(seed=seed, options=options))

    def step(self, actions: dict[str, Any]) -> Any:
        agents = self.possible_agents
        first, second = (numbering(self.action_spaces[agent]) for agent in agents)
        index = first.index(actions[agents[0]]) * second.size + second.index(actions[agents[1]])
        action = numbering(self.env.action_space).action(index)
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            self.agents = []
        observations, infos = self._shown(observation, info)
        endings = (dict.fromkeys(agents, bool(flag)) for flag in (terminated, truncated))
        return observations, dict(zip(agents, self._shares(reward), strict=True)), *endings, infos

    def _shares(self, reward: Any) -> list[float]:
        if isinstance(reward, Mapping):
            reward = [reward[key] for key in self.env.action_space]  # type: ignore[attr-defined]
        if len(shares := np.asarray(reward, float).ravel().tolist()) == 2:
            return shares
        if self.reward_to is None:  # no default is safe, as a wrong one makes both try to lose
            raise EnvError("Say whose reward step() returns: reward_to=0 or reward_to=1.")
        (gain,) = shares
        return [0.0 - gain, gain] if self.reward_to else [gain, 0.0 - gain]

    def _shown(self, observation: Any, info: dict[str, Any]) -> tuple[dict, dict]:
        """Each player's observation and info, in which a mask is that of their own part."""
        agents = self.possible_agents
        observations, infos = dict.fromkeys(agents, observation), {a: dict(info) for a in agents}
        if self.agents and (mask := gymnasium_mask(self.env, observation, info)) is not None:
            sizes = [numbering(space).size for space in self.action_spaces.values()]
            legal = numbering(self.env.action_space).allowed(mask)
            for agent, size, own in zip(agents, sizes, np.unravel_index(legal, sizes), strict=True):
                infos[agent]["action_mask"] = flags = np.isin(range(size), own).astype(np.int8)
                if find_mask(observation, None) is not None:
                    observations[agent] = {**observation, "action_mask": flags}
        return observations, infos
