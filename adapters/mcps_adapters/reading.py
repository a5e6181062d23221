"""Reading whose turn it is, and what they may do, from any env."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def legal_actions(env: Any) -> np.ndarray:
    """The actions open to the agent to move, as `env.step` takes them."""
    observation, _, terminated, truncated, info = env.last()
    if terminated or truncated:
        raise ValueError("The game is over, so there is no move to make.")
    space = env.action_space(env.agent_selection)
    for holder in (observation, info):
        if isinstance(holder, Mapping) and "action_mask" in holder:
            return np.flatnonzero(holder["action_mask"]) + space.start
    return np.arange(space.n) + space.start
