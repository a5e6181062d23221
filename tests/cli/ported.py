"""A race to a goal, as a user's two envs, and their ports. `slip` puts a mistake into an env."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from mcps_envs import GAME_OVER, GameEnv, Rules, below, new_state

PLANES = spaces.Box(0, 30, (2,), np.int8)


class Race(AECEnv):
    """Action i moves i + 1 on, but no one may repeat the last move. Reaching the goal wins."""

    metadata = {"name": "race"}  # noqa: RUF012

    def __init__(self, goal=20, slip=None):
        self.goal, self.slip, self.possible_agents = goal, slip, ["a", "b"]

    def action_space(self, agent):
        return spaces.Discrete(3)

    def observation_space(self, agent):
        return spaces.Dict({"observation": PLANES, "action_mask": spaces.Box(0, 1, (3,), np.int8)})

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.left, self.before = ["a", "b"], "a", self.goal, 3
        self.rewards, self._cumulative_rewards = {"a": 0, "b": 0}, {"a": 0, "b": 0}
        self.terminations, self.truncations = ({"a": False, "b": False} for _ in range(2))
        self.infos = {"a": {}, "b": {}}

    def slips(self, kind):
        """Only seven from the start, which takes three moves at the least."""
        return self.slip == kind and self.left == self.goal - 7

    def observe(self, agent):
        mask = np.int8([action != self.before or self.slips("mask") for action in range(3)])
        planes = np.int8([self.left + self.slips("observation"), self.before])
        return {"observation": planes, "action_mask": mask}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        mover, other = self.agent_selection, "ab"[self.agent_selection == "a"]
        self.left, self.before = max(self.left - action - 1, 0), action
        self.rewards = {mover: int(self.slips("reward")), other: 0}
        if self.slips("error"):
            raise KeyError("lost my place")
        if self.left == 0 or self.slips("ending"):
            self.rewards, self.terminations = {mover: 1, other: -1}, {"a": True, "b": True}
        self._accumulate_rewards()
        self.agent_selection = mover if self.slips("mover") else other
        return None


def other_than(action, last):
    return action != last


def legal_moves(state, mask):
    for action in range(3):
        mask[action] = other_than(action, state.before)


def play(state, action):
    mover = state.player
    state.left, state.before, state.player = max(state.left - action - 1, 0), action, 1 - mover
    if state.left == 0:
        state.rewards[mover], state.rewards[1 - mover], state.player = 1, -1, GAME_OVER


def observe(state, player, planes):
    planes[0], planes[1] = state.left, state.before


class RacePort(GameEnv):
    name = "race"
    rules = Rules(legal_moves=legal_moves, play=play, observe=observe, max_return=1)

    def __init__(self, goal=20, **options):
        start = new_state(2, left=np.int64, before=np.int64)
        start.left, start.before = goal, 3
        super().__init__(self.rules, start, 3, PLANES, {"goal": goal}, **options)


def read_race(env, state):
    state.left, state.before = env.left, env.before


class Rolls(gymnasium.Env):
    """From a start that is dealt, go on by a die or by 1. Each move costs 1."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, 30, (1,), np.int8)

    def __init__(self, faces=4):
        self.faces = faces

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.integers(8, 12)
        return np.int8([self.left]), {}

    def step(self, action):
        self.left = max(self.left - 1 - action * self.np_random.integers(self.faces), 0)
        return np.int8([self.left]), -1.0, self.left == 0, False, {}


def any_move(state, mask):
    mask[0] = mask[1] = 1


def roll(state, action, rng):
    state.left, state.rewards[0] = max(state.left - 1 - action * below(rng, 4), 0), -1
    if state.left == 0:
        state.player = GAME_OVER


class RollsPort(GameEnv):
    name = "rolls"
    rules = Rules(legal_moves=any_move, play=roll, chance=True)

    def __init__(self, **options):
        start = new_state(1, left=np.int64)
        super().__init__(self.rules, start, 2, Rolls.observation_space, {}, **options)

    def deal(self, state, rng):
        state.left = rng.integers(8, 12)

    def planes(self, state, player):
        return np.int8([state.left])
