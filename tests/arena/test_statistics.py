import math

import numpy as np
import pytest
from scipy import optimize, stats

from mcps_agents.arena.statistics import SPRT, bradley_terry, elo, expected_score, score_interval


def pair_chances(score, draws, opening_bias):
    """Chances of the five pair scores, when the opening favours one seat by `opening_bias`."""
    seats = (score + opening_bias, score - opening_bias)
    return np.convolve(*([1 - s - draws / 2, draws, s - draws / 2] for s in seats))


def test_elo_and_margin_are_those_of_fastchess():
    low, high = score_interval([34, 54, 63, 64, 75])
    assert elo((low + high) / 2) == pytest.approx(55.58, abs=0.005)
    assert (elo(high) - elo(low)) / 2 == pytest.approx(27.65, abs=0.005)


def test_log_likelihood_ratio_is_that_of_fastchess():
    assert SPRT(0.5, 2.5).llr([223, 9863, 21279, 10037, 246]) == pytest.approx(-3.07, abs=0.005)


@pytest.mark.parametrize(("won", "pairs"), [(0, 1), (10, 10), (0, 500), (3, 20), (49, 50)])
def test_pairs_that_are_won_or_lost_whole_get_wilsons_interval(won, pairs):
    expected = stats.binomtest(won, pairs).proportion_ci(method="wilson")
    assert score_interval([pairs - won, 0, 0, 0, won]) == pytest.approx(expected)


def test_identical_pairs_still_leave_doubt():
    low, high = score_interval([0, 0, 50, 0, 0])
    assert 0.45 < low < 0.5 < high < 0.55
    assert score_interval([0] * 5) == (0, 1)
    assert (elo(0), elo(1)) == (-math.inf, math.inf)


@pytest.mark.parametrize("pairs", [10, 50, 400])
@pytest.mark.parametrize("truth", [(0.5, 0, 0), (0.6, 0, 0.3), (0.55, 0.6, 0.1), (0.97, 0, 0)])
def test_intervals_cover_the_truth(pairs, truth):
    matches = np.random.default_rng(0).multinomial(pairs, pair_chances(*truth), 1000)
    outcomes, repeats = np.unique(matches, axis=0, return_counts=True)
    covered = [low <= truth[0] <= high for low, high in map(score_interval, outcomes)]
    assert 0.93 <= np.average(covered, weights=repeats) <= (1 if pairs == 10 else 0.98)


@pytest.mark.parametrize(("lead", "wrong"), [(0, "H1"), (100, "H0")])
def test_the_sequential_test_keeps_its_error_rates(lead, wrong):
    test, rng, verdicts = SPRT(0, 100), np.random.default_rng(0), []
    for _ in range(100):
        pairs = np.zeros(5)
        while not (verdict := test.verdict(test.llr(pairs))):
            pairs += rng.multinomial(2, pair_chances(expected_score(lead), 0.1, 0.1))
        verdicts.append(verdict)
    assert verdicts.count(wrong) <= stats.binom.ppf(0.99, 100, 0.05)


def test_ratings_maximise_the_likelihood():
    points = np.array([[0, 30, 45.5, 20], [20, 0, 31, 0], [4.5, 19, 0, 0], [0, 0, 0, 0]])
    with_draws = points + 0.5 * (points + points.T > 0)

    def surprise(ratings):
        return np.sum(with_draws * np.log1p(10 ** ((ratings[None] - ratings[:, None]) / 400)))

    best = optimize.minimize(surprise, np.zeros(4), tol=1e-9).x
    ratings, margins = bradley_terry(points)
    assert ratings == pytest.approx(best - best.mean(), abs=0.1)
    assert margins.argmax() == 3
