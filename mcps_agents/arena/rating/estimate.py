"""A player's rating from its games against opponents of known rating, and how well it fits them."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mcps_agents.arena.statistics import ELO_PER_LOGIT, Z, boundary, student_t

SIGNIFICANCE = 0.01  # of the test for lack of fit, which a rating makes several times
_FAR = 5000  # Elo beyond every opponent, where no number of games could put an interval's end
_REPLICATES = 500  # of the test's bootstrap
# Shifts of variance v, in logits, stretch the curve of the mean score by the root of 1 + 0.35 v.
_FLATTENING, _MOST_VARIANCE = 0.35, 4
_DISCOUNT = 0.6  # the share of the expected deviance that is put down to luck


class Tally(NamedTuple):
    """The player's games against one opponent."""

    elo: float
    games: int
    points: float
    pairs: Sequence[int] = ()
    """How many pairs of those games gave it 0, 0.5, 1, 1.5 and 2 points."""


class Fit(NamedTuple):
    elo: float
    low: float
    high: float
    p_value: float = 1.0
    """How often a player of exactly this rating would get results that fit it as badly."""

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2

    @property
    def fits(self) -> bool:
        return self.p_value >= SIGNIFICANCE


def plain_fit(tallies: Iterable[Tally], games_for_one: float = 1) -> Fit:
    """The maximum-likelihood rating, with the 95% likelihood-ratio interval of the Elo model.

    It takes `games_for_one` of the games to tell as much as one independent game.
    """
    if not (played := [tally for tally in tallies if tally.games]):
        return Fit(math.nan, -math.inf, math.inf)
    elos, games, points = _columns(played)

    def log_likelihood(elo: float) -> float:
        lead = (elo - elos) / ELO_PER_LOGIT
        return -(points @ np.logaddexp(0, -lead) + (games - points) @ np.logaddexp(0, lead))

    def slope(elo: float) -> float:
        return (points.sum() - games @ _score(elo - elos)) / ELO_PER_LOGIT

    def end(elo: float) -> float:
        """Newton's method, which cannot overshoot from outside, as the curve is concave."""
        while abs(step := (floor - log_likelihood(elo)) / slope(elo)) > 1e-6:
            elo += step
        return float(elo)

    lowest, highest, floor = elos.min() - _FAR, elos.max() + _FAR, -games_for_one * Z**2 / 2
    if points.sum() == 0:
        return Fit(-math.inf, -math.inf, end(highest))
    if points.sum() == games.sum():
        return Fit(math.inf, end(lowest), math.inf)
    best = boundary(lambda elo: slope(elo) > 0, lowest, highest, 1e-5)
    floor += log_likelihood(best)
    return Fit(best, end(lowest), end(highest))


def fit(tallies: Iterable[Tally]) -> Fit:
    """The same rating, with an interval that allows for doing better against some than others.

    Each opponent is taken to shift the player's strength by a random amount. The variance of those
    shifts is estimated from the deviance, as DerSimonian and Laird (1986) do for studies. Few
    opponents tell it poorly, so the estimate errs on the high side and counts with Student's t.
    """
    played = sorted(tally for tally in tallies if tally.games)
    found = plain_fit(played, games_for_one := _design_effect(played))
    if len(played) < 2 or not math.isfinite(found.elo):
        return found
    elos, games, points = _columns(played)
    deviance = float(_deviance(found.elo - elos, games, points)) / games_for_one
    by_luck = _deviances_by_luck(found.elo, elos, games)
    p_value = (1 + np.count_nonzero(by_luck >= deviance - 1e-6)) / (1 + _REPLICATES)

    expected = _score(found.elo - elos)
    information = games * expected * (1 - expected) / games_for_one
    weight = float(((information / information.sum()) ** 2).sum())  # 1/k for k equal opponents
    excess = max(deviance - _DISCOUNT * by_luck.mean(), 0)
    variance = excess / max(information.sum() * (1 - weight), 1e-9)
    variance *= 1 + _FLATTENING * min(variance, _MOST_VARIANCE)
    extra = student_t(max(1 / weight - 1, 2)) * ELO_PER_LOGIT * math.sqrt(variance * weight)
    # With only one opponent that is near, that could be far more than any two disagree by.
    implied = [implied_elo(tally, found.elo) for tally in played]
    extra = min(extra, max(implied) - min(implied))
    below, above = (math.hypot(end - found.elo, extra) for end in (found.low, found.high))
    return Fit(found.elo, found.elo - below, found.elo + above, float(p_value))


def implied_elo(tally: Tally, overall: float) -> float:
    """The rating by one opponent. A sweep is a bound, and says `overall` where that is beyond."""
    score = min(max(tally.points, 0.5), tally.games - 0.5) / tally.games
    elo = tally.elo + ELO_PER_LOGIT * math.log(score / (1 - score))
    if tally.points in (0, tally.games):
        return max(elo, overall) if tally.points else min(elo, overall)
    return elo


def surprise(tally: Tally, overall: float) -> float:
    """By about how many standard errors the score is above what `overall` predicts."""
    elo, games, points = _columns([tally])
    size = math.sqrt(max(float(_deviance(overall - elo, games, points)), 0))
    return math.copysign(size, (points - games * _score(overall - elo)).item())


def _columns(tallies: Iterable[Tally]) -> np.ndarray:
    return np.array([(tally.elo, tally.games, tally.points) for tally in tallies]).T


def _design_effect(tallies: Iterable[Tally]) -> float:
    """How much more the pairs' points vary than those of two independent games, from 1 to 2.

    A pair shares its opening or its deal. Where that decides both games alike, as it often does in
    a game for one player, the second tells nothing new.
    """
    seen = if_independent = 0.0
    for tally in tallies:
        if (pairs := sum(tally.pairs)) > 1:
            points = np.repeat(np.linspace(0, 2, 5), tally.pairs)
            score = points.mean() / 2
            seen += (pairs - 1) * points.var(ddof=1)
            if_independent += (pairs - 1) * 2 * score * (1 - score) / (1 - 0.5 / pairs)
    return min(max(seen / if_independent, 1), 2) if if_independent else 1


def _score(lead: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(lead / -ELO_PER_LOGIT, 700)))


def _deviance(leads: np.ndarray, games: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Twice the log-likelihood that a score of its own for each opponent would gain."""
    total = np.zeros(())
    for count, lead in (points, leads), (games - points, -leads):
        own = np.log(np.maximum(count, 1e-9) / games)
        total = total + count * (own + np.logaddexp(0, -lead / ELO_PER_LOGIT))
    return 2 * total.sum(axis=-1)


def _deviances_by_luck(elo: float, elos: np.ndarray, games: np.ndarray) -> np.ndarray:
    """Those of simulated players who obey the Elo model. Sweeps are too many for chi-squared."""
    rng = np.random.default_rng(0)
    points = rng.binomial(games.astype(int), _score(elo - elos), (_REPLICATES, len(elos)))
    fitted = np.full((_REPLICATES, 1), elo)
    for _ in range(3):  # Newton's method, for all at once
        expected = _score(fitted - elos)
        slope = (games * expected * (1 - expected)).sum(axis=1, keepdims=True) + 1e-9
        surplus = (points - games * expected).sum(axis=1, keepdims=True)
        fitted += ELO_PER_LOGIT * np.clip(surplus / slope, -2, 2)
    return _deviance(fitted - elos, games, points)
