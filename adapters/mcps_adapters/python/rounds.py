"""Envs whose agents move at once, as simulators in which they hand in their moves one by one.

The env is stepped only when all have, so nobody sees another's move. The searching agent is first.
"""

from abc import abstractmethod
from collections import Counter
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from mcps_adapters.errors import CopyError
from mcps_adapters.python.envs import EnvSimulator
from mcps_adapters.reading import turns
from mcps_adapters.reading.layers import Env, base_of
from mcps_adapters.reading.moves import KEEP_THE_MASKS, find_mask
from mcps_envs import GAME_OVER


class RoundSimulator(EnvSimulator):
    moves_at_once = True

    def restart(self, rng: np.random.Generator) -> None:
        super().restart(rng)
        self.take_up(self.env)

    def step(self, action: int) -> list[float] | None:
        self.pending[self._agents[self.player]] = self.numberings[self.player].action(action)
        if self._waiting:
            self._next()
            return None
        gains = self._play_round()
        self._find_mover()
        return [gains.get(agent, 0.0) for agent in self._agents]

    def _inspect(self, env: AECEnv | ParallelEnv) -> list[gymnasium.Space]:
        self._agents = list(env.possible_agents)
        first, count = self._agents.index(self.mover), len(self._agents)
        self._order = [(first + place) % count for place in reversed(range(count))]
        return [env.action_space(agent) for agent in self._agents]

    def _find_mover(self) -> None:
        live = self._live_agents()
        self.pending = {}
        self._waiting = [player for player in self._order if self._agents[player] in live]
        self.player = GAME_OVER
        if self._waiting:
            self._next()

    def _next(self) -> None:
        self.player = self._waiting.pop()
        observation, info = self._view(self._agents[self.player])
        self._show(observation, find_mask(observation, info))

    @abstractmethod
    def _live_agents(self) -> list[Any]: ...

    @abstractmethod
    def _view(self, agent: object) -> tuple[Any, Any]:
        """The agent's observation and info as the round begins."""

    @abstractmethod
    def _play_round(self) -> dict[Any, float]:
        """Step the env with the pending moves, and return what each agent gained."""


class ParallelSimulator(RoundSimulator):
    def take_up(self, env: ParallelEnv) -> None:
        self._observations: Any = {}  # a parallel env does not keep its last ones
        self._infos: Any = {}
        self._live = env.agents
        super().take_up(env)

    def _live_agents(self) -> list[Any]:
        return self._live

    def _view(self, agent: object) -> tuple[Any, Any]:
        return self._observations.get(agent), self._infos.get(agent)

    def _play_round(self) -> dict[Any, float]:
        self._observations, rewards, *endings, self._infos = self.env.step(self.pending)
        self._live = turns.live_agents(self.env, *endings)
        if any(find_mask(*self._view(agent)) is not None for agent in self._live):
            raise CopyError(KEEP_THE_MASKS)
        return rewards


class CycleSimulator(RoundSimulator):
    """An AEC env that collects a move from each agent. Those already handed in are made again."""

    def take_up(self, env: Env) -> None:
        base = base_of(env)
        base.agent_selection = base._agent_selector.reset()
        # A converter keeps the observations of the real deal until the next round.
        self._is_stale = bool(self.redraw) and isinstance(base, parallel_to_aec_wrapper)
        super().take_up(env)

    def _live_agents(self) -> list[Any]:
        return [] if turns.is_out(self.env) else self.env.agents

    def _view(self, agent: object) -> tuple[Any, Any]:
        view = self.env.observe(agent), self.env.infos[agent]
        if not self._is_stale or agent == self.mover:
            return view
        if find_mask(*view) is not None:
            raise CopyError("A parallel env cannot tell the others' action masks after a redraw.")
        return None, None

    def _play_round(self) -> dict[Any, float]:
        env, gains, self._is_stale = self.env, Counter[Any](), False
        for _ in self.pending:
            if not turns.is_out(env):
                gains.update(turns.play(env, self.pending[env.agent_selection]))
        return dict(gains)
