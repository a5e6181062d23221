"""The PettingZoo env that is left when an opponent takes some of the seats."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import aec_to_parallel_wrapper

from mcps_agents.rl.opposition import Opposed, find_seat
from mcps_agents.rl.roster import Opponent
from mcps_envs import checks


class OpponentWrapper(Opposed, AECEnv):
    """An AEC env without the agents in `seats`, whose moves `opponent` makes inside `step`.

    `opponent` and `opening_moves` are as for `OpponentEnv`. This is no `BaseWrapper`, which would
    pass on methods, such as `restore_state`, that know nothing of the rewards kept here. It
    is its own `unwrapped` env, because PettingZoo's wrappers write turns and rewards to that.
    """

    def __init__(
        self,
        env: AECEnv | ParallelEnv,
        opponent: Opponent,
        *,
        seats: str | int | Sequence[str | int],
        opening_moves: int = 0,
    ) -> None:
        super().__init__(env, opponent, opening_moves)
        listed = seats if isinstance(seats, list | tuple | set | range) else [seats]
        taken = [find_seat(env, seat) for seat in listed]
        self.possible_agents = [agent for agent in env.possible_agents if agent not in taken]
        if not self.possible_agents:
            raise ValueError("The opponent has every seat: leave at least one for a learner.")
        self.observation_spaces = {a: env.observation_space(a) for a in self.possible_agents}
        self.action_spaces = {a: env.action_space(a) for a in self.possible_agents}
        self.metadata = {**getattr(env, "metadata", {}), "is_parallelizable": False}
        self.np_random = np.random.default_rng()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        if seed is not None:
            self.np_random = np.random.default_rng(checks.integer("seed", seed, 0, 2**128))
        self._playing = False
        self._opposition.start(self.possible_agents, self.np_random, options)
        self._cumulative_rewards: dict[Hashable, float] = {}
        self._publish({})

    def step(self, action: int | None) -> None:
        if not self._playing:
            raise ValueError("No game is in progress: call reset().")
        gains = self._step(action)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._publish(gains)

    def observe(self, agent: Hashable) -> Any:
        return self._unmasked_if_idle(agent, self.game.observe(agent))

    def observation_space(self, agent: Hashable) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: Hashable) -> spaces.Space:
        return self.action_spaces[agent]

    def state(self) -> Any:
        return self.game.state()

    def _publish(self, gains: dict[Hashable, float]) -> None:
        game, before, is_idle = self.game, self._cumulative_rewards, bool(self._opposition.idle)
        self.agents = agents = [agent for agent in game.agents if agent in self.action_spaces]
        self.rewards = {agent: gains.get(agent, 0.0) for agent in agents}
        self._cumulative_rewards = {a: before.get(a, 0.0) + self.rewards[a] for a in agents}
        self.terminations = {agent: not is_idle and game.terminations[agent] for agent in agents}
        self.truncations = {agent: not is_idle and game.truncations[agent] for agent in agents}
        self.infos = {agent: self._unmasked_if_idle(agent, game.infos[agent]) for agent in agents}
        self._playing = bool(agents)
        if agents:
            self.agent_selection = self._opposition.idle[0] if is_idle else game.agent_selection

    def _unmasked_if_idle(self, agent: Hashable, seen: object) -> Any:
        """An observation or an info, in which an idle learner's mask allows every action."""
        if agent in self._opposition.idle and isinstance(seen, Mapping) and "action_mask" in seen:
            return {**seen, "action_mask": np.ones_like(seen["action_mask"])}
        return seen


class ParallelOpponentWrapper(aec_to_parallel_wrapper):
    """A parallel env without the agents in `seats`, whose moves `opponent` makes inside `step`."""

    def __init__(
        self, env: ParallelEnv, opponent: Opponent, *, seats: str | int | Sequence[str | int]
    ) -> None:
        if not isinstance(env, ParallelEnv):
            raise TypeError(f"Expected a parallel env, not {env}. OpponentWrapper takes AEC envs.")
        turn_by_turn = OpponentWrapper(env, opponent, seats=seats)
        turn_by_turn.metadata["is_parallelizable"] = True
        super().__init__(turn_by_turn)

    @property
    def unwrapped(self) -> ParallelEnv:
        return self.aec_env.game.unwrapped

    def set_opponent(self, opponent: Opponent) -> None:
        """Face `opponent` from the next game on."""
        self.aec_env.set_opponent(opponent)
