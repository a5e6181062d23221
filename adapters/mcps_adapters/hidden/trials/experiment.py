"""Following pairs of games, to see whether a player must move without knowing which one they play.

A game has a secret if a player must move in one of two positions that they cannot tell apart, by
all that they have seen and done since the game began, and the same moves then lead to different
results. So an observation may omit whatever the player's own history tells, such as the time.
"""

import contextlib
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mcps_adapters.hidden import attributes
from mcps_adapters.hidden.secrets import MOVE, Cover
from mcps_adapters.hidden.trials import excuses, pairs
from mcps_adapters.hidden.trials.games import CopiedGame, Dealer, Game, Saved
from mcps_adapters.hidden.trials.pairs import Pair, Parting, chosen, compare
from mcps_adapters.hidden.trials.views import Turn
from mcps_adapters.isolation import Unfinished

SECONDS = 0.8  # of CPU time
WALL_SECONDS = 3.0
_STEPS = 12_000  # whichever of the three runs out first ends the experiment
_LEAST_ROUNDS, _ROUNDS_WITH_CHANCE = 6, 90  # for which a slow env gets more time
_PATIENCE, _PATIENCE_WITH_A_REDRAW = 25, 8  # times as much, at most
_SHORT, _LONG = 25, 300  # moves for which a pair is followed at first, and later
_SCRIPTS = 8  # series of moves, by which a slight difference may come to decide a game
_RETRIES = 24  # long games with pairs that have not parted yet
_SAMPLES = 200  # the most by which the odds of two positions are compared
_FIRST_LOOK = 40  # samples after which a weak difference is given up
_REPEATS = 4  # samples that suffice where no chance is drawn
_FALSE_ALARMS = 1e-7  # how often one look at the samples sees a difference that is not there
_COVERED = 12  # pairs that a redraw or the names must hide, to be trusted


class Finding(NamedTuple):
    what: str
    names: tuple[str, ...]
    """The attributes that hold it, as far as they are known."""


class Experiment:
    """It looks for hidden moves only with `moves`. `suspects` says that the env hints at some."""

    def __init__(self, dealer: Dealer, cover: Cover, moves: bool, suspects: bool) -> None:
        self._dealer, self._cover = dealer, cover
        self._tries_moves, self._suspects = moves, suspects
        self._rng, self._steps, self._rounds = np.random.default_rng(0), 0, 0
        self._least_rounds = _ROUNDS_WITH_CHANCE if _has_chance(dealer) else _LEAST_ROUNDS
        self._choices = self._rng.random(7 * _LONG)
        self._start = time.process_time(), time.monotonic()
        self._waiting: deque[Pair] = deque()
        self._tally: Counter[str] = Counter()
        self._rounding = excuses.Rounding(dealer)
        self._what, self._names = "", list[str]()

    @property
    def _is_thorough(self) -> bool:
        return self._rounds >= self._least_rounds

    @property
    def knows_the_deals(self) -> bool:
        """Whether deals have looked alike so often that a secret in them would have shown."""
        return self._tally["alike"] >= pairs.ALIKE // 2

    def run(self) -> Finding | None:
        """If it cannot try enough games, it raises the env's error or `Unfinished`."""
        dealer, rng = self._dealer, self._rng
        deals = pairs.deals(dealer, rng, self._tally)
        sources = deque([deals, pairs.forks(dealer, rng, self._tries_moves)])
        sources.append(self._retries(sources))
        while sources and not self._is_done():
            source = sources.popleft()
            try:
                found = next(source, None)
            except Exception:
                if self._rounds < 3 * _LEAST_ROUNDS:
                    raise
                continue
            if found is not None:
                sources.append(source)
                for pair in found:
                    with contextlib.suppress(Exception):  # a game that fails shows nothing
                        self._try(pair, _SHORT)
            self._rounds += 1
        if sources and not (self._what or self._is_thorough or self._is_ample()):
            raise Unfinished("it is too slow for more than a few trial games")
        return Finding(self._what, tuple(sorted(self._names))) if self._what else None

    def _is_ample(self) -> bool:
        return self._steps > _STEPS or self._tally["covered"] >= _COVERED

    def _is_done(self) -> bool:
        """After a first finding it goes on only to complete the names."""
        is_named = self._what and (self._what == MOVE or not self._names)
        return is_named or self._is_ample() or self._is_spent()

    def _is_spent(self, factor: float = 1) -> bool:
        if not (self._is_thorough or self._what):
            factor *= _PATIENCE_WITH_A_REDRAW if self._cover.redraws else _PATIENCE
        cpu, wall = time.process_time() - self._start[0], time.monotonic() - self._start[1]
        return self._steps > _STEPS or max(cpu / SECONDS, wall / WALL_SECONDS) > factor

    def _retries(self, others: Sequence[object]) -> Iterator[list[Pair]]:
        """A difference that lasts may matter only late in a game, or seldom."""
        for _ in range(_RETRIES):
            for _ in range(4 * bool(others)):
                yield []
            while others and not self._waiting:
                yield []
            if self._waiting:
                with contextlib.suppress(Exception):
                    self._try(self._waiting.popleft(), _LONG)

    def _try(self, pair: Pair, most: int) -> None:
        seed = int(self._rng.integers(2**31))
        for length in (0, 4, most) if most == _SHORT else (most,):  # most are told apart at once
            games = []
            for branch in pair.branches:
                games.append((game := branch.begin(seed), self._follow(game, seed, length)))
            (one, own), (two, other) = games
            parting, in_doubt = compare(own, other, pair.knower)
            if parting:
                self._judge(pair, parting, seed, (own, other))
                return
            if not in_doubt or self._is_spent():
                return
            if not (own[-1].views and other[-1].views):
                break
        if pair.what != MOVE and one.digests() != two.digests():
            self._waiting.append(pair)

    def _follow(self, game: Game, script: int, length: int, timed: bool = True) -> list[Turn]:
        """Play on with moves that depend only on the script, the turn and the legal moves."""
        seen = [game.turn]
        while len(seen) <= length and game.turn.views and not (timed and self._is_spent()):
            game.step(self._move(game.turn, script + len(seen)))
            seen.append(game.turn)
        self._steps += len(seen)
        return seen

    def _move(self, turn: Turn, place: int) -> dict[int, int]:
        return chosen(turn, self._choices[place % len(self._choices)])

    def _judge(self, pair: Pair, parting: Parting, seed: int, seen: Sequence[list[Turn]]) -> None:
        """Note a finding, unless the parting is by chance, has an excuse, or is covered."""
        if self._cover.player not in (None, parting.player):
            return
        saved, glimpses = [], []
        for branch in pair.branches:
            game, glimpsed = branch.begin(seed), []
            for place in range(1, parting.moved + 1):
                glimpsed.append(excuses.glimpse(game, parting.player))
                game.step(self._move(game.turn, seed + place))
            saved.append(game.save())
            glimpses.append(glimpsed)
        if not saved[0].turn.looks_like(saved[1].turn, parting.player):
            return  # the env does not repeat itself
        if excuses.has_watched(glimpses, parting.player):
            return
        if pair.what == MOVE and not self._suspects and excuses.shows_nothing(self._dealer):
            return
        games = [each.resume(0) for each in saved]
        one, two = (turns[parting.parted] for turns in seen)
        if self._rounding.explains(games, one.float_gap(two)):
            return
        partings, is_order = [(parting, seed)], excuses.differ_only_in_order(games)
        if one.has_outcome_of(two) and one.float_gap(two) < math.inf:  # which noise may drown
            partings += self._outcomes_part(saved, parting, seed)
        self._weigh(pair, saved, partings, is_order)

    def _outcomes_part(
        self, saved: list[Saved], parting: Parting, seed: int
    ) -> Iterator[tuple[Parting, int]]:
        """A later turn, and its script, at which the rewards or the end differ, as noise cannot."""
        for script in range(seed, seed + _SCRIPTS * _SHORT, _SHORT):
            games = (self._follow(each.resume(0), script + parting.moved, _SHORT) for each in saved)
            for later, (one, two) in enumerate(zip(*games, strict=False)):
                if later and not one.has_outcome_of(two):
                    yield parting._replace(parted=parting.moved + later), script
                    return

    def _weigh(
        self, pair: Pair, saved: list[Saved], partings: list[tuple[Parting, int]], is_order: bool
    ) -> None:
        def differ(positions: list[Saved], redraws: bool = False) -> bool:
            return any(
                self._differ(positions, parting, pair.knower, script, redraws, is_order)
                for parting, script in partings
            )

        cover, is_copied = self._cover, isinstance(saved[0].resume(0), CopiedGame)
        names = [*cover.names, *self._names] if pair.what != MOVE else []
        if cover.reads and len({cover.reads(each.resume(0).env) for each in saved}) == 1:
            self._tally["covered"] += 1
        elif not differ(_with_same(saved, names), redraws=cover.redraws):
            is_covered = cover.redraws or names
            self._tally["covered" if is_covered else "harmless order" * is_order] += 1
        elif not is_order or self._order_matters():
            self._what = self._what if self._what and pair.what != MOVE else pair.what
            if is_copied and pair.what != MOVE and not (cover.reads or cover.redraws):
                self._names += _culprits(saved, names, differ)

    def _order_matters(self) -> bool:
        """That of a deck decides nearly every time. That of pieces which move in turn does not."""
        self._tally["order"] += 1
        return self._tally["order"] >= 3 + self._tally["harmless order"]

    def _differ(
        self,
        positions: list[Saved],
        parting: Parting,
        knower: int | None,
        script: int,
        redraws: bool,
        must_decide: bool,
    ) -> bool:
        """Whether the two positions give the parting turn other odds, or for certain another one.

        The same chance may fall differently in two that have the same odds, as when a card is drawn
        at random from a deck in another order. So each gets its own, and a sign test decides.
        """
        sums = counts = np.zeros(0)
        has_chance, results = redraws, set()
        for sample in range(1, _SAMPLES + 1):
            ends = {}
            for side in (0, 1) if sample % 2 else (1, 0):
                game = positions[side].resume(int(self._rng.integers(2**31)))
                if redraws:
                    game.redraw(self._cover, self._rng)
                before, length = has_chance or game.chance(), parting.parted - parting.moved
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
            if must_decide and score < sample:
                break
            if score > 2 * math.log(2 * size / _FALSE_ALARMS):  # Hoeffding's bound
                return True
            is_weak = sample >= _FIRST_LOOK and score < sample / 8
            if is_weak or (sample > _REPEATS and self._is_spent(factor=3)):
                break
        return False


def _has_chance(dealer: Dealer) -> bool:
    """Whether two games differ at their start, or a first move draws a random number."""
    first, game = dealer.by_seed(0).digests(), dealer.by_seed(1)
    is_dealt, before = game.digests() != first, game.chance()
    with contextlib.suppress(Exception):  # an env may fail under random play
        game.step(chosen(game.turn, 0.5))
    return is_dealt or game.chance() != before


def _with_same(positions: list[Saved], names: Sequence[str]) -> list[Saved]:
    """The same two, after the second has been given the first's values of these attributes."""
    if not names:
        return positions
    values = attributes.named(positions[0].resume(0).env, names)
    attributes.put((game := positions[1].resume(0)).env, values)
    return [positions[0], game.save()]


def _culprits(
    positions: list[Saved], named: list[str], differ: Callable[[list[Saved]], bool]
) -> list[str]:
    """The fewest attributes, besides the named ones, that make two positions part."""
    own, other = (each.resume(0) for each in positions)
    agents = getattr(own.env, "possible_agents", ())
    paths = attributes.differing(own.digests(), other.digests())
    new = (path for path in paths if not attributes.is_named(path, named))
    # What one agent keeps from the others, they are likely to keep too.
    suspects = sorted({attributes.name_of(p[:-1] if p[-1] in agents else p) for p in new} - {""})
    if differ(_with_same(positions, [*named, *suspects])):
        return []  # it is kept elsewhere
    for name in suspects[: 12 * (len(suspects) > 1)]:
        fewer = [each for each in suspects if each != name]
        if not differ(_with_same(positions, [*named, *fewer])):
            suspects = fewer
    return suspects
