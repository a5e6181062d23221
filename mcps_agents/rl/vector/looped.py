"""Episodes that need Python: an `OpponentEnv` for each slot, stepped one after another."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate

from mcps_agents.play.observations import discrete
from mcps_agents.rl.env import OpponentEnv
from mcps_agents.rl.roster import Opponent
from mcps_agents.rl.vector.all_seats import AllSeatsEnv
from mcps_agents.rl.vector.results import START, Options, Results

Env = OpponentEnv | AllSeatsEnv


class LoopedEpisodes:
    """A slot's env is made when it is first needed."""

    def __init__(
        self, make: Callable[[Opponent], Env], results: Results, space: spaces.Space
    ) -> None:
        self._make, self._results, self._space = make, results, space
        self._envs: dict[int, Env] = {}
        self._seen: dict[int, Any] = {}
        count = len(results.rewards)
        self._seeds, self._is_seed_due = np.zeros(count, np.uint64), np.zeros(count, bool)

    def choose(self, opponent: Opponent) -> None:
        self._opponent = opponent
        for env in self._envs.values():
            env.set_opponent(opponent)

    def seed(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        self._seeds[slots], self._is_seed_due[slots] = seeds, True

    def play(self, orders: np.ndarray, actions: np.ndarray, options: Mapping[int, Options]) -> None:
        """Carry out each slot's order. Actions count from 0."""
        results = self._results
        for slot in orders.nonzero()[0].tolist():
            if orders[slot] == START:
                (seen, info), outcome = self._start(slot, options.get(slot)), [0.0, False, False]
            else:
                env = self._envs[slot]
                seen, *outcome, info = env.step(
                    int(actions[slot] + discrete(env.action_space).start)
                )
            results.rewards[slot], results.terminated[slot], results.truncated[slot] = outcome
            results.masks[slot] = info.pop("action_mask")
            results.seats[slot] = info.pop("seat")
            if isinstance(self._envs[slot], AllSeatsEnv):
                results.all_rewards[slot] = info.pop("rewards")
            else:
                results.opponents[slot] = info.pop("opponent")
                results.names[slot] = info.pop("opponent_name")
            results.more_info[slot], self._seen[slot] = info, seen
            if isinstance(results.observations, np.ndarray):
                results.observations[slot] = seen
        if not isinstance(results.observations, np.ndarray):
            seen = [self._seen[slot] for slot in range(len(orders))]
            results.observations = concatenate(self._space, seen, results.observations)

    def close(self) -> None:
        for env in self._envs.values():
            env.close()

    def _start(self, slot: int, options: Options) -> tuple[Any, dict[str, Any]]:
        if slot not in self._envs:
            self._envs[slot] = self._make(self._opponent)
        seed = int(self._seeds[slot]) if self._is_seed_due[slot] else None
        self._is_seed_due[slot] = False
        return self._envs[slot].reset(seed=seed, options=options)
