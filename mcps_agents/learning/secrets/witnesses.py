"""A way to bring an env into each information state of its game, so that a player can be asked."""

import dataclasses
import random
from collections.abc import Callable, Iterator

import numpy as np

from mcps_adapters.information.recall import recall
from mcps_adapters.information.state import FIRST, key_after
from mcps_adapters.information.tree import GameTree
from mcps_adapters.openspiel.env import SpielEnv
from mcps_adapters.openspiel.information import SpielNode
from mcps_agents.learning.secrets import sampling
from mcps_agents.learning.secrets.episodes import Episodes
from mcps_agents.models.strategies.table import Table
from mcps_agents.play import seeding
from mcps_agents.play.games import Env
from mcps_agents.search.equilibrium.sequence_form import EMPTY, SequenceForm, listed

_MOST_TRIES = 1_000  # games for each state, in which to find them all
_ROUND = 1_000  # games, after which a sample's explorer is first made anew


@dataclasses.dataclass
class Witnesses:
    form: SequenceForm
    turns: Callable[[int, bool], Iterator[Episodes]]
    """`(state, as_numbers)`: stop the env at each of the player's turns, up to that state."""
    games: int = 0
    """Those of the sample, if the form is of one."""


def find_witnesses(
    env: Env, tree: GameTree | None, games: int, rng: np.random.Generator
) -> Witnesses:
    """It raises `TooLarge`."""
    if tree and type(env) is SpielEnv:
        form = listed(tree, keeps_nodes=True)
        return Witnesses(form, lambda row, as_numbers: _taken_up(env, form, row, as_numbers))
    lines = _Lines(env, rng)
    if tree:
        strategy = sampling.explorer(form := listed(tree))
        for _ in range(_MOST_TRIES * len(form.keys)):
            if len(lines.known) < len(form.keys):
                lines.play(strategy)
        games = 0
    else:
        strategy = sampling.explorer(sampling.survey(lines.episodes[False], rng).form())
        sample, due = sampling.Sample(lines.episodes[False].players), _ROUND
        for played in range(1, games + 1):
            sample.add(lines.play(strategy))
            if played == due:
                strategy, due = sampling.explorer(sample.form()), 2 * due
        form = sample.form()
    return Witnesses(form, lambda row, kind: lines.turns(int(form.keys[row]), kind), games)


def _taken_up(env: SpielEnv, form: SequenceForm, row: int, as_numbers: bool) -> Iterator[Episodes]:
    if (parent := form.parents[row]) != EMPTY:
        before = int(form.firsts.searchsorted(parent, "right")) - 1
        yield from _taken_up(env, form, before, as_numbers)
    node = form.nodes[row]
    assert isinstance(node, SpielNode)
    env.take_up(node.state.clone())
    for action in node.handed_in:
        env.step(action)
    at = Episodes(env, as_numbers)
    at.state = recall(env, as_numbers)
    yield at


class _Lines:
    """Seeded games. For each information state it keeps the first one that came there."""

    def __init__(self, env: Env, rng: np.random.Generator) -> None:
        self.episodes, self._rng = {kind: Episodes(env, kind) for kind in (False, True)}, rng
        self.known: dict[int, tuple[int, list[sampling.Turn], int]] = {}  # with seed and length

    def play(self, strategy: Table) -> sampling.Played:
        seeding.seed(seed := int(self._rng.integers(2**32)))
        played = sampling.play(self.episodes[False], strategy, self._rng, seed)
        lasts: dict[int, tuple[int, int]] = {}
        for length, (player, view, _, action) in enumerate(played.turns, 1):
            key = key_after(*lasts.get(player, (FIRST, FIRST)), view)
            lasts[player] = key, action
            self.known.setdefault(key, (seed, played.turns, length))
        return played

    def turns(self, key: int, as_numbers: bool) -> Iterator[Episodes]:
        (seed, turns, length), episodes = self.known[key], self.episodes[as_numbers]
        seeding.seed(seed)
        episodes.reset(seed)
        for number, turn in enumerate(turns[:length], 1):
            if not (episodes.state and (as_numbers or episodes.state.view == turn.view)):
                raise ValueError("This env does not repeat a game from the same seed and moves.")
            if turn.player == turns[length - 1].player:
                drawn = random.getstate(), np.random.get_state()
                seeding.seed(int(self._rng.integers(2**32)))  # for a player who draws from these
                yield episodes
                if number < length:
                    random.setstate(drawn[0])
                    np.random.set_state(drawn[1])
            if number < length:
                episodes.step(turn.action)
