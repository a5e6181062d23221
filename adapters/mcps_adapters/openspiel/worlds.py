"""Worlds: states that the mover cannot tell from the real one. Each playout begins in another."""

from __future__ import annotations

import bisect
import inspect
import itertools
import random
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mcps_adapters.openspiel import histories, poker
from mcps_adapters.openspiel.hearts import HeartsWorlds
from mcps_adapters.openspiel.states import (
    NO_MOVE,
    Uniform,
    after,
    is_spiel,
    movers,
    name_of,
    skip_chance,
    view_of,
)

if TYPE_CHECKING:
    import pyspiel

Worlds = Callable[[np.random.Generator], Any]
"""Draws a world, which the caller may change."""

_MOST_MOVES = 2_000_000  # that the particle filter may try for one search
_MOST_MOVES_ON_TRIAL = 100_000  # far fewer, so that a game that passes seldom fails later
_TRIAL_GAMES, _TRIAL_LENGTH = 4, 1_000
_REMEDY = (
    "Give a search agent resample=, a function (state, rng) that returns a state which looks the "
    "same to the mover, or allow_peeking=True. Or let `mcps learn` learn it from what each player "
    "sees, and play those weights."
)

# The games whose `resample_from_infostate` forgets the real deal, and the settings at which it is
# sound. That of `blackjack`, `colored_trails`, `euchre` and `oh_hell` keeps a part of the deal,
# and that of `hearts` deals what the moves so far have ruled out.
_RESAMPLES: dict[str, Callable[[Any], bool]] = {
    "bargaining": lambda game: game.get_parameters()["prob_end"] == 0,
    "bridge": lambda game: True,
    "gin_rummy": lambda game: True,
    "kuhn_poker": lambda game: True,
    "leduc_poker": lambda game: not game.get_parameters()["suit_isomorphism"],
    "universal_poker": lambda game: game.num_players() == 2,  # with more it crashes
}
_BURN_IN = 200

_verdicts: dict[str, str | None] = {}  # why the filter is too slow for each game that was tried


class NoWorld(ValueError):
    """No state that looks the same to the mover was found in time."""


def resamples_soundly(game: pyspiel.Game) -> bool:
    return name_of(game) in _RESAMPLES and _RESAMPLES[name_of(game)](game)


def worlds_of(state: pyspiel.State, player: int) -> Worlds:
    """By the game's own `resample_from_infostate` if that is sound, and else by histories."""
    game = state.get_game()
    is_users = inspect.isfunction(getattr(type(state), "resample_from_infostate", None))
    if name_of(game) == "universal_poker" and poker.deals_evenly(game):
        return poker.PokerWorlds(state, player)
    if is_users or resamples_soundly(game):
        return _Resampled(state, player)
    if name_of(game) == "hearts":
        check, draw = _checker(state, player, "The redraw of hearts"), HeartsWorlds(state, player)
        return lambda rng: check(draw(rng))
    if str(game) not in _verdicts:
        _verdicts[str(game)] = _try_filter(game)
    if reason := _verdicts[str(game)]:
        raise _too_slow(game, reason)
    return Filtered(state, player)


def users_worlds(state: pyspiel.State, player: int, resample: Callable[[Any, Any], Any]) -> Worlds:
    check = _checker(state, player, "resample")
    return lambda rng: check(resample(state.clone(), rng)).clone()


class _Resampled:
    def __init__(self, state: pyspiel.State, player: int) -> None:
        self._state, self._player = state.clone(), player
        self._check = _checker(state, player, "resample_from_infostate")
        # Gin rummy shuffles the unseen cards from their real order, so a seed's deal depends on
        # that. Two states that are redrawn again and again from one seed become the same.
        self._burn_in = _BURN_IN if name_of(state.get_game()) == "gin_rummy" else 0

    def __call__(self, rng: np.random.Generator) -> Any:
        for _ in range(self._burn_in):  # only now is there a seed
            self._state = self._state.resample_from_infostate(self._player, rng.random)
        self._burn_in = 0
        return self._check(self._state.resample_from_infostate(self._player, rng.random))


class Filtered:
    """It draws a history as often as it would come about if the others moved at random."""

    def __init__(self, state: pyspiel.State, player: int) -> None:
        self._game, self._player = state.get_game(), player
        self._changes = histories.recall(state, player)
        self._states: tuple[Any, ...] = ()

    def __call__(self, rng: np.random.Generator) -> Any:
        if not self._states:  # only now is there a seed
            sampler = histories.Filter(self._game, self._player, rng.random, _MOST_MOVES)
            try:
                self._states, weights = zip(*sampler.run(self._changes), strict=True)
            except histories.TooSlow as error:
                raise _too_slow(self._game, f"in this position {error}") from None
            self._ends = list(itertools.accumulate(weights))
        place = bisect.bisect(self._ends, rng.random() * self._ends[-1], hi=len(self._ends) - 1)
        return self._states[place].clone()


def _checker(state: pyspiel.State, player: int, name: str) -> Callable[[Any], Any]:
    view, game = view_of(state.get_game()), str(state.get_game())

    def seen(world: pyspiel.State) -> tuple[Any, ...]:
        return world.current_player(), view(world, player), world.legal_actions(player)

    def check(world: pyspiel.State) -> Any:
        if not is_spiel(world, "State") or str(world.get_game()) != game:
            raise TypeError(f"{name} must return a state of {game}, not {world!r}.")
        if world.current_player() != real[0] or seen(world) != real:
            raise ValueError(f"{name} changed what the mover sees. It may redraw only the rest.")
        return world

    real = seen(state)
    return check


def _try_filter(game: pyspiel.Game) -> str | None:
    """Run it at the end of a few random games, so as to refuse now and not in the midst of one."""
    for seed in range(_TRIAL_GAMES):
        uniform = random.Random(seed).random
        state = _last_decision(game, uniform)
        try:
            for player in movers(state)[:1]:
                changes = histories.recall(state, player)
                histories.Filter(game, player, uniform, _MOST_MOVES_ON_TRIAL).run(changes)
        except ValueError as error:
            return f"in a trial game, {error}"
    return None


def _last_decision(game: pyspiel.Game, uniform: Uniform) -> Any:
    skip_chance(state := game.new_initial_state(), uniform)
    for _ in range(_TRIAL_LENGTH):
        if not (players := movers(state)):
            break
        joint = [NO_MOVE] * game.num_players()
        for player in players:
            legal = state.legal_actions(player)
            joint[player] = legal[int(uniform() * len(legal))]
        child = after(state, joint if state.is_simultaneous_node() else joint[player])
        skip_chance(child, uniform)
        if child.is_terminal():
            break
        state = child
    return state


def _too_slow(game: pyspiel.Game, reason: str) -> NoWorld:
    return NoWorld(
        f"{name_of(game)} has hidden information and no resample_from_infostate that is known to "
        f"forget it all, and {reason.rstrip('.')}. {_REMEDY}"
    )
