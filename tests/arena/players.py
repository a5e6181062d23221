"""Players and games that the arena's tests share. Workers import them by path."""

import os
import shlex
import sys
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import AECEnv

from mcps_adapters.reading import legal_actions


class Pick:
    """Always the legal action at one place in the list."""

    def __init__(self, *, place=0):
        self.place = place

    def act(self, env):
        return legal_actions(env)[self.place]


def first_legal(observation, mask):
    return np.flatnonzero(mask)[0]


class Raises:
    def act(self, env):
        raise KeyError("no such weight")


class Meddles(Pick):
    def act(self, env):
        env.step(super().act(env))
        return super().act(env)


class Exits:
    def act(self, env):
        sys.exit(3)


class DiesMovingFirst(Pick):
    def act(self, env):
        if env.agent_selection == env.possible_agents[0]:
            os._exit(1)
        return super().act(env)


class DiesOnce(Pick):
    """Stands for a worker that something else kills."""

    def __init__(self, marker):
        super().__init__()
        self.marker = marker

    def act(self, env):
        if not self.marker.exists():
            self.marker.touch()
            os._exit(1)
        return super().act(env)


class Bids(AECEnv):
    """Each seat in turn names a number from 1 to 3, is paid that much, and leaves."""

    metadata = {"name": "bids"}  # noqa: RUF012

    def __init__(self, seats=2):
        self.possible_agents = list(range(seats))

    def action_space(self, agent):
        return Discrete(3, start=1)

    def observe(self, agent):
        return 0

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = self.possible_agents[:], 0
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            self._was_dead_step(action)
            return
        self.rewards = dict.fromkeys(self.agents, 0) | {agent: action}
        self.terminations[agent] = True
        self.agent_selection = agent + 1
        self._deads_step_first()


class Masked(gymnasium.Env):
    """One move, paid as its number. The mask, which forbids 0, is only in the info."""

    action_space = observation_space = Discrete(3)

    def reset(self, seed=None, options=None):
        return 0, {"action_mask": np.array([0, 1, 1], np.int8)}

    def step(self, action):
        return 0, action, True, False, {}


def fake_engine(*arguments):
    script = Path(__file__).with_name("fake_engine.py")
    return "gtp:" + shlex.join([sys.executable, "-S", str(script), *map(str, arguments)])
