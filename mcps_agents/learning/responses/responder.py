"""A player for one seat that learns what pays against a fixed opponent.

It has a book, which is a table of action values for each information state that it has met, learned
by every-visit Monte Carlo control. Where the book knows nothing better, it asks a guide. The book
reads only the seat's own observations and moves, so it cannot cheat.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mcps_adapters.information.state import InformationState

GUIDE = -1  # stands in the book for whatever the guide would play
MOST_STATES = 500_000  # in a book. When it is full, those that were met only once are dropped.
_LEARNING_RATE, _BASELINE_RATE = 0.15, 0.02

Ask = Callable[[], int]
"""Gives the index of the guide's move in the position at hand."""


@dataclass(slots=True)
class Mean:
    """Later returns weigh more, as the play that follows a move gets better."""

    count: int = 0
    value: float = 0.0

    def add(self, value: float) -> None:
        self.count += 1
        self.value += 2 / (self.count + 1) * (value - self.value)


class Turn(NamedTuple):
    state: InformationState
    action: int
    is_guided: bool
    is_exploring: bool


class Responder:
    """Without a guide, it learns how much to like each action, whatever the position.

    That is a softmax policy, trained by REINFORCE. It finds the orders of moves that a player
    never learned to answer.

    Attributes:
        returns: The mean of its games without an exploring move.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._book = rng, dict[int, dict[int, Mean]]()
        self._preferences = np.zeros(0)
        self._baseline, self._variance, self._length = 0.0, 0.0, 1.0
        self.returns, self.games = Mean(), 0

    def choose(self, state: InformationState, ask: Ask | None, learns: bool) -> Turn:
        """While it learns, about every other game has an exploring move."""
        best = self._best(state)
        if learns and self.games and self._rng.random() < 0.6 / (self._length + 1):
            if best == GUIDE or self._rng.random() < 0.5:
                return Turn(state, int(self._rng.choice(state.legal)), False, True)
            return Turn(state, self._guided(state, ask), True, True)
        if best != GUIDE:
            return Turn(state, best, False, False)
        return Turn(state, self._guided(state, ask), True, False)

    def learn(self, turns: list[Turn], gain: float, has_guide: bool) -> None:
        """A move's value is that of the best play after it, so no exploring move may follow."""
        for turn in reversed(turns):
            means = self._book.setdefault(turn.state.key, {})
            for arm in (turn.action, GUIDE) if turn.is_guided else (turn.action,):
                means.setdefault(arm, Mean()).add(gain)
            if turn.is_exploring:
                break
        else:
            self.returns.add(gain)
        self.games += 1
        rate, advantage = max(1 / self.games, _BASELINE_RATE), gain - self._baseline
        self._baseline += rate * advantage
        self._variance += (advantage**2 - self._variance) / self.games
        self._length += rate * (len(turns) - self._length)
        if not has_guide and self._variance and self.games > 1:
            self._reinforce(turns, advantage / self._variance**0.5)
        if len(self._book) > MOST_STATES:
            counts = {
                key: sum(m.count for m in means.values()) for key, means in self._book.items()
            }
            least = max(np.median(list(counts.values())), 2)
            self._book = {key: self._book[key] for key, count in counts.items() if count > least}

    def _best(self, state: InformationState) -> int:
        """Each mean is drawn towards that of all games, and the guide's twice as far.

        So a guide's move is played again after one win, but not after one loss.
        """
        means = {GUIDE: Mean()} | self._book.get(state.key, {})

        def value(arm: int) -> float:
            mean = means[arm]
            weight = mean.count / (mean.count + 1 + (arm == GUIDE))
            return weight * (mean.value - self._baseline)

        return max(means, key=value)

    def _guided(self, state: InformationState, ask: Ask | None) -> int:
        if ask:
            return ask()
        noise = self._rng.gumbel(size=len(state.legal))  # which turns a maximum into a draw
        return int(state.legal[(self._liked(state) + noise).argmax()])

    def _liked(self, state: InformationState) -> np.ndarray:
        if (lacking := state.legal[-1] + 1 - len(self._preferences)) > 0:
            self._preferences = np.pad(self._preferences, (0, lacking))
        return self._preferences[state.legal]

    def _reinforce(self, turns: list[Turn], advantage: float) -> None:
        step = _LEARNING_RATE * min(max(advantage, -5), 5)
        for turn in turns:
            if turn.is_guided:
                odds = np.exp((liked := self._liked(turn.state)) - liked.max())
                self._preferences[turn.state.legal] -= step * odds / odds.sum()
                self._preferences[turn.action] += step
