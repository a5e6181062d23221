import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class Gifts(AECEnv):
    """Three seats. Each move pays everyone its action, 1 to 3. Seat b is out after its second."""

    def __init__(self):
        self.metadata = {"name": "gifts", "render_modes": []}
        self.possible_agents = ["a", "b", "c"]
        self.observations, self.actions = spaces.Box(0, 9, (1,)), spaces.Discrete(3, start=1)

    def observation_space(self, agent):
        return self.observations

    def action_space(self, agent):
        return self.actions

    def reset(self, seed=None, options=None):
        self.turns, self.moves, self.board = list("abcabcac"), [], np.zeros(1, np.float32)
        self.agents, self.agent_selection = self.possible_agents[:], "a"
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        return self.board  # always the same array, as in a careless env

    def step(self, action):
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        self._cumulative_rewards[self.turns.pop(0)] = 0
        self.moves.append(action)
        self.board += 1
        self.rewards = dict.fromkeys(self.agents, action)
        self._accumulate_rewards()
        self.terminations = {agent: agent not in self.turns for agent in self.agents}
        if self.turns:
            self.agent_selection = self.turns[0]
        self._deads_step_first()


def first_legal(observation, mask):
    return int(np.flatnonzero(mask)[0])


def episode(env, seed=None, policy=first_legal):
    """The observations, as bytes, and the rewards of one episode of a Gymnasium env."""
    observation, info = env.reset(seed=seed)
    seen, rewards, over = [observation.tobytes()], [], False
    while not over:
        observation, reward, *ends, info = env.step(policy(observation, info["action_mask"]))
        seen.append(observation.tobytes())
        rewards.append(reward)
        over = any(ends)
    return seen, rewards
