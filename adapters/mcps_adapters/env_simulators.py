"""AEC and Gymnasium envs as simulators, played on private copies."""

import contextlib
import functools
import numbers
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.chance import global_generators
from mcps_adapters.copies import Copies
from mcps_adapters.reading import allowed, discrete, find_mask, mask_source
from mcps_adapters.simulator import Simulator
from mcps_adapters.snapshot import CopyError
from mcps_envs import GAME_OVER

Resample = Callable[[Any, np.random.Generator], None]


class EnvCoding(NamedTuple):
    """`bind(env)` gives the function that codes that copy's actions, in `range(size)`."""

    bind: Callable[[Any], Callable[[int], int]]
    size: int | None  # by default, as many as players times actions


class EnvSimulator(Simulator):
    env: Any  # the copy in play
    _legal: np.ndarray

    def __init__(
        self,
        action_spaces: Sequence[gymnasium.Space],
        copies: Copies,
        coding: EnvCoding | None,
        resample: Resample | None,
    ) -> None:
        spaces = [discrete(space) for space in action_spaces]
        self._sizes, self._starts = [int(s.n) for s in spaces], [int(s.start) for s in spaces]
        self.route, self.num_players, self.num_actions = copies.route, len(spaces), max(self._sizes)
        if coding is not None:
            self.num_move_codes = coding.size or self.num_players * self.num_actions
        self.copies, self.resample, self._coding = copies, resample, coding
        self._root: tuple[int, np.ndarray] | None = None
        self.observation: Any = None

    @contextlib.contextmanager
    def searching(self) -> Iterator[None]:
        with global_generators.borrowed():
            try:
                yield
            finally:
                self.copies.finish()

    def restart(self, rng: np.random.Generator) -> None:
        env = self.copies.fresh(rng.bit_generator.random_raw)
        if self._root is None:
            self.take_up(env)
            self._root = self.player, self._legal
        self.env, (self.player, self._legal) = env, self._root
        if self.resample is not None:
            self.resample(env, rng)
        self._attach()

    def take_up(self, env: Any) -> None:
        """Go on from wherever a copy stands."""
        self.env = env
        self._attach()
        self._look()

    def legal_actions(self) -> np.ndarray:
        return self._legal

    def move_code(self, action: int) -> int:
        return self._code(self._starts[self.player] + action)

    def outcome(self) -> int:
        return digest(self.observation, zlib.crc32(self._legal.tobytes()))

    def _attach(self) -> None:
        """Bind what depends on the copy."""
        if self._coding is not None:
            self._code = self._coding.bind(self.env)

    @abstractmethod
    def _look(self) -> None:
        """Find who moves in a copy that has not just been stepped, and what they may do."""

    def _see(self, observation: Any, mask: Any) -> None:
        self.observation, self._legal = observation, allowed(mask, self._sizes[self.player])


class AECSimulator(EnvSimulator):
    def __init__(
        self, env: Any, copies: Copies, coding: EnvCoding | None, resample: Resample | None
    ) -> None:
        if not hasattr(env, "possible_agents"):
            raise TypeError("Planning needs the env's possible_agents, to know who can play.")
        self._agents, self._mover = list(env.possible_agents), env.agent_selection
        self._players = {agent: player for player, agent in enumerate(self._agents)}
        super().__init__([env.action_space(a) for a in self._agents], copies, coding, resample)
        self.first_action = self._starts[self._players[self._mover]]
        # An env that has its own `last` may pay through it what `rewards` does not show.
        self._pays_by_last = type(env).last is not AECEnv.last or "last" in vars(env)

    def restart(self, rng: np.random.Generator) -> None:
        super().restart(rng)
        if self.env.agent_selection != self._mover or self._is_done(self._mover):
            raise CopyError(f"In a copy of the env, {self._mover} is not to move as in the env.")

    def step(self, action: int) -> list[float] | None:
        env, gains = self.env, [0.0] * self.num_players
        env.step(self._starts[self.player] + action)
        if not self._pays_by_last:
            for agent, reward in env.rewards.items():
                if reward:
                    gains[self._players[agent]] = reward
        self._pass_turn(gains)
        return gains if any(gains) else None

    def _look(self) -> None:
        self._pass_turn([0.0] * self.num_players)

    def _is_done(self, agent: Any) -> bool:
        return self.env.terminations[agent] or self.env.truncations[agent]

    def _pass_turn(self, gains: list[float]) -> None:
        """Let finished agents leave, until one is to move or none is left."""
        env = self.env
        for _ in range(self.num_players + 1):
            if not env.agents or (self._is_done(env.agent_selection) and self._has_ended()):
                self.player = GAME_OVER
                return
            self.player = self._players[env.agent_selection]
            observation, reward, terminated, truncated, info = env.last()
            if self._pays_by_last:
                gains[self.player] += reward
            if not (terminated or truncated):
                self._see(observation, find_mask(observation, info))
                return
            env.step(None)
        raise ValueError("A finished agent must leave env.agents when it is stepped with None.")

    def _has_ended(self) -> bool:
        return not self._pays_by_last and all(map(self._is_done, self.env.agents))


class GymSimulator(EnvSimulator):
    def __init__(
        self, env: Any, copies: Copies, coding: EnvCoding | None, resample: Resample | None
    ) -> None:
        super().__init__([env.action_space], copies, coding, resample)
        self.first_action = self._starts[0]
        self._has_mask_source = mask_source(env) is not None

    def step(self, action: int) -> tuple[float]:
        observation, reward, terminated, truncated, info = self.env.step(self.first_action + action)
        if terminated or truncated:
            self.player = GAME_OVER
        else:
            mask = find_mask(observation, info)
            self._see(observation, self._current_mask() if mask is None else mask)
        return (reward,)

    def _look(self) -> None:
        self.player = 0
        self._see(None, self._current_mask())

    def _current_mask(self) -> Any:
        return mask_source(self.env)() if self._has_mask_source else None  # type: ignore[misc]


def digest(value: Any, crc: int = 0) -> int:
    """32 bits for an observation, the same in every process. Objects of no space count as equal."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.hasobject:
            return digest(value.tolist(), crc)
        return zlib.crc32(value.tobytes(), crc)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return functools.reduce(lambda crc, item: digest(item, crc), value, crc)
    if isinstance(value, numbers.Number | str | bytes | None):
        return zlib.crc32(f"{value!r},".encode(), crc)
    return crc
