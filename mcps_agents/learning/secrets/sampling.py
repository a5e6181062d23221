"""The tree of a game that does not tell its odds, as many episodes have shown it.

After each move, chance decides what the next mover sees. Counting how often it showed each view
gives those odds, whatever the players' strategies were.
"""

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mcps_adapters.information.state import InformationState
from mcps_adapters.information.tree import CHANCE, GameTree, Node
from mcps_agents.learning.secrets.episodes import Episodes
from mcps_agents.models.strategies.strategy import place_of
from mcps_agents.models.strategies.table import Table
from mcps_agents.search.equilibrium import cfr
from mcps_agents.search.equilibrium.sequence_form import (
    MOST_MOVES,
    SequenceForm,
    TooLarge,
    too_large,
)
from mcps_envs import GAME_OVER

MOST_LEAVES = 100_000
_SURVEY = 500, 10, 10.0  # games in a round, the most rounds, and the most CPU seconds
_END = 0  # in place of a view


class Turn(NamedTuple):
    player: int
    view: int
    legal: Sequence[int]
    action: int


class Played(NamedTuple):
    turns: list[Turn]
    returns: np.ndarray


class Sampled(Node):
    """A player's node has a child of chance for each move tried, and that has one for each view."""

    __slots__ = "_legal", "_view", "children", "player", "total", "visits"

    def __init__(self, player: int, view: int = _END, legal: Sequence[int] = ()) -> None:
        self.player, self._view, self._legal = player, view, legal
        self.children: dict[int, Sampled] = {}
        self.visits, self.total = 0, np.zeros(1)

    def moves(self) -> Sequence[int]:
        return [*self.children] if self.player == CHANCE else self._legal

    def odds(self) -> Sequence[float]:
        return [child.visits / self.visits for child in self.children.values()]

    def child(self, move: int) -> "Sampled":
        """A move that was never tried ends the game, with the mean returns of the others."""
        if (found := self.children.get(move)) is None:
            found = Sampled(GAME_OVER)
            found.visits, found.total = self.visits, self.total
        return found

    def view(self) -> int:
        return self._view

    def returns(self) -> Sequence[float]:
        return (self.total / self.visits).tolist()


class Sample:
    """It stops growing at `MOST_LEAVES`, and from then on counts only the games that it knows."""

    def __init__(self, players: int) -> None:
        self._players, self._root = players, Sampled(CHANCE)
        self.leaves = 1  # with one for each move that is still untried
        self._deals = Counter[tuple[int, int]]()  # each player's first views

    @property
    def games(self) -> int:
        return self._root.visits

    @property
    def new_deals(self) -> float:
        """The chance of a first view that it lacks: the share that it saw once (Good, 1953)."""
        return sum(count == 1 for count in self._deals.values()) / max(self._deals.total(), 1)

    def add(self, played: Played) -> bool:
        """Return whether the game took a new course."""
        self._deals.update({turn.player: turn.view for turn in reversed(played.turns)}.items())
        path, is_new = [self._root], False
        for player, view, legal, action in (*played.turns, Turn(GAME_OVER, _END, (), 0)):
            if view not in (views := path[-1].children):
                if len(played.turns) > MOST_MOVES // 2 or (
                    self.leaves > MOST_LEAVES and not is_new
                ):
                    return True
                self.leaves += max(len(legal), 1) - (not views)
                views[view], is_new = Sampled(player, view, legal), True
            path.append(node := views[view])
            if player != GAME_OVER:
                if action not in node.children:
                    if self.leaves > MOST_LEAVES and not is_new:
                        return True
                    node.children[action], is_new = Sampled(CHANCE), True
                path.append(node.children[action])
        for node in path:
            node.visits, node.total = node.visits + 1, node.total + played.returns
        return is_new

    def form(self) -> SequenceForm:
        return SequenceForm(GameTree(None, self._players, False, True, lambda: self._root), 2**62)


def play(
    episodes: Episodes, strategy: Table | None, rng: np.random.Generator, seed: int | None = None
) -> Played:
    """One episode by a strategy, with random moves wherever that has nothing to say."""

    def choose(state: InformationState) -> int:
        if strategy and strategy.knows(state):
            return state.legal[place_of(rng.random(), strategy.mixture(state).odds)]
        return state.legal[int(rng.random() * len(state.legal))]

    turns = [Turn(at.player, at.view, at.legal, move) for at, move in episodes.play(choose, seed)]
    return Played(turns, episodes.returns)


def explorer(form: SequenceForm, profile: np.ndarray | None = None) -> Table:
    """A strategy that reaches all leaves about equally often, mixed with any given profile."""
    odds = form.normalised(cfr.below(form, np.ones(len(form.lasts))))
    return form.table(odds if profile is None else (odds + profile) / 2)


def survey(episodes: Episodes, rng: np.random.Generator) -> Sample:
    """Play until most games repeat an earlier one. It raises `TooLarge` if they never do."""
    sample, strategy, (games, rounds, seconds) = Sample(episodes.players), None, _SURVEY
    deadline = time.thread_time() + seconds
    for _ in range(rounds):
        new = 0
        for _ in range(games):
            played = play(episodes, strategy, rng)
            paths = 1 if strategy else math.prod(len(turn.legal) for turn in played.turns)
            if paths > 100 * MOST_LEAVES or len(played.turns) > MOST_MOVES // 2:
                raise too_large(MOST_LEAVES)
            new += sample.add(played)
            if time.thread_time() > deadline:
                new = games
                break
        if new < games / 2 and strategy:
            return sample
        if sample.leaves > MOST_LEAVES or time.thread_time() > deadline:
            break
        strategy = explorer(sample.form())
    raise TooLarge(f"most games still take a new course after {sample.games:,} of them")
