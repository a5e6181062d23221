"""A user's own classes and functions. Stored pickles name them, so only ever add to this file."""

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

from mcps_agents import MCPSAgent
from mcps_envs import GAME_OVER, GameEnv, Rules, below, new_state


class CountingAgent(MCPSAgent):
    def __init__(self, label, **options):
        super().__init__(**options)
        self.label, self.moves_made = label, 0

    def act(self, env):
        self.moves_made += 1
        return super().act(env)


def policy(observation, mask):
    return np.flatnonzero(mask)[0]


def load(step):
    return lambda observation, mask: np.flatnonzero(mask)[step % np.count_nonzero(mask)]


def batch_policy(observations, masks):
    return masks.argmax(axis=1)


def evaluator(observations, masks):
    return masks / masks.sum(axis=1, keepdims=True), np.zeros(len(masks))


class Stairs(gymnasium.Env):
    """Walk down one step, or jump two and perhaps slip. Jumping needs an even step."""

    action_space, observation_space = Discrete(2), Discrete(11)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 10
        return self.left, {"action_mask": np.int8([1, 1])}

    def step(self, action):
        if action == 0 or self.np_random.integers(4) > 0:
            self.left -= 1 + int(action)
        mask = np.int8([1, self.left % 2 == 0])
        return self.left, -1.0, self.left == 0, False, {"action_mask": mask}


class Pennies(ParallelEnv):
    """Six rounds of matching pennies."""

    metadata = {"name": "pennies"}  # noqa: RUF012
    possible_agents = ["even", "odd"]  # noqa: RUF012
    render_mode = None

    def observation_space(self, agent):
        return Discrete(7)

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.left = self.possible_agents[:], 6
        return self._each(self.left), self._each({})

    def step(self, actions):
        self.left -= 1
        gain = 1.0 if actions["even"] == actions["odd"] else -1.0
        self.agents = self.agents if self.left else []
        ends = self._each(not self.left), self._each(False)
        return self._each(self.left), {"even": gain, "odd": -gain}, *ends, self._each({})

    def _each(self, value):
        return dict.fromkeys(self.possible_agents, value)


def legal_moves(state, mask):
    mask[0] = mask[1] = 1


def play(state, action, rng):
    if action == 0 or below(rng, 4) > 0:
        state.left = max(state.left - 1 - action, 0)
    state.rewards[0] = -1
    if state.left == 0:
        state.player = GAME_OVER


def observe(state, player, planes):
    planes[0] = state.left


RULES = Rules(legal_moves=legal_moves, play=play, observe=observe, chance=True)


class CompiledStairs(GameEnv):
    name = "stairs"

    def __init__(self, **options):
        start = new_state(1, left=np.int64)
        start.left = 10
        super().__init__(
            RULES, start, 2, gymnasium.spaces.Box(0, 10, (1,), np.int64), {}, **options
        )
