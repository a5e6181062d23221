"""Players and games that the arena's tests share. Workers import them by path."""

import asyncio
import os
import random
import re
import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import AECEnv

from mcps_adapters.reading.moves import legal_actions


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


class Cancelled(Pick):
    """Raises what no `except Exception` catches, in the method that it is told."""

    def __init__(self, method="act"):
        super().__init__()
        setattr(self, method, self.cancel)

    def cancel(self, *arguments):
        raise asyncio.CancelledError


class Stuck(Pick):
    """Never returns from one method. As for moves, only from those of the first seat."""

    def __init__(self, how="sleep", method="act"):
        super().__init__()
        self.how, self.method = how, method

    def prepare(self, env):
        self.hang("prepare")

    def act(self, env):
        if env.agent_selection == env.possible_agents[0]:
            self.hang("act")
        return super().act(env)

    def close(self):
        self.hang("close")

    def hang(self, method):
        while method == self.method:
            with suppress(BaseException):
                if self.how == "sleep":
                    time.sleep(1000)
                elif self.how == "loop in C":  # which also keeps the interpreter's lock
                    re.match("(a+)+b", "a" * 100)


def draws_from_numpy(observation, mask):
    return np.random.choice(np.flatnonzero(mask))


def draws_from_random(observation, mask):
    return random.choice(np.flatnonzero(mask))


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


class UnseededDice(gymnasium.Env):
    action_space = Discrete(2)
    observation_space = gymnasium.spaces.Box(0, 1, (1,), float)

    def reset(self, *, seed=None, options=None):
        return np.zeros(1), {}

    def step(self, action):
        return np.array([os.urandom(8)], "S8").view(np.uint64) / 2**64, 0, False, False, {}
