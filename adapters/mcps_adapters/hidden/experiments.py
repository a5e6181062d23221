"""Finding secrets by experiment.

A game has a secret if a player must move in one of two positions that they cannot tell apart, by
all that they have seen and done since the game began, and the same moves then lead to different
results. So an observation may omit whatever the player's own history tells, such as the time.

Such pairs are looked for among games that differ in their deal, in one draw of chance, or in one
move. Each game of a pair can really happen, as no state is ever edited.
"""

import contextlib
import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mcps_adapters.hidden.games import Dealer, Game, Saved
from mcps_adapters.hidden.streams import new_stream, with_one_change
from mcps_adapters.hidden.views import Turn, View

DEAL = "a deal that a player cannot see"
CHANCE = "chance that is drawn before a player can see it"
MOVE = "a move that another player cannot see"

SECONDS = 0.8  # of this thread's CPU time
_STEPS = 4_000  # whichever of the two runs out first ends the experiment
_SEEDS = 100  # deals that are made from seeds
_DEAL_PAIRS = 16  # pairs of those that look alike
_NEAR_DEALS = 100  # deals that differ from another by one random number
_POSITIONS = 40  # at which games are forked
_ACTIONS = 4  # that are compared at each
_SHORT, _LONG = 25, 300  # moves for which a pair is followed
_SAMPLES = 200  # the most by which the odds of two positions are compared
_FIRST_LOOK = 40  # samples after which a weak difference is given up
_REPEATS = 4  # samples that suffice where no chance is drawn
_FALSE_ALARMS = 1e-7  # how often one look at the samples sees a difference that is not there


class Finding(NamedTuple):
    what: str
    games: list[Game]
    """They look the same to their mover, and go on differently."""


class _Branch(NamedTuple):
    """A position, and perhaps a move from there with its own chance."""

    start: Saved
    actions: Mapping[int, int] | None = None
    chance: int = 0


class _Pair(NamedTuple):
    what: str
    branches: tuple[_Branch, _Branch]
    knower: int | None = None  # the player whose own move makes the difference


class _Parting(NamedTuple):
    player: int
    moved: int  # the last turn at which they had to move without knowing which game it was
    parted: int


class Experiment:
    """It looks for hidden moves only with `moves`. `suspects` says that the env hints at some."""

    def __init__(self, dealer: Dealer, moves: bool, suspects: bool) -> None:
        self._dealer, self._tries_moves, self._suspects = dealer, moves, suspects
        self._rng, self._steps, self._deadline = np.random.default_rng(0), 0, math.inf
        self._observed: dict[int, set[bytes]] = {}
        self._choices = self._rng.random(_LONG + 1)
        self._positions = 0
        self.findings: list[Finding] = []

    @property
    def has_tried_moves(self) -> bool:
        return self._positions >= 2

    @functools.cached_property
    def first_game(self) -> int:
        """A few moves of one seeded game, which differ between most options of an env."""
        game = self._dealer.by_seed(0)
        return hash(tuple((turn.key(), *turn.rewards) for turn in self._follow(game, 0, 8)))

    def run(self) -> None:
        _ = self.first_game  # which may compile, and so is not timed
        self._deadline = time.thread_time() + SECONDS
        sources = [self._forks(), self._seeded_deals(), self._near_deals()]
        for attempt in itertools.count():
            if not sources or self._is_spent():
                return
            source = sources.pop(0)
            # An env may fail under random play, and a game that fails shows nothing.
            with contextlib.suppress(Exception):
                pairs = next(source)
                sources.append(source)
                for pair in pairs:
                    if not self.findings or pair.what == MOVE:
                        self._try(pair, _LONG if attempt % 13 == 7 else _SHORT)
            if self.findings and (self.findings[-1].what == MOVE or not self._suspects):
                return

    def _is_spent(self) -> bool:
        return self._steps > _STEPS or time.thread_time() > self._deadline

    # Pairs of games

    def _seeded_deals(self) -> Iterator[list[_Pair]]:
        latest, count = dict[object, Saved](), 0
        for seed in range(_SEEDS):
            deal = self._dealer.by_seed(seed).save()
            # The first mover may be the one who sees it all, so unlike deals are tried too.
            is_alike = (key := deal.turn.key()) in latest
            other = latest.get(key) or (latest.get("") if len(deal.turn.rewards) > 1 else None)
            latest[key] = latest[""] = deal
            # Equal keys may hide different constants, so the first few such pairs are tried.
            is_new = other is not None and (other.key != deal.key or count < 3)
            yield [_Pair(DEAL, (_Branch(other), _Branch(deal)))] if other and is_new else []
            if (count := count + is_alike) == _DEAL_PAIRS:
                return

    def _near_deals(self) -> Iterator[list[_Pair]]:
        """Changes that the first mover does not notice add up, so that the deals drift apart."""
        stream = new_stream(self._rng)
        deal = next((way for way in self._dealer.by_stream if self._heeds(way, stream)), None)
        if deal is None:
            return
        first = deal(stream).save()
        last = first.key
        for _ in range(_NEAR_DEALS):
            near = deal(changed := with_one_change(stream, self._rng)).save()
            yield [] if near.key == last else [_Pair(DEAL, (_Branch(first), _Branch(near)))]
            if any(first.turn.looks_like(near.turn, player) for player in first.turn.views):
                stream, last = changed, near.key

    def _heeds(self, deal: Callable[[np.ndarray], Game], stream: np.ndarray) -> bool:
        try:
            streams = stream, stream, stream, new_stream(self._rng), new_stream(self._rng)
            keys = [deal(each).turn.key() for each in streams]
        except Exception:  # most envs take no such seed
            return False
        return len(set(keys[:3])) == 1 < len(set(keys))

    def _forks(self) -> Iterator[list[_Pair]]:
        """At positions of random games: one move with other chance, and other moves."""
        rng, position = self._rng, None
        for count in range(_POSITIONS):
            if position is None or not position.turn.views:
                position = self._dealer.by_seed(count).save()
            game, views = position.resume(count), position.turn.views
            before, actions = game.chance(), _chosen(position.turn, rng.random())
            game.step(actions)
            played, pairs = _Branch(position, actions, count), []
            if game.chance() != before:
                pairs.append(_Pair(CHANCE, (played, played._replace(chance=_POSITIONS + count))))
            if self._tries_moves and len(position.turn.rewards) > 1:
                ((mover, view),) = views.items()
                tried = rng.permutation(view.legal)[:_ACTIONS].tolist()
                branches = [played._replace(actions={mover: action}) for action in tried]
                pairs += [_Pair(MOVE, two, mover) for two in itertools.pairwise(branches)]
                self._note_observations(game, position.turn)
            self._follow(game, count, int(rng.integers(1 + count // 4)))
            position = game.save()
            yield pairs
            self._positions += 1

    def _note_observations(self, game: Game, before: Turn) -> None:
        for player, view in before.views.items():
            self._observed.setdefault(player, set()).add(view.observed())
        with contextlib.suppress(Exception):  # an env need not observe for one who is not to move
            for player in range(len(before.rewards)):
                view = View.of(game.observation(player), None, ())
                self._observed.setdefault(player, set()).add(view.observed())

    def _shows_nothing(self) -> bool:
        """An env that was written for search alone may observe a constant. Its moves are public."""
        return not self._suspects and all(len(seen) == 1 for seen in self._observed.values())

    # Following a pair

    def _try(self, pair: _Pair, most: int) -> None:
        if pair.what == MOVE and self._shows_nothing():
            return
        seed = int(self._rng.integers(2**31))
        for length in 0, 4, most:  # most pairs are told apart at once
            own, other = (self._follow(self._begin(b, seed), seed, length) for b in pair.branches)
            parting, is_open = _compare(own, other, pair.knower)
            if parting or not is_open or self._is_spent():
                break
        if parting:
            saved = []
            for branch in pair.branches:
                self._follow(game := self._begin(branch, seed), seed, parting.moved, timed=False)
                saved.append(game.save())
            is_repeated = saved[0].turn.looks_like(saved[1].turn, parting.player)
            if is_repeated and self._differ(saved, parting, pair.knower, seed):
                self.findings.append(Finding(pair.what, [each.resume(0) for each in saved]))

    def _begin(self, branch: _Branch, seed: int) -> Game:
        if branch.actions is None:
            return branch.start.resume(seed)
        game = branch.start.resume(branch.chance)
        game.step(branch.actions)
        game.reseed(seed)
        return game

    def _follow(self, game: Game, script: int, length: int, timed: bool = True) -> list[Turn]:
        """Play on with moves that depend only on the script, the turn and the legal moves."""
        seen = [game.turn]
        while len(seen) <= length and game.turn.views:
            if timed and time.thread_time() > self._deadline:
                break
            game.step(_chosen(game.turn, self._choices[(script + len(seen)) % len(self._choices)]))
            seen.append(game.turn)
        self._steps += len(seen)
        return seen

    def _differ(
        self, positions: list[Saved], parting: _Parting, knower: int | None, script: int
    ) -> bool:
        """Whether the two positions give the parting turn other odds.

        The same chance may fall differently in two that have the same odds, as when a card is drawn
        at random from a deck in another order. So each gets its own, and a sign test decides.
        """
        sums = counts = np.zeros(0)
        has_chance, results = False, set()
        for sample in range(1, _SAMPLES + 1):
            ends = {}
            for side in (0, 1) if sample % 2 else (1, 0):
                game = positions[side].resume(int(self._rng.integers(2**31)))
                before, length = game.chance(), parting.parted - parting.moved
                ends[side] = self._follow(game, script + parting.moved, length, timed=False)[-1]
                has_chance = has_chance or game.chance() != before
            signs = ends[0].signs(ends[1], knower)
            results.add(signs.tobytes())
            if sample == _REPEATS and not has_chance and len(results) == 1:
                return bool(signs.any())
            size = max(len(sums), len(signs))
            sums, counts, signs = (np.pad(v, (0, size - len(v))) for v in (sums, counts, signs))
            sums, counts = sums + signs, counts + abs(signs)
            score = np.max(sums**2 / np.maximum(counts, 1))
            if score > 2 * math.log(2 * size / _FALSE_ALARMS):  # Hoeffding's bound
                return True
            is_late = time.thread_time() > self._deadline + 2 * SECONDS
            if (sample >= _FIRST_LOOK and score < sample / 8) or (is_late and sample > _REPEATS):
                break
        return False


def _chosen(turn: Turn, choice: float) -> dict[int, int]:
    """A legal action for each mover. Each takes other digits of `choice`."""
    actions = {}
    for player, view in turn.views.items():
        place, choice = divmod(choice * len(view.legal), 1)
        actions[player] = view.legal[int(place)]
    return actions


def _compare(
    own: list[Turn], other: list[Turn], knower: int | None
) -> tuple[_Parting | None, bool]:
    """Where two games part after a move made in doubt, or else whether they still may."""
    in_doubt, moved = set(range(len(own[0].rewards))) - {knower}, dict[int, int]()
    for index, (one, two) in enumerate(zip(own, other, strict=False)):
        is_same = one.rewards == two.rewards and one.key() == two.key()
        for player in sorted(in_doubt):
            if not is_same and player in moved and one.signs(two, knower).any():
                return _Parting(player, moved[player], index), False
            if not (is_same or one.looks_like(two, player)):
                in_doubt.remove(player)
            elif player in one.views:
                moved[player] = index
    return None, bool(in_doubt and own[-1].views and other[-1].views)
