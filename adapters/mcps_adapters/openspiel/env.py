"""An OpenSpiel game as a PettingZoo env, which is what a match is played in."""

from __future__ import annotations

import string
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from mcps_adapters.openspiel import states
from mcps_envs import checks

if TYPE_CHECKING:
    import pyspiel

_LONGEST_TEXT = 2**20


class SpielEnv(AECEnv):
    """Chance moves by itself. A joint move is handed in by one agent after another."""

    metadata: ClassVar = {"name": "openspiel", "render_modes": ["ansi"]}
    agent_selection: str

    def __init__(self, game: pyspiel.Game, render_mode: str | None = None) -> None:
        states.check_playable(game)
        if render_mode is not None:
            checks.one_of("render_mode", render_mode, self.metadata["render_modes"])
        self.game, self.render_mode = game, render_mode
        self.possible_agents = [f"player_{player}" for player in range(game.num_players())]
        self._actions = spaces.Discrete(game.num_distinct_actions())
        seen: spaces.Space
        if (shape := states.tensor_shape(game)) is None:
            seen = spaces.Text(_LONGEST_TEXT, min_length=0, charset=string.printable)
        else:
            seen = spaces.Box(-np.inf, np.inf, shape, np.float64)
        mask = spaces.Box(0, 1, (int(self._actions.n),), np.int8)
        self._observations = spaces.Dict(observation=seen, action_mask=mask)
        self._rng = np.random.default_rng()

    def action_space(self, agent: str) -> spaces.Discrete:
        return self._actions

    def observation_space(self, agent: str) -> spaces.Dict:
        return self._observations

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.take_up(self.game.new_initial_state())

    def take_up(self, state: pyspiel.State, first: int | None = None) -> None:
        """Begin a game in this state, which it changes. `first` leads those who move at once."""
        self.agents = self.possible_agents[:]
        self.game_state, self._paid = state, [0.0] * len(self.agents)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, Any] = {agent: {} for agent in self.agents}
        self._begin_turn(first)
        self.rewards = dict.fromkeys(self.agents, 0.0)

    def observe(self, agent: str) -> dict[str, Any]:
        player, mask = self.possible_agents.index(agent), np.zeros(self._actions.n, np.int8)
        if player in self._waiting:
            mask[self.game_state.legal_actions(player)] = 1
        return {"observation": states.observation(self.game_state, player), "action_mask": mask}

    def step(self, action: object) -> None:
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        state, player = self.game_state, self._waiting[0]
        action = checks.integer("An action", action, 0, int(self._actions.n) - 1)
        if action not in state.legal_actions(player):  # OpenSpiel may crash on it
            raise ValueError(f"The action {action} is illegal.")
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._joint[self._waiting.pop(0)] = action
        if self._waiting:
            self.agent_selection = self.agents[self._waiting[0]]
            self._clear_rewards()
            return
        if state.is_simultaneous_node():
            state.apply_actions(self._joint)
        else:
            state.apply_action(action)
        self._begin_turn()
        before, self._paid = self._paid, state.returns()
        self.rewards = {agent: self._paid[p] - before[p] for p, agent in enumerate(self.agents)}
        self._accumulate_rewards()

    def render(self) -> str:
        """The whole state, hidden parts and all."""
        return str(self.game_state)

    def close(self) -> None:
        pass

    def _begin_turn(self, first: int | None = None) -> None:
        states.skip_chance(self.game_state, self._rng.random)
        self._waiting = sorted(states.movers(self.game_state), key=lambda each: each != first)
        self._joint = [states.NO_MOVE] * len(self.agents)
        self.terminations = dict.fromkeys(self.agents, not self._waiting)
        self.agent_selection = self.agents[self._waiting[0] if self._waiting else 0]
