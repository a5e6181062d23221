"""AEC and Gymnasium envs as simulators, played on private copies."""

import contextlib
import copy
import numbers
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.copying.copies import Copies, state_key
from mcps_adapters.errors import CopyError
from mcps_adapters.hidden.redraws import Redraw
from mcps_adapters.python import skipping
from mcps_adapters.python.simulator import Simulator
from mcps_adapters.reading import turns
from mcps_adapters.reading.actions import Parts, numbering, team_reward
from mcps_adapters.reading.layers import (
    HOMES,
    Env,
    base_of,
    definer,
    home_of,
    layers,
    steps_left,
    stock_gymnasium,
)
from mcps_adapters.reading.moves import KEEP_THE_MASK, find_mask, mask_source, without_mask
from mcps_adapters.reading.shared import TurnWatch
from mcps_adapters.reading.stock import facts
from mcps_adapters.root import Action
from mcps_envs import GAME_OVER


class EnvSimulator(Simulator):
    env: Any  # the copy in play
    advice = ""  # for an error in the env's `step`
    skips: tuple[skipping.Skip, ...] = ()
    """Those of `might_skip` that have been shown to be needless."""
    _legal: Sequence[int] | None  # `None` until the mover's observation is needed
    _is_blind = False
    # The methods that call the env's code.
    _RUN_THE_ENV = ("restart", "load", "take_up", "step", "_look", "view", "move_code")

    def __init__(self, env: Env, mover: object, copies: Copies, redraw: Redraw | None) -> None:
        self.mover, self.copies, self.redraw = mover, copies, redraw
        self.numberings = spaces = [numbering(space) for space in self._inspect(env)]
        self.route, self.num_players = copies.route, len(spaces)
        self.num_actions = max(space.size for space in spaces)
        copies.dice.borrow_from_modules(copies.envs)
        self.facts = facts(base_of(env))
        self.hides_information = redraw is not None or self.moves_at_once
        self.pending: dict[object, Action] = {}  # moves made, that the env has yet to get
        self._root: tuple[int, Sequence[int], Any] | None = None
        self.observation: Any = None
        copies.surroundings.contain(self, self._RUN_THE_ENV)

    def searching(self) -> contextlib.AbstractContextManager[None]:
        return self.copies.searching()

    def restart(self, rng: np.random.Generator) -> None:
        env = self.copies.fresh(rng.bit_generator.random_raw)
        if self._root is None:
            self.take_up(env)
            self._root = self.player, self.legal_actions(), copy.deepcopy(self.observation)
        self.env, (self.player, self._legal, self.observation) = env, self._root
        if self.redraw and _is_other_env(self.redraw.function(env, rng), env):
            raise TypeError(f"{self.redraw.name} must change the env in place, and return nothing.")
        self._find_codes()

    def save(self) -> object:
        if self.moves_at_once:
            return None
        return self.copies.of(self.env), self.player, self._legal, copy.deepcopy(self.observation)

    def load(self, saved: Any, rng: np.random.Generator) -> None:
        copies, self.player, self._legal, self.observation = saved
        self.env = copies.fresh(rng.bit_generator.random_raw)
        self._find_codes()

    def might_skip(self) -> list[skipping.Skip]:
        """The methods that `skipping.find_skips` is to try to do without."""
        return []

    @contextlib.contextmanager
    def blind(self) -> Iterator[None]:
        self._is_blind = bool(self.skips)
        try:
            yield
        finally:
            self._is_blind = False

    def take_up(self, env: Env) -> None:
        """Go on from wherever a copy stands."""
        self.env = env
        self._find_mover()

    def legal_actions(self) -> Sequence[int]:
        return self._look() if self._legal is None else self._legal

    def move_code(self, action: int) -> int:
        return self._code(self.numberings[self.player].action(action))

    def outcome(self) -> int:
        legal = self.legal_actions()
        return digest(self.observation, hash(tuple(legal)) & 0xFFFFFFFF)

    def position_key(self) -> bytes | None:
        return state_key(self.env, self.copies)

    def observe(self) -> Any:
        self.legal_actions()
        return without_mask(self.observation)

    @abstractmethod
    def _inspect(self, env: Env) -> list[gymnasium.Space]:
        """Note what all copies of the real env have in common. Return each player's actions."""

    @abstractmethod
    def _find_mover(self) -> object:
        """Find who moves in the copy, and what they may do."""

    def _look(self) -> Sequence[int]:
        """Show the mover's observation, where `_find_mover` has put that off."""
        raise NotImplementedError

    def _show(self, observation: object, mask: object) -> Sequence[int]:
        self.observation, self._legal = observation, self.numberings[self.player].allowed(mask)
        return self._legal

    def _find_codes(self) -> None:
        if self.num_move_codes is not None:
            self._code = definer(self.env, "move_code").move_code


class AECSimulator(EnvSimulator):
    def _inspect(self, env: AECEnv) -> list[gymnasium.Space]:
        if not hasattr(env, "possible_agents"):
            raise TypeError("Planning needs the env's possible_agents, to know who can play.")
        self._agents = list(env.possible_agents)
        self._players = {agent: player for player, agent in enumerate(self._agents)}
        # An env that has its own `last` may pay through it what `rewards` does not show.
        self._pays_by_last = home_of(env.last) not in HOMES
        return [env.action_space(agent) for agent in self._agents]

    def restart(self, rng: np.random.Generator) -> None:
        super().restart(rng)
        if self.env.agent_selection != self.mover or turns.is_out(self.env):
            raise CopyError(f"In a copy of the env, {self.mover} is not to move as in the env.")

    def step(self, action: int) -> list[float] | None:
        env, action = self.env, self.numberings[self.player].action(action)
        if self._pays_by_last:
            env.step(action)
            gains = {agent: env.last()[1] for agent in turns.departures(env)}
            gains[env.agent_selection if env.agents else None] = self._find_mover()
        else:
            gains = turns.play(env, action)
            self._find_mover()
        return [gains.get(agent, 0.0) for agent in self._agents] if any(gains.values()) else None

    def _find_mover(self) -> float:
        """Also return what the env's own `last`, if it has one, pays the mover."""
        env, agent = self.env, self.env.agent_selection
        if turns.is_out(env):
            self.player, self._legal = GAME_OVER, ()
            return 0.0
        self.player, self._legal = self._players[agent], None
        if self._pays_by_last:
            observation, reward, _, _, info = env.last()
            self._show(observation, find_mask(observation, info))
            return reward
        if not self.skips:
            self._look()
        return 0.0

    def _look(self) -> Sequence[int]:
        env, agent = self.env, self._agents[self.player]
        may_hold_mask = not (self._is_blind and self._observes_arrays)
        observation = env.observe(agent) if may_hold_mask else None
        return self._show(observation, find_mask(observation, env.infos[agent]))

    def might_skip(self) -> list[skipping.Skip]:
        return [] if self._pays_by_last else [skipping.Skip(0, "observe")]

    def view(self, player: int) -> Any:
        """What a player sees, whoever is to move."""
        if player == self.player:
            self.legal_actions()
            if self.observation is not None:
                return self.observation
        return self.env.observe(self._agents[player])

    @property
    def _observes_arrays(self) -> bool:
        return self._root is not None and isinstance(self._root[2], np.ndarray)


class GymSimulator(EnvSimulator):
    steps_left: int | None
    """How many steps the real env's time limit still allows, if it has one."""
    layout: object | None
    """The transition table of a fully observed toy-text env. A new layout is another object."""

    def _inspect(self, env: gymnasium.Env) -> list[gymnasium.Space]:
        self._has_mask_source = mask_source(env) is not None
        # Such a wrapper passes on the inner env's mask unchanged, so only its method is right.
        self._renumbers = any(isinstance(each, gymnasium.ActionWrapper) for each in layers(env))
        self.advice = "" if self._has_mask_source else f"If the move was illegal: {KEEP_THE_MASK}"
        stock = stock_gymnasium(env, gymnasium.wrappers.TimeLimit)
        self.layout = None if facts(stock).whole_state(stock) is None else stock.P
        self.steps_left = steps_left(env)
        self._space, self._turns = env.action_space, TurnWatch(env)
        return [env.action_space]

    def restart(self, rng: np.random.Generator) -> None:
        super().restart(rng)
        self._turns.restart()

    def take_up(self, env: Env) -> None:
        super().take_up(env)
        self._turns.restart()

    def step(self, action: int) -> tuple[float]:
        actions = self.numberings[0]
        observation, reward, terminated, truncated, info = self.env.step(actions.action(action))
        if self._is_blind:
            observation, info = (None if x is skipping.UNREAD else x for x in (observation, info))
        mask = find_mask(observation, info)
        if mask is not None and not self._has_mask_source:
            raise CopyError(f"This env has action masks. {KEEP_THE_MASK}")
        self.is_terminal = terminated
        if terminated or truncated:
            self.player, self.observation = GAME_OVER, observation
        else:
            self._turns.see(self.env, observation, info)
            self._show(
                observation, self._current_mask() if mask is None or self._renumbers else mask
            )
        return (team_reward(reward, self._space) if type(actions) is Parts else reward,)

    def load(self, saved: Any, rng: np.random.Generator) -> None:
        super().load(saved, rng)
        self._turns.restart()

    def might_skip(self) -> list[skipping.Skip]:
        return skipping.makers_of_observations(self.copies.fresh(lambda: 0))

    @contextlib.contextmanager
    def blind(self) -> Iterator[None]:
        with super().blind(), skipping.replaced(self.env, self.skips):
            yield

    def _find_mover(self) -> None:
        self.player = 0
        observation = None if self.layout is None else self.facts.whole_state(self.env.unwrapped)
        self._show(observation, self._current_mask())

    def _current_mask(self) -> Any:
        return mask_source(self.env)() if self._has_mask_source else None  # type: ignore[misc]


def _is_other_env(value: object, env: Env) -> bool:
    return hasattr(value, "unwrapped") and value.unwrapped is not env.unwrapped


def digest(value: object, crc: int = 0) -> int:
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
