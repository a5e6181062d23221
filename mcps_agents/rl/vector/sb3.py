"""An `OpponentVectorEnv` as Stable-Baselines3 wants it. Only `as_sb3` imports this."""

from typing import Any

import numpy as np
from gymnasium.vector.utils import iterate
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from mcps_agents.rl.vector.env import OpponentVectorEnv


class SB3Env(VecEnv):
    """A finished episode is replaced in the same step, whatever the env's `autoreset_mode`."""

    def __init__(self, envs: OpponentVectorEnv) -> None:
        self.vector_env = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        options = {slot: own for slot, own in enumerate(self._options) if own}
        everyone = np.ones(self.num_envs, bool)
        observations, info = self.vector_env.reset_each(everyone, self._seeds, options)
        self.reset_infos = self._split(info)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        envs = self.vector_env
        observations, rewards, terminated, truncated, info = envs.step(self._actions)
        over, infos = terminated | truncated, self._split(info)
        if "final_obs" in info:
            last_seen, last_infos = info["final_obs"], self._split(info["final_info"])
            first_infos = infos
        elif over.any():
            last_seen, last_infos = list(iterate(envs.observation_space, observations)), infos
            observations, info = envs.reset(options={"reset_mask": over})
            first_infos = self._split(info)
        for slot in over.nonzero()[0].tolist():
            self.reset_infos[slot] = first_infos[slot]
            infos[slot] = last_infos[slot] | {"terminal_observation": last_seen[slot]}
        for each, is_cut_short in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            each["TimeLimit.truncated"] = is_cut_short
        return observations, rewards.astype(np.float32), over, infos

    def close(self) -> None:
        self.vector_env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.vector_env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        self._require_all(attr_name, indices)
        setattr(self.vector_env, attr_name, value)

    def env_method(
        self, method_name: str, *args: object, indices: VecEnvIndices = None, **kwargs: object
    ) -> Any:
        if method_name == "action_masks":
            return list(self.vector_env.action_masks()[list(self._get_indices(indices))])
        self._require_all(method_name, indices)
        return [getattr(self.vector_env, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _require_all(self, name: str, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ValueError(f"All envs of an OpponentVectorEnv share {name}: give no indices.")

    def _split(self, info: dict[str, Any]) -> list[dict[str, Any]]:
        """A dict for each env, of what Gymnasium holds as a dict of arrays."""
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for key, column in info.items():
            if f"_{key}" in info and key not in ("final_obs", "final_info"):
                values = self._split(column) if isinstance(column, dict) else column
                for slot in info[f"_{key}"].nonzero()[0].tolist():
                    infos[slot][key] = values[slot]
        return infos
