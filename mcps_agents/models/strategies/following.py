"""Keeping track of a player's turns, in an env that shows only the present one."""

import operator
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.information.recall import recall
from mcps_adapters.information.state import FIRST, InformationState
from mcps_adapters.reading.actions import Numbering, numbering
from mcps_adapters.reading.layers import base_of
from mcps_adapters.reading.moves import Seat, mover_space, open_actions, without_mask
from mcps_agents.models.strategies.strategy import Strategy
from mcps_envs import checks
from mcps_envs.rules import MAX_PLAYERS, Position

_MOST_GAMES = 4_096  # that one agent follows at once


class _Turn(NamedTuple):
    state: InformationState
    action: int
    made_by_reset: tuple[object, ...]


class Follower:
    """It takes the agent's choice as played, unless the strategy knows that it cannot have been."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._turns: dict[tuple[int, int], _Turn] = {}  # the last, by the env's id and the player
        self._latest: tuple[tuple[int, int], _Turn] | None = None

    def read(self, env: Any, strategy: Strategy) -> InformationState:
        """That of whoever is to move in an env, a `Seat` or a `Position`."""
        self._latest = None
        if state := recall(env, strategy.reads_numbers):
            return state
        if not isinstance(env, AECEnv):
            raise TypeError(
                f"A {type(env.env if isinstance(env, Seat) else env).__name__} keeps no "
                "observation for these weights to play by. Call "
                "agent.choose(observation, mask, episode_start=...) instead."
            )
        mover = env.agent_selection
        slot = id(base_of(env)), env.possible_agents.index(mover)
        made, last = made_by_reset(env), self._turns.get(slot)
        is_new = not last or was_reset(last.made_by_reset, made)
        seen, legal = without_mask(env.observe(mover)), open_actions(env)[1]
        return self._follow(slot, seen, legal, is_new, made, strategy)

    def take(
        self,
        observation: object,
        mask: np.ndarray | None,
        player: int,
        episode_start: bool | None,
        strategy: Strategy,
    ) -> InformationState:
        """The same for one who is handed each observation. No mask allows all actions."""
        if episode_start is None:
            raise TypeError(
                "These weights remember a player's earlier turns. Pass episode_start=True at the "
                "player's first turn of an episode, and episode_start=False at the others."
            )
        slot = 0, checks.integer("player", player, 0, MAX_PLAYERS - 1)
        legal = legal_in(mask, strategy.actions)
        seen = without_mask(deepcopy(observation))
        return self._follow(slot, seen, legal, bool(episode_start), (), strategy)

    def note(self, action: int | None) -> None:
        """The agent has chosen the action of this index in the last state that was read."""
        if self._latest and action is not None:
            (slot, turn), self._latest = self._latest, None
            self._turns.pop(slot, None)
            self._turns[slot] = turn._replace(action=action)
            if len(self._turns) > _MOST_GAMES:
                del self._turns[next(iter(self._turns))]

    def _follow(
        self,
        slot: tuple[int, int],
        seen: object,
        legal: Sequence[int],
        is_new: bool,
        made: tuple[object, ...],
        strategy: Strategy,
    ) -> InformationState:
        last, first = self._turns.get(slot), InformationState(slot[1], seen, legal)
        if last and last.state.before:
            _drop_past(last.state.before, strategy)
        guesses = [first] if last is None else [*_guesses(first, last, is_new)]
        state = next(filter(strategy.knows, guesses), guesses[0])
        self._latest = slot, _Turn(state, FIRST, made)
        return state


def legal_in(mask: np.ndarray | None, actions: int) -> Sequence[int]:
    """The actions that a user's mask allows, of a model's so many."""
    legal = range(actions) if mask is None else np.flatnonzero(mask).tolist()
    if mask is not None and not (np.ndim(mask) == 1 and legal and legal[-1] < actions):
        raise ValueError(f"The mask must have a flag for each of {actions} actions, not all 0.")
    return legal


def made_by_reset(env: AECEnv) -> tuple[object, ...]:
    """Containers that a step may replace some of, and that only `reset` replaces all of.

    The last is that of PettingZoo's `parallel_to_aec`. What they hold is never read.
    """
    base, names = base_of(env), ("agents", "_cumulative_rewards", "_live_agents")
    return tuple(getattr(base, name) for name in names if hasattr(base, name))


def was_reset(before: tuple[object, ...], now: tuple[object, ...]) -> bool:
    return not any(map(operator.is_, before, now))


def numbering_in(env: Any) -> Numbering:
    """That of the mover's actions."""
    if isinstance(env, AECEnv | gymnasium.Env):
        return numbering(mover_space(env))
    return Numbering(len(env.mask), 0) if isinstance(env, Position) else open_actions(env)[0]


def _drop_past(state: InformationState, strategy: Strategy) -> None:
    """Its key and inputs sum up the earlier turns, which would fill memory in an endless game."""
    if state.inputs is not None or not strategy.reads_numbers:
        state.key, state.before = state.key, None


def _guesses(first: InformationState, last: _Turn, is_new: bool) -> Iterator[InformationState]:
    """The states in which a player may see what `first` shows, the likeliest first."""
    if is_new:
        yield first
    yield InformationState(first.player, first.seen, first.legal, last.state, last.action)
    if last.state.view == first.view:  # the agent is asked again
        yield last.state
    for action in last.state.legal:  # another move than its own was played
        yield InformationState(first.player, first.seen, first.legal, last.state, action)
    yield first
