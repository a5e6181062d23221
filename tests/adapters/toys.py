"""Small envs, written as users write them. Each raises on an illegal step."""

import copy
import functools
import importlib
import random

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.routes import RouteOptions, Router
from mcps_adapters.settings import Settings
from mcps_agents import RandomAgent


def stock(name, moves=(), **options):
    """One of PettingZoo's classic envs, as PettingZoo makes it."""
    folder = "rlcard_envs" if "holdem" in name else name
    return begun(
        importlib.import_module(f"pettingzoo.classic.{folder}.{name}").env(**options), moves
    )


def gym(name, **options):
    """The newest version of one of Gymnasium's envs."""
    newest = max(known for known in gymnasium.registry if known.startswith(f"{name}-v"))
    return begun(gymnasium.make(newest, **options))


def twin_position(env, **options):
    """The env's position in its twin, or `None` if it takes another route."""
    root = Router(RouteOptions(redraws=True, **options)).open(env)
    return root.position if root.route == "twin" else None


def compiled_game(position, **settings):
    return CompiledRoot("compiled", position).new_game(Settings(**settings))


def begun(env, moves=()):
    env.reset(seed=0)
    for move in moves:
        env.step(move)
    return env


def is_over(env):
    return all(env.terminations[agent] or env.truncations[agent] for agent in env.agents)


def wander(env, moves, seed=0):
    agent = RandomAgent(seed=seed)
    for _ in range(moves):
        env.step(agent.act(env))
    return env


class Turn:
    """A position: who moves, and for each legal action its rewards and the next `Turn` or None."""

    def __init__(self, agent, moves, leaving=""):
        self.agent, self.moves, self.leaving = agent, moves, leaving


class TreeEnv(AECEnv):
    """Any small game, given as a tree. Agents are letters."""

    metadata = {"name": "tree"}  # noqa: RUF012

    def __init__(self, root, agents="ab", action_spaces=None, mask="observation", truncate=False):
        self.root, self.possible_agents = root, list(agents)
        self.action_spaces = action_spaces or dict.fromkeys(agents, spaces.Discrete(3))
        self.mask, self.truncate = mask, truncate

    def action_space(self, agent):
        return self.action_spaces[agent]

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._enter(self.root)

    def observe(self, agent):
        return {"action_mask": self._legal(agent)} if self.mask == "observation" else 0

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        rewards, turn = self.turn.moves[action]
        self._cumulative_rewards[agent] = 0
        self.rewards = {agent: rewards.get(agent, 0) for agent in self.agents}
        self._accumulate_rewards()
        for agent in self.agents if turn is None else turn.leaving:
            (self.truncations if self.truncate else self.terminations)[agent] = True
        if turn is not None:
            self._enter(turn)
            self._deads_step_first()

    def _enter(self, turn):
        self.turn, self.agent_selection = turn, turn.agent
        self.infos = {
            agent: {"action_mask": self._legal(agent)} if self.mask == "info" else {}
            for agent in self.agents
        }

    def _legal(self, agent):
        space = self.action_spaces[agent]
        return np.int8([space.start + index in self.turn.moves for index in range(space.n)])


class Hooks:
    """Hooks that copy everything, as a mixin."""

    def clone_state(self):
        return copy.deepcopy(vars(self))

    def restore_state(self, state):
        vars(self).clear()
        vars(self).update(state)


class HookedTreeEnv(Hooks, TreeEnv):
    pass


class Nim(AECEnv):
    """Take one to three stones; the last stone wins. The winning move leaves a multiple of four."""

    metadata = {"name": "nim"}  # noqa: RUF012
    possible_agents = ("a", "b")

    def __init__(self, stones=10):
        self.first_stones = stones

    def action_space(self, agent):
        return spaces.Discrete(3, start=1)

    def reset(self, seed=None, options=None):
        self.stones, self.agents, self.agent_selection = self.first_stones, ["a", "b"], "a"
        self.rewards, self._cumulative_rewards = {"a": 0, "b": 0}, {"a": 0, "b": 0}
        self.terminations, self.truncations = {"a": False, "b": False}, {"a": False, "b": False}
        self.infos = {"a": {}, "b": {}}

    def observe(self, agent):
        return {"observation": self.stones, "action_mask": np.arange(1, 4) <= self.stones}

    def step(self, action):
        mover, other = ("a", "b") if self.agent_selection == "a" else ("b", "a")
        if self.terminations[mover]:
            self._was_dead_step(action)
            return
        assert 1 <= action <= min(3, self.stones)
        self.take(action)
        self.agent_selection = other
        if self.stones == 0:
            self.rewards, self.terminations = {mover: 1, other: -1}, {"a": True, "b": True}
            self._accumulate_rewards()

    def take(self, count):
        self.stones -= count


class HookedNim(Hooks, Nim):
    pass


class Guess(gymnasium.Env):
    """Call a coin, `rounds` times. `toss(env)` says where the coin comes from."""

    observation_space = spaces.Discrete(1)

    def __init__(self, toss, rounds=1):
        self.toss, self.rounds, self.action_space = toss, rounds, spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.action_space.seed(seed)
        self.others = {"python": [random.Random(seed)], "legacy": np.random.RandomState(seed)}
        self.left = self.rounds
        return 0, {}

    def step(self, action):
        self.left -= 1
        return 0, float(action == self.toss(self)), self.left == 0, False, {}


_LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


@functools.cache
def tictactoe_values(squares):
    """The minimax value of each empty square, for the player to move."""
    mark, values = 2 - squares.count(0) % 2, {}
    for square in (square for square in range(9) if not squares[square]):
        after = (*squares[:square], mark, *squares[square + 1 :])
        won = any(all(after[i] == mark for i in line) for line in _LINES)
        values[square] = 1 if won else -max(tictactoe_values(after).values(), default=0)
    return values


class PerfectTicTacToe(RandomAgent):
    """Any of the best moves."""

    def act(self, env):
        values = tictactoe_values(tuple(env.unwrapped.board.squares))
        best = [square for square, value in values.items() if value == max(values.values())]
        return int(self._generator.choice(best))
