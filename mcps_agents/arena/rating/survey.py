"""Measuring the members against each other: one fit to all games, and which games to add."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mcps_agents.arena.dispatch import play_games
from mcps_agents.arena.log import LogWriter
from mcps_agents.arena.plan import Match
from mcps_agents.arena.rating.panel import PANELS, RANDOM, VERSION, Panel, style_of
from mcps_agents.arena.records import MOST_GAMES, Rung
from mcps_agents.arena.replay_check import ReplayCheck
from mcps_agents.arena.statistics import ELO_PER_LOGIT, Z, fit_ratings
from mcps_agents.jobs.pool import Pool

PRECISION = 50  # in Elo, of the gap between two neighbours
ORIGIN = {RANDOM: Rung(0, 0)}
_PAIRINGS_A_ROUND, _MOST_PAIRS = 8, 8
_FIRST_SEED = 2**55  # far from those that people give a rating

Pairing = tuple[str, str]
Counts = dict[Pairing, tuple[int, float]]
"""For each pairing, its games and the first member's points."""


class JointFit:
    """The ratings that explain all games best, where those of the `known` members are given.

    Each member is given a part of a drawn game against the last before it of its style, or else
    against the random agent. That keeps a sweep's rating finite.
    """

    def __init__(
        self,
        names: Sequence[str],
        counts: Counts,
        known: Mapping[str, Rung] = ORIGIN,
        version: int = VERSION,
    ) -> None:
        self.names, self._counts, self._known = list(names), counts, known
        rows = {name: row for row, name in enumerate(names)}
        points, last = np.zeros((len(names), len(names))), dict[str, int]()
        for (first, second), (games, scored) in counts.items():
            points[rows[first], rows[second]] += scored
            points[rows[second], rows[first]] += games - scored
        for name, row in rows.items():
            before, last[style_of(name)] = last.get(style_of(name), rows[RANDOM]), row
            points[[row, before], [before, row]] += (
                PANELS[version].drawn_games / 2 * (row != before)
            )
        given = {rows[name]: rung.elo for name, rung in known.items()}
        self.elos, self._covariance = fit_ratings(points, given)
        self._order = np.argsort(self.elos, kind="stable")
        self._gaps = np.diff(np.eye(len(names))[self._order], axis=0)  # [gap, member]

    def rungs(self) -> dict[str, Rung]:
        """A new member's margin includes that of the nearest known one."""
        rungs, near = dict(self._known), self.neighbour_margins()
        for name, elo, variance in zip(
            self.names, self.elos, np.diag(self._covariance), strict=True
        ):
            _, base = min((abs(rung.elo - elo), rung.margin) for rung in self._known.values())
            margin = math.hypot(Z * math.sqrt(variance), base)
            rungs.setdefault(name, Rung(round(float(elo), 3), round(margin, 3), round(near[name])))
        return rungs

    def neighbour_margins(self) -> dict[str, float]:
        """For each member, the larger 95% margin of its gaps to the next above and below."""
        gaps = np.pad(Z * np.sqrt(self._gap_variances(self._covariance)), 1)
        widest = np.maximum(gaps[:-1], gaps[1:]).tolist()
        return {self.names[row]: margin for row, margin in zip(self._order, widest, strict=True)}

    def next_round(self, costs: Mapping[str, float], precision: float = PRECISION) -> "Plan":
        """The games that narrow the gaps that are still too unsure, at the least cost.

        A pairing counts for less the more it has played, so that each member meets many others.
        """
        first, second = np.tril_indices(len(self.names), -1)
        pairings = [(self.names[a], self.names[b]) for a, b in zip(first, second, strict=True)]
        played = np.array([self._counts.get(pairing, (0, 0))[0] for pairing in pairings])
        price = np.array([costs[a] + costs[b] for a, b in pairings])
        score = 1 / (1 + np.exp((self.elos[second] - self.elos[first]) / ELO_PER_LOGIT))
        games = 2 * np.clip(played // 4, 1, _MOST_PAIRS)
        information = games * score * (1 - score) / ELO_PER_LOGIT**2
        allowed = np.array([not self._known.keys() >= set(pairing) for pairing in pairings], float)
        covariance, chosen, worths = self._covariance, dict[Pairing, int](), list[float]()
        for _ in range(_PAIRINGS_A_ROUND):
            unsure = self._gaps[self._gap_variances(covariance) > (precision / Z) ** 2]
            shared = covariance[:, first] - covariance[:, second]  # [member, pairing]
            own = shared[first, range(len(first))] - shared[second, range(len(first))]
            shrink = information / (1 + information * own)
            worth = allowed * shrink * ((unsure @ shared) ** 2).sum(axis=0) / (games * price)
            best = int((worth / np.sqrt(8 + played)).argmax())
            if not worth[best] > 0:
                break
            chosen[pairings[best]], allowed[best] = int(games[best]), 0
            worths.append(worth[best])
            covariance = covariance - shrink[best] * np.outer(shared[:, best], shared[:, best])
        return Plan(chosen, float(np.mean(worths or [0])))

    def _gap_variances(self, covariance: np.ndarray) -> np.ndarray:
        return np.maximum((self._gaps @ covariance * self._gaps).sum(axis=1), 0)


class Plan(NamedTuple):
    games: dict[Pairing, int]
    worth: float
    """The variance that they remove, for each unit of cost."""


class Survey:
    """Plays games between members. Any that its log holds is read from there instead."""

    def __init__(self, panel: Panel, pool: Pool, log: LogWriter | None) -> None:
        self._panel, self._pool, self._log = panel, pool, log
        self._matches: dict[Pairing, Match] = {}
        self._numbers: dict[Pairing, int] = {}  # in the order in which this run planned them
        self._scores: dict[tuple[Pairing, int], float] = {}

    def read_log(self) -> bool:
        """False if the log is damaged, or the rules were edited where no digest shows it."""
        check, log, members = ReplayCheck(), self._log, self._panel.entrants
        try:
            for game in log.read([self._match((RANDOM, RANDOM)).settings]) if log else ():
                logged = log.matches[game.match]  # type: ignore[union-attr]
                now = [members[name].description for name in logged.names if name in members]
                if list(logged.players) == now:
                    self._scores[logged.names, game.index] = game.score
                    check.add_for_rules(self._match(logged.names), game)
        except ValueError:
            return False
        return not check.find_change(lambda _: ())

    def play(
        self, games: Mapping[Pairing, int], counts: Counts, show: Callable[[], None] = lambda: None
    ) -> None:
        """Add so many games of each pairing to `counts`. `show` is called after each new one."""
        firsts = {pairing: counts.get(pairing, (0, 0))[0] for pairing in games}
        wanted = [(p, index) for p in games for index in range(firsts[p], firsts[p] + games[p])]
        new = [each for each in wanted if each not in self._scores]
        for pairing in dict(new):
            self._plan(pairing)
        fixtures = [self._match(p).fixture(self._numbers[p], index) for p, index in new]
        pairings = list(self._numbers)
        for game in play_games(fixtures, self._pool) if fixtures else ():
            if self._log:
                self._log.append(game)
            self._scores[pairings[game.match], game.index] = game.score
            show()
        for pairing, own in itertools.groupby(wanted, lambda each: each[0]):
            points = counts.get(pairing, (0, 0))[1] + sum(self._scores[each] for each in own)
            counts[pairing] = firsts[pairing] + games[pairing], points

    def _plan(self, pairing: Pairing) -> None:
        if pairing not in self._numbers:
            if self._log:
                (self._log.plan if self._numbers else self._log.begin)(
                    [self._match(pairing).settings]
                )
            self._numbers[pairing] = len(self._numbers)

    def _match(self, pairing: Pairing) -> Match:
        if pairing not in self._matches:
            panel, (first, second) = self._panel, pairing
            seed = _FIRST_SEED + panel.number(first)
            match = self._matches[pairing] = panel.match(panel.entrants[first], first, second, seed)
            match.settings.games = MOST_GAMES
        return self._matches[pairing]
