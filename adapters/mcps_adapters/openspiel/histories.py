"""Sampling the histories that agree with what one player saw, by a particle filter.

The game is played again from its start, along every line that shows the player the same things in
the same order. A line weighs as much as it is likely if the others move at random. Whenever there
are too many lines, a weighted sample of them goes on. In a small game that never happens, and the
weights are exact.

The filter is given only the changes in the player's view, so it cannot depend on anything hidden:
not even on how many moves the others have made.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mcps_adapters.openspiel.states import (
    CHANCE,
    NO_MOVE,
    SIMULTANEOUS,
    TERMINAL,
    Move,
    Uniform,
    View,
    after,
    replay,
    strange_history,
    view_of,
)

if TYPE_CHECKING:
    import pyspiel

_PARTICLES = 128  # at first. If they all die out, the filter starts again with four times as many.

Particle = tuple[Any, float]  # a state and its weight


class TooSlow(ValueError):
    """No history was found within the limit."""


class Change(NamedTuple):
    """A change in what the player sees."""

    own_action: int | None  # that led to it
    seen: tuple[Hashable, list[int]]  # the player's view, and their legal actions


def recall(state: pyspiel.State, player: int) -> list[Change]:
    """All that the player has seen and done."""
    game = state.get_game()
    view = view_of(game)
    changes = [Change(None, _seen(game.new_initial_state(), player, view))]
    for _, move, then in replay(state):
        action = move[player] if isinstance(move, list) else move
        had_turn, seen = bool(changes[-1].seen[1]), _seen(then, player, view)
        if had_turn or seen != changes[-1].seen:
            changes.append(Change(action if had_turn else None, seen))
    if changes[-1].seen != _seen(state, player, view):
        raise strange_history(game)
    return changes


class Filter:
    def __init__(self, game: pyspiel.Game, player: int, uniform: Uniform, most_moves: int) -> None:
        self._game, self._player, self._view = game, player, view_of(game)
        self._uniform, self._most_moves, self._moves = uniform, most_moves, 0

    def run(self, changes: list[Change]) -> list[Particle]:
        """States that agree with the changes. Raises `TooSlow` once it has tried too many moves."""
        size = _PARTICLES
        while True:
            particles = [(self._game.new_initial_state(), 1.0)]
            for now, then in itertools.pairwise(changes):
                particles = self._thinned(self._advance(particles, now, then, size), size)
            if particles:
                return particles
            self._spend(size)
            size *= 4

    def _advance(
        self, particles: list[Particle], now: Change, then: Change, size: int
    ) -> list[Particle]:
        """Play on through any moves that the player does not notice, up to the next change."""
        arrived = []
        while particles:
            unnoticed = []
            for state, weight in particles:
                for move, probability in self._moves_at(state, then.own_action):
                    self._spend(1)
                    child = after(state, move)
                    if child.current_player() == TERMINAL:
                        continue
                    seen = _seen(child, self._player, self._view)
                    if seen == then.seen:
                        arrived.append((child, weight * probability))
                    elif seen == now.seen and then.own_action is None:
                        unnoticed.append((child, weight * probability))
            particles = self._thinned(unnoticed, size)
        total = sum(weight for _, weight in arrived)
        return [(state, weight / total) for state, weight in arrived if weight]

    def _moves_at(
        self, state: pyspiel.State, own_action: int | None
    ) -> Iterator[tuple[Move, float]]:
        if (mover := state.current_player()) == CHANCE:
            yield from state.chance_outcomes()
            return
        players = range(state.num_players()) if mover == SIMULTANEOUS else [mover]
        choices = [
            [own_action]
            if each == self._player and own_action is not None
            else state.legal_actions(each) or [NO_MOVE]
            for each in players
        ]
        probability = 1 / math.prod(map(len, choices))
        for joint in itertools.product(*choices):
            yield list(joint) if mover == SIMULTANEOUS else joint[0], probability

    def _thinned(self, particles: list[Particle], size: int) -> list[Particle]:
        """At most `size` of them, with the same total weight, by systematic resampling."""
        if len(particles) <= size:
            return particles
        ends = np.cumsum([weight for _, weight in particles])
        share = float(ends[-1]) / size
        drawn = np.searchsorted(ends[:-1], (np.arange(size) + self._uniform()) * share, "right")
        return [(particles[at][0], count * share) for at, count in Counter(drawn.tolist()).items()]

    def _spend(self, moves: int) -> None:
        self._moves += moves
        if self._moves > self._most_moves:
            raise TooSlow(
                f"finding histories that agree with what a player saw takes over "
                f"{self._most_moves:,} trial moves"
            )


def _seen(state: pyspiel.State, player: int, view: View) -> tuple[Hashable, list[int]]:
    has_turn = state.current_player() in (player, SIMULTANEOUS)
    return view(state, player), state.legal_actions(player) if has_turn else []
