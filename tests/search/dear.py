"""Small envs that count their steps, and a clock on which each step takes a second."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class Meter:
    steps = observations = restarts = 0

    @classmethod
    def clock(cls):
        return cls.steps + cls.restarts / 10  # so that a search which needs no more steps ends too


class Duel(AECEnv):
    """A subclass has `size` actions, and `start`, `legal`, `move` and `board`."""

    metadata = {"name": "duel"}  # noqa: RUF012
    allow_side_effects = True
    possible_agents = ("first", "second")

    def action_space(self, agent):
        return spaces.Discrete(self.size)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = [*self.possible_agents], "first"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}
        self.start()

    def observe(self, agent):
        Meter.observations += 1
        mask = np.zeros(self.size, np.int8)
        mask[self.legal()] = 1
        return {"observation": self.board(), "action_mask": mask}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        Meter.steps += 1
        mover = self.agents.index(self.agent_selection)
        if (gain := self.move(mover, action)) is not None:
            self.rewards = {self.agents[mover]: gain, self.agents[1 - mover]: -gain}
            self.terminations = dict.fromkeys(self.agents, True)
        self.agent_selection = self.agents[1 - mover]


class Race(Duel):
    """Add one to three. Whoever reaches the goal wins `stake`."""

    size = 3

    def __init__(self, goal, stake=1):
        self.goal, self.stake = goal, stake

    def start(self):
        self.total = 0

    def legal(self):
        return [*range(min(3, self.goal - self.total))]

    def move(self, mover, action):
        self.total += action + 1
        return self.stake if self.total == self.goal else None

    def board(self):
        return np.array([self.total])


class Siege(Duel):
    """In each turn, one move in four takes a piece. Whoever takes the last gets `prize`."""

    size = 4

    def __init__(self, pieces, prize=1):
        self.at_start, self.prize = pieces, prize

    def start(self):
        self.pieces, self.turn = [self.at_start] * 2, 0

    def legal(self):
        return [0, 1, 2, 3]

    def capture(self):
        return self.turn * self.turn // 3 % 4

    def move(self, mover, action):
        self.pieces[1 - mover] -= action == self.capture()
        self.turn += 1
        return None if self.pieces[1 - mover] else self.prize

    def board(self):
        return (np.arange(400)[:, None] < self.pieces).astype(np.int8).reshape(20, 20, 2)


class Alone(gymnasium.Env):
    allow_side_effects = True
    action_space, observation_space = spaces.Discrete(3), spaces.Discrete(10**6)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._get_obs(), {}

    def _get_obs(self):
        Meter.observations += 1
        return self.time

    def step(self, action):
        Meter.steps += 1
        self.time += 1
        reward, is_over = self.pay(action)
        return self._get_obs(), reward, is_over, False, {}


class Slots(Alone):
    """It never ends. One arm pays 1 more on average, and which one changes with each step."""

    def pay(self, action):
        return (action == self.time % 3) + self.np_random.random(), False


class Cliff(Alone):
    """One action in each step falls off the cliff, and so does every random game in the end."""

    def pay(self, action):
        return (-10.0, True) if action == self.time % 3 else (0.0, False)


def started(env):
    env.reset(seed=0)
    return env
