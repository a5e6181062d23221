"""Scores, Elo, sequential tests and ratings.

The two games of a pair share an opening, so they are not independent: the pair is the unit.
`pairs` always counts the pairs in which the first player made 0, 0.5, 1, 1.5 and 2 points.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mcps_envs import checks

Z = 1.959963984540054  # the normal quantile of a two-sided 95% interval
PAIR_SCORES = np.linspace(0, 1, 5)
ELO_PER_LOGIT = 400 / math.log(10)
# The sum of squared deviations from which the observed variance can be trusted.
ENOUGH_SPREAD = 20


def elo(score: float) -> float:
    """The logistic Elo difference that predicts `score`: infinite for a clean sweep."""
    if score in (0, 1):
        return math.copysign(math.inf, score - 0.5)
    return ELO_PER_LOGIT * math.log(score / (1 - score))


def expected_score(elo: float) -> float:
    return 1 / (1 + math.exp(-elo / ELO_PER_LOGIT))


def informative_share(pairs: Sequence[int], repeats: int) -> float:
    """The weight of each pair as evidence, if so many of them only repeat another."""
    return 1 - repeats / max(sum(pairs), 1)


def score_interval(pairs: Sequence[float]) -> tuple[float, float]:
    """The 95% interval of the mean score: the normal one, or Wilson's where that is unsafe."""
    count = sum(pairs)
    if not count:
        return 0.0, 1.0
    mean = float(np.dot(pairs, PAIR_SCORES)) / count
    variance = float(np.dot(pairs, (PAIR_SCORES - mean) ** 2)) / count
    if count * variance >= ENOUGH_SPREAD:
        margin = Z * math.sqrt(variance / count)
        return mean - margin, mean + margin
    return 1 - _wilson_bound(pairs[::-1], 1 - mean), _wilson_bound(pairs, mean)


def mean_interval(
    samples: Sequence[float], weight: float = 1
) -> tuple[float | None, tuple[float, float] | None]:
    """The mean, and from five samples on its 95% interval by Student's t. Order changes neither.

    Each sample counts as `weight` of one.
    """
    # An env may pay infinity or NaN, and then there is no mean.
    if not (count := len(samples)) or not all(abs(each) < 1e100 for each in samples):
        return None, None
    mean, freedom = math.fsum(samples) / count, weight * count - 1
    if round(freedom) < 4:
        return mean, None
    error = math.sqrt(math.fsum((each - mean) ** 2 for each in samples) / freedom / count)
    return mean, (mean - student_t(freedom) * error, mean + student_t(freedom) * error)


def student_t(freedom: float) -> float:
    """Student's counterpart of Z, by the start of its series (Abramowitz and Stegun, 26.7.5)."""
    return Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)


def _wilson_bound(pairs: Sequence[float], mean: float) -> float:
    """The highest true score that is within Z standard errors of the mean, for five outcomes.

    As in Wilson's interval, the error is the one that would hold at that score: that of
    `_best_fit`. The fit's variance is (mean - score) / multiplier, so a score is too high if it
    needs a stronger multiplier than Z^2 / (pairs * (mean - score)).
    """

    def is_plausible(score: float) -> bool:
        offsets = PAIR_SCORES - score
        divisors = 1 + offsets * Z**2 / (sum(pairs) * (mean - score))
        return divisors[-1] <= 0 or np.dot(pairs, offsets / divisors) >= 0

    return boundary(is_plausible, mean, 1.0, 1e-12)


def boundary(holds: Callable[[float], bool], low: float, high: float, precision: float) -> float:
    """Where a condition that holds at `low` stops holding, by bisection."""
    while high - low > precision:
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return float(high)


@dataclass(frozen=True)
class SPRT:
    """A sequential test: is the first player's lead `elo0` (H0) or `elo1` (H1)?

    Both are in logistic Elo, as `elo` gives it, and not in normalised Elo. `alpha` is the risk of
    accepting H1 wrongly, and `beta` that of accepting H0 wrongly.
    """

    elo0: float
    elo1: float
    alpha: float = 0.05
    beta: float = 0.05

    def __post_init__(self) -> None:
        if checks.number("elo0", self.elo0, -1e3, 1e3) >= checks.number(
            "elo1", self.elo1, -1e3, 1e3
        ):
            raise ValueError(f"elo0 must be below elo1, not {self.elo0} against {self.elo1}.")
        checks.number("alpha", self.alpha, 1e-9, 0.49)
        checks.number("beta", self.beta, 1e-9, 0.49)

    @property
    def bounds(self) -> tuple[float, float]:
        return math.log(self.beta / (1 - self.alpha)), math.log((1 - self.beta) / self.alpha)

    def llr(self, pairs: Sequence[float]) -> float:
        """The generalised log-likelihood ratio of H1 against H0."""
        # A trace of every outcome lets the fit move weight to those not seen yet.
        counts = np.maximum(pairs, 1e-3)
        h0, h1 = (_best_fit(counts, expected_score(lead)) for lead in (self.elo0, self.elo1))
        return float(counts @ np.log(h1 / h0))

    def verdict(self, llr: float) -> str | None:
        low, high = self.bounds
        return "H0" if llr <= low else "H1" if llr >= high else None


def _best_fit(counts: np.ndarray, score: float) -> np.ndarray:
    """The likeliest distribution of pair scores among those whose mean is `score`."""
    shares, offsets = counts / counts.sum(), PAIR_SCORES - score
    low, high = -1 / offsets[-1], -1 / offsets[0]
    for _ in range(50):  # bisect on the Lagrange multiplier of the mean
        multiplier = (low + high) / 2
        fit = shares / (1 + multiplier * offsets)
        low, high = (multiplier, high) if fit @ offsets > 0 else (low, multiplier)
    return fit


def bradley_terry(points: np.ndarray, anchor: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Elo ratings and their 95% margins, from what each row scored on each column.

    Both are relative to the row `anchor`, or else to the mean.
    Two players who met are given one more, drawn game, which keeps a sweep's rating finite.
    """
    known = {0 if anchor is None else anchor: 0.0}
    elos, covariance = fit_ratings(points + 0.5 * (points + points.T > 0), known)
    if anchor is None:
        centring = np.eye(len(elos)) - 1 / len(elos)
        elos, covariance = centring @ elos, centring @ covariance @ centring
    return elos, Z * np.sqrt(np.maximum(np.diag(covariance), 0))


def fit_ratings(points: np.ndarray, known: Mapping[int, float]) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest Elo ratings and their covariance, where those of the `known` rows are given."""
    games, free = points + points.T, [row for row in range(len(points)) if row not in known]
    strength = np.full(len(points), max(known.values()) / ELO_PER_LOGIT)
    strength[list(known)] = np.divide(list(known.values()), ELO_PER_LOGIT)
    covariance, block = np.zeros(points.shape), np.ix_(free, free)

    def log_likelihood(strength: np.ndarray) -> float:
        return -(points * np.logaddexp(0, strength[None, :] - strength[:, None])).sum()

    for _ in range(200):  # Newton's method, with the step halved until it gains
        expected = 1 / (1 + np.exp(strength[None, :] - strength[:, None]))
        weights = games * expected * expected.T
        covariance[block] = np.linalg.inv((np.diag(weights.sum(axis=1)) - weights)[block])
        step = covariance @ (points - games * expected).sum(axis=1)
        if np.abs(step).max() < 1e-9:
            break
        step /= max(1, np.abs(step).max() / 4)
        while log_likelihood(strength + step) < log_likelihood(strength) - 1e-6:
            step /= 2
        strength += step
    return ELO_PER_LOGIT * strength, ELO_PER_LOGIT**2 * covariance
