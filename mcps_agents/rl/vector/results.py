"""What each slot of a vector env is told to do, and what its learner is shown afterwards."""

from typing import Annotated, Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import create_empty_array

from mcps_envs.native.structs import Struct

Options = dict[str, Any] | None  # for an env's `reset`
REST, STEP, START = range(3)  # the orders: do nothing, play an action, or begin an episode


class Results(Struct):
    """A row for each slot."""

    masks: Annotated[np.ndarray, np.int8, 2]  # [slot, action]
    rewards: Annotated[np.ndarray, np.float64, 1]
    all_rewards: Annotated[np.ndarray, np.float64, 2]  # [slot, seat]
    returns: Annotated[np.ndarray, np.float64, 2]  # [slot, seat]: the sum of those, if compiled
    terminated: Annotated[np.ndarray, np.bool_, 1]
    truncated: Annotated[np.ndarray, np.bool_, 1]
    seats: Annotated[np.ndarray, np.int64, 1]  # the learner's
    opponents: Annotated[np.ndarray, np.int64, 1]  # the index drawn from the pool

    def __init__(
        self, count: int, observation_space: spaces.Space, num_actions: int, seats: int
    ) -> None:
        super().__init__(
            masks=np.zeros((count, num_actions), np.int8),
            rewards=np.zeros(count),
            all_rewards=np.zeros((count, seats)),
            returns=np.zeros((count, seats)),
            terminated=np.zeros(count, bool),
            truncated=np.zeros(count, bool),
            seats=np.zeros(count, np.int64),
            opponents=np.zeros(count, np.int64),
        )
        self.observations: Any = create_empty_array(observation_space, count)
        self.names = np.full(count, "", object)  # of the opponents
        self.more_info: dict[int, dict[str, Any]] = {}  # by slot: what a Python env adds of its own
