"""AEC and Gymnasium envs as simulators, played on private copies."""

import contextlib
import copy
import numbers
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from mcps_adapters.chance import global_generators
from mcps_adapters.copies import Copies
from mcps_adapters.layers import home_of
from mcps_adapters.reading import (
    KEEP_THE_MASK,
    allowed,
    discrete,
    find_mask,
    mask_source,
    without_mask,
)
from mcps_adapters.simulator import Simulator
from mcps_adapters.snapshot import CopyError
from mcps_envs import GAME_OVER

Resample = Callable[[Any, np.random.Generator], object]


class EnvCoding(NamedTuple):
    """`bind(env)` gives the function that codes that copy's actions, in `range(size)`."""

    bind: Callable[[Any], Callable[[int], int]]
    size: int | None  # by default, as many as players times actions


class EnvSimulator(Simulator):
    env: Any  # the copy in play
    _legal: Sequence[int]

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
        self.first_actions = self._starts
        if coding is not None:
            self.num_move_codes = coding.size or self.num_players * self.num_actions
        copies.dice.borrow_from_modules(copies.envs)
        self.copies, self.resample, self._coding = copies, resample, coding
        self._root: tuple[int, Sequence[int], Any] | None = None
        self.observation: Any = None

    @contextlib.contextmanager
    def searching(self) -> Iterator[None]:
        with global_generators.borrowed(self.copies.dice.lent):
            try:
                yield
            finally:
                self.copies.finish()

    def restart(self, rng: np.random.Generator) -> None:
        env = self.copies.fresh(rng.bit_generator.random_raw)
        if self._root is None:
            self.take_up(env)
            self._root = self.player, self._legal, copy.deepcopy(self.observation)
        self.env, (self.player, self._legal, self.observation) = env, self._root
        if self.resample is not None and _is_other_env(self.resample(env, rng), env):
            raise TypeError("resample must change the env that it is given, and return nothing.")
        self._attach()

    def _restart_and_watch(self, rng: np.random.Generator) -> Callable[[], bool]:
        self.restart(rng)
        if self.resample is not None:
            return lambda: True
        fingerprint = self.copies.dice.fingerprint
        before = fingerprint()
        return lambda: fingerprint() != before

    def take_up(self, env: Any) -> None:
        """Go on from wherever a copy stands."""
        self.env = env
        self._attach()
        self._look()

    def legal_actions(self) -> Sequence[int]:
        return self._legal

    def move_code(self, action: int) -> int:
        return self._code(self._starts[self.player] + action)

    def outcome(self) -> int:
        return digest(self.observation, hash(tuple(self._legal)) & 0xFFFFFFFF)

    def observe(self) -> Any:
        return without_mask(self.observation)

    def _subject(self) -> Any:
        return self.env

    def advice(self) -> str:
        """What to try if the env raises in a copy."""
        return (
            "This arose in the planner's copy, in which render_mode and pygame's surfaces are "
            f"None. If only copies fail for another reason: {self.copies.advice}"
        )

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
        # An env that has its own `last` may pay through it what `rewards` does not show.
        self._pays_by_last = home_of(env.last) not in ("pettingzoo", "mcps_envs")

    def restart(self, rng: np.random.Generator) -> None:
        super().restart(rng)
        if self.env.agent_selection != self._mover or self._is_done(self._mover):
            raise CopyError(f"In a copy of the env, {self._mover} is not to move as in the env.")

    def step(self, action: int) -> list[float] | None:
        env = self.env
        env.step(self._starts[self.player] + action)
        if self._pays_by_last:
            return self._pass_turn()
        rewards, agent, gains = env.rewards, env.agent_selection, None
        if any(rewards.values()):
            gains = [rewards.get(agent, 0.0) for agent in self._agents]
        if not env.agents or env.terminations[agent] or env.truncations[agent]:
            self._pass_turn()
        else:  # what `_pass_turn` comes to on most moves
            self.player = player = self._players[agent]
            self.observation = seen = env.observe(agent)
            self._legal = allowed(find_mask(seen, env.infos[agent]), self._sizes[player])
        return gains

    def _look(self) -> None:
        self._pass_turn()

    def _is_done(self, agent: Any) -> bool:
        return self.env.terminations[agent] or self.env.truncations[agent]

    def _pass_turn(self) -> list[float]:
        """Let finished agents leave, until one is to move or none is left. `last` pays them."""
        env, paid = self.env, [0.0] * self.num_players
        for _ in range(self.num_players + 1):
            if not env.agents or (not self._pays_by_last and all(map(self._is_done, env.agents))):
                self.player = GAME_OVER
                return paid
            self.player = self._players[env.agent_selection]
            observation, paid[self.player], terminated, truncated, info = env.last()
            if not (terminated or truncated):
                self._see(observation, find_mask(observation, info))
                return paid
            env.step(None)
        raise ValueError("A finished agent must leave env.agents when it is stepped with None.")


class GymSimulator(EnvSimulator):
    def __init__(
        self, env: Any, copies: Copies, coding: EnvCoding | None, resample: Resample | None
    ) -> None:
        super().__init__([env.action_space], copies, coding, resample)
        self._has_mask_source = mask_source(env) is not None

    def step(self, action: int) -> tuple[float]:
        observation, reward, terminated, truncated, info = self.env.step(self._starts[0] + action)
        mask = find_mask(observation, info)
        if mask is not None and not self._has_mask_source:
            raise CopyError(f"This env has action masks. {KEEP_THE_MASK}")
        if terminated or truncated:
            self.player = GAME_OVER
        else:
            self._see(observation, self._current_mask() if mask is None else mask)
        return (reward,)

    def advice(self) -> str:
        about_masks = "" if self._has_mask_source else f"\nIf the move was illegal: {KEEP_THE_MASK}"
        return super().advice() + about_masks

    def _look(self) -> None:
        self.player = 0
        self._see(None, self._current_mask())

    def _current_mask(self) -> Any:
        return mask_source(self.env)() if self._has_mask_source else None  # type: ignore[misc]


def _is_other_env(value: object, env: Any) -> bool:
    return hasattr(value, "unwrapped") and value.unwrapped is not env.unwrapped


def digest(value: Any, crc: int = 0) -> int:
    """32 bits for an observation, the same in every process. Objects of no space count as equal."""
    if isinstance(value, (np.ndarray, np.generic)):
        if value.dtype.hasobject:
            return digest(value.tolist(), crc)
        return zlib.crc32(value.tobytes(), crc)
    if isinstance(value, (dict, list, tuple, Mapping)):
        for item in value if isinstance(value, (list, tuple)) else value.values():
            crc = digest(item, crc)
    elif isinstance(value, numbers.Number | str | bytes | None):
        crc = zlib.crc32(f"{value!r},".encode(), crc)
    return crc
