"""What a learner is shown of an AEC env: the observation without its mask, and the mask."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from mcps_adapters.reading.actions import numbering
from mcps_adapters.reading.moves import MASKED_KEYS, find_mask, without_mask


class View(NamedTuple):
    observation: Any
    mask: np.ndarray
    """A bool for each action: all false once the agent's game is over."""
    terminated: bool
    truncated: bool
    info: dict[str, Any]


def discrete(space: spaces.Space) -> spaces.Discrete:
    if not isinstance(space, spaces.Discrete):
        numbering(space)  # which says what to do about continuous actions
        raise TypeError(f"A learner or a policy needs a Discrete action space here, not {space}.")
    return space


def view(env: AECEnv) -> View:
    """What the selected agent sees, sharing no array with the env."""
    observation, _, terminated, truncated, info = env.last()
    given = find_mask(observation, info)
    info = {key: deepcopy(value) for key, value in info.items() if key != "action_mask"}
    if given is None or terminated or truncated:
        mask = np.full(
            discrete(env.action_space(env.agent_selection)).n, not (terminated or truncated)
        )
    else:
        mask = np.array(given, bool)
    return View(without_mask(observation), mask, bool(terminated), bool(truncated), info)


def shared_spaces(env: AECEnv, seats: Sequence[object]) -> tuple[spaces.Space, spaces.Discrete]:
    """The observation space of `view` and the action space, which all of `seats` must share."""
    found = [(env.observation_space(seat), env.action_space(seat)) for seat in seats]
    for seat, pair in zip(seats, found, strict=True):
        if pair != found[0]:
            raise ValueError(
                f"{seats[0]!r} and {seat!r} have different spaces, so one policy cannot play both."
            )
    observations, actions = found[0]
    if isinstance(observations, spaces.Dict) and observations.keys() == MASKED_KEYS:
        observations = observations["observation"]
    return deepcopy(observations), deepcopy(actions)


def check_game(env: object) -> AECEnv:
    """`env` as an AEC env, if it is one or a parallel env, with discrete actions."""
    if isinstance(env, ParallelEnv):
        env = parallel_to_aec_wrapper(env)
    if not isinstance(env, AECEnv):
        raise TypeError(f"Expected a PettingZoo env, such as mcps_envs.make gives, not {env}.")
    for seat in env.possible_agents:
        discrete(env.action_space(seat))
    return env
