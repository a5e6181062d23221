"""A game in progress."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
import pettingzoo.classic

import mcps_envs
from mcps_adapters.openspiel.env import SpielEnv
from mcps_adapters.reading import stock, turns
from mcps_adapters.reading.actions import Combinations, Numbering, numbering
from mcps_adapters.reading.moves import open_actions
from mcps_agents.play.observations import view
from mcps_agents.search.result import SearchResult
from mcps_agents.specs import read_move
from mcps_envs import checks


class Session:
    """One game in progress between side 0, which has the first seat, and side 1.

    With more than two seats the sides take them alternately, and a side's return is the mean over
    its seats. An env for one is played by side 0 and then, from the same seed, by side 1.
    """

    def __init__(self, env: Any, seed: int, max_moves: float = np.inf) -> None:
        if not isinstance(env, pettingzoo.AECEnv | gymnasium.Env):
            raise TypeError(f"A game must be a PettingZoo or Gymnasium env, not {env!r}.")
        self.env: Any = env
        self.seed, self.max_moves = seed, max_moves
        self.aec = isinstance(env, pettingzoo.AECEnv)
        self._seats: list[Any] = list(getattr(env, "possible_agents", [None]))
        self.solo = len(self._seats) == 1
        self.actions: list[int] = []
        self.moves: list[str] = []
        self.returns = [0.0, 0.0]
        self.cut_short = False
        self._start_episode(0)

    def _start_episode(self, episode: int) -> None:
        self._episode, self._moves_left, self.over = episode, self.max_moves, False
        start = stock.reset(self.env, self.seed)
        if not self.aec:
            self.observation = start[0]
        try:
            self.numbering()
        except TypeError as error:
            raise ValueError(error) from None

    def take_up(self, state: mcps_envs.GameState) -> None:
        """Go on from another position of one of our games."""
        self.env.unwrapped.restore_state(state)
        self.over = turns.is_over(self.env)

    @property
    def mover(self) -> int:
        return self._episode if self.solo else self._seats.index(self.env.agent_selection) % 2

    def turn(self) -> object:
        """Something that changes if a player steps the env that it was only to look at."""
        game = self.env.unwrapped
        moves = game.moves if isinstance(game, mcps_envs.GameEnv) else None
        if isinstance(game, SpielEnv):
            moves = game.game_state.move_number()
        return moves, self.env.agent_selection if self.aec else None

    def numbering(self) -> Numbering:
        """The mover's. A session knows a `MultiDiscrete` or `MultiBinary` action by its index."""
        space = self.env.action_space
        return numbering(space(self.env.agent_selection) if self.aec else space)

    def numbered(self, result: SearchResult) -> SearchResult:
        """A search here, with its actions as the session knows them."""
        if not isinstance(actions := self.numbering(), Combinations):
            return result
        line = result.principal_variation[: None if self.solo else 1]  # others' spaces may differ
        numbers = tuple(map(actions.index, line))
        return replace(result, action=actions.index(result.action), principal_variation=numbers)

    def legal_actions(self) -> np.ndarray:
        actions, indices = open_actions(self.env)
        return np.add(indices, actions.start)

    def view(self) -> tuple[Any, np.ndarray]:
        """The observation and the mask that a policy is given."""
        if self.aec:
            return view(self.env)[:2]
        actions, indices = open_actions(self.env)
        return self.observation, np.isin(np.arange(actions.size), indices)

    def to_text(self, action: int) -> str:
        return getattr(self.env.unwrapped, "action_to_text", str)(action)

    def to_action(self, move: object) -> int:
        """The legal action that `move` stands for, as a number or in the game's notation."""
        if self.over:
            raise ValueError(f"The game is over before the move {move!r}.")
        if not np.isscalar(move) and isinstance(actions := self.numbering(), Combinations):
            move = actions.index(move)
        action = checks.integer("A move", read_move(self.env, move), -(2**63), 2**63)
        if action not in self.legal_actions():
            with suppress(ValueError):  # an action outside the space has no name
                move = move if isinstance(move, str) else self.to_text(action)
            raise ValueError(f"The move {move} is illegal.")
        return action

    def play_all(self, moves: Iterable[object]) -> None:
        for move in moves:
            self.play(self.to_action(move))

    def play(self, action: int) -> None:
        self.actions.append(action)
        self.moves.append(self.to_text(action))
        self._moves_left -= 1
        actions = self.numbering()
        move = actions.action(action - actions.start)
        ended = self._step_aec(move) if self.aec else self._step_gymnasium(move)
        if ended or self._moves_left <= 0:
            self.cut_short |= not ended
            self.over = True
            if self.solo and self._episode == 0:
                self._start_episode(1)

    def _step_gymnasium(self, action: Any) -> bool:
        self.observation, reward, terminated, truncated, _ = self.env.step(action)
        self.returns[self._episode] += float(reward)
        return terminated or truncated

    def _step_aec(self, action: Any) -> bool:
        for seat, reward in turns.play(self.env, action).items():
            side = self._seats.index(seat) % 2
            self.returns[side + self._episode] += float(reward) / len(self._seats[side::2])
        return turns.is_over(self.env)
