"""An OpenSpiel state as a simulator. Chance moves at once, so the search sees only players."""

from __future__ import annotations

import functools
import random
import zlib
from array import array
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mcps_adapters.openspiel import states
from mcps_adapters.openspiel.states import CHANCE, NO_MOVE, SIMULTANEOUS, TERMINAL
from mcps_adapters.openspiel.worlds import Worlds
from mcps_adapters.python.simulator import Simulator
from mcps_envs import GAME_OVER

if TYPE_CHECKING:
    import pyspiel

_PRIME, _32_BITS = 1_000_003, 0xFFFFFFFF


class SpielSimulator(Simulator):
    """A game in turns. With `worlds`, each playout begins in one of those and not in `root`."""

    route = "openspiel"

    def __init__(self, root: pyspiel.State, mover: int, worlds: Worlds | None) -> None:
        game = root.get_game()
        self.root, self.mover, self._worlds = root.clone(), mover, worlds
        self.num_players, self.num_actions = game.num_players(), game.num_distinct_actions()
        self._pays_on_the_way = game.get_type().reward_model.name == "REWARDS"
        self.max_return = None if self._pays_on_the_way else _most_at_stake(game)
        self._view = states.view_of(game) if worlds else None
        self.hides_information = worlds is not None
        self.has_chance = game.get_type().chance_mode.name != "DETERMINISTIC"
        self._root_key = functools.reduce(_key_after, () if worlds else root.history(), 0)
        self._nothing, self._rng = [0.0] * self.num_players, None

    def restart(self, rng: np.random.Generator) -> None:
        if rng is not self._rng:  # a new search. Python's generator is the quicker for one number.
            self._rng, self.uniform = rng, random.Random(rng.bit_generator.random_raw()).random  # type: ignore[assignment]
        self.state = state = self._worlds(rng) if self._worlds else self.root.clone()
        self.player, self.key, self._drew = self.mover, self._root_key, self._worlds is not None
        self._paid = state.returns() if self._pays_on_the_way else self._nothing

    def save(self) -> object:
        return self.state.clone(), self.player, self.key, self._drew, self._paid

    def load(self, saved: Any, rng: np.random.Generator) -> None:
        state, self.player, self.key, self._drew, self._paid = saved
        self.state = state.clone()

    def has_drawn(self) -> bool:
        return self._drew

    def legal_actions(self) -> Sequence[int]:
        return self.state.legal_actions()

    def step(self, action: int) -> Sequence[float] | None:
        self.state.apply_action(action)
        self.key = _key_after(self.key, action)
        self.player = player = self.state.current_player()
        if player < 0:
            self._find_mover()
        elif not self._pays_on_the_way:
            return None
        return self.gains()

    def outcome(self) -> int:
        """What the mover sees, or where nothing is hidden a hash of the history."""
        if self._view is None:
            return self.key
        seen = self._view(self.state, self.player)
        return zlib.crc32(seen.encode() if isinstance(seen, str) else seen)  # type: ignore[arg-type]

    def observe(self) -> Any:
        if self._shape is None:
            return states.observation(self.state, self.player)
        numbers = array("d", self.state.observation_tensor(self.player))  # quicker than numpy
        return np.frombuffer(numbers).reshape(self._shape)

    @functools.cached_property
    def _shape(self) -> tuple[int, ...] | None:
        """That of the observation tensor, which most games have."""
        game = self.root.get_game()
        return states.tensor_shape(game) if game.get_type().provides_observation_tensor else None

    def _find_mover(self) -> None:
        while (player := self.state.current_player()) == CHANCE:
            outcome, self._drew = states.draw_chance(self.state, self.uniform), True
            self.key = _key_after(self.key, outcome)
        self.player = GAME_OVER if player == TERMINAL else player

    def gains(self) -> list[float] | None:
        """By the returns, since `rewards` loses what was paid before a move of chance."""
        if not self._pays_on_the_way:
            return self.state.returns() if self.player == GAME_OVER else None
        before, self._paid = self._paid, self.state.returns()
        return [now - then for now, then in zip(self._paid, before, strict=True)]


class SpielRoundSimulator(SpielSimulator):
    """A game with joint moves, which are handed in one by one. The searching player is first."""

    def __init__(self, root: pyspiel.State, mover: int, worlds: Worlds | None) -> None:
        super().__init__(root, mover, worlds)
        self.moves_at_once = self.num_players > 1
        self.hides_information |= self.moves_at_once
        self._order = [(mover + place) % self.num_players for place in range(self.num_players)]

    def restart(self, rng: np.random.Generator) -> None:
        super().restart(rng)
        self._drew |= self.moves_at_once
        self._find_mover()

    def save(self) -> None:
        return None

    def legal_actions(self) -> Sequence[int]:
        return self._legal

    def step(self, action: int) -> Sequence[float] | None:
        if self._joint is None:  # such a game may have turns too
            self.state.apply_action(action)
        else:
            self._joint[self.player] = action
            if self._waiting:
                self.player, self._legal = self._waiting.pop()
                return None
            self.state.apply_actions(self._joint)
        self.key = functools.reduce(_key_after, self._joint or [action], self.key)
        self._find_mover()
        return self.gains()

    def _find_mover(self) -> None:
        super()._find_mover()
        self._joint: list[int] | None = None
        if self.player == SIMULTANEOUS:
            self._joint, actions_of = [NO_MOVE] * self.num_players, self.state.legal_actions
            self._waiting = [(p, own) for p in reversed(self._order) if (own := actions_of(p))]
            self.player, self._legal = self._waiting.pop()
        elif self.player != GAME_OVER:
            self._legal = self.state.legal_actions()


def _key_after(key: int, action: int) -> int:
    """A history's hash, from that of the history without its last action."""
    return (key * _PRIME + action + 1) & _32_BITS


def _most_at_stake(game: pyspiel.Game) -> float | None:
    """Only where one player's best result is the other's worst."""
    is_duel = game.num_players() == 2 and game.get_type().utility.name == "ZERO_SUM"
    most = game.max_utility()
    return most if is_duel and 0 < most == -game.min_utility() < np.inf else None
