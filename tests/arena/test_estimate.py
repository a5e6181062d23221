"""The statistics of a rating, on games that are drawn and not played."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

from mcps_agents.arena.rating.estimate import Tally, fit, plain_fit
from mcps_agents.arena.statistics import expected_score
from tests.arena.simulated import circles, round_robin, simulate

LADDER = {"random": 0} | {f"{'abc'[n % 3]}{n}": 110 * n for n in range(1, 16)}


def test_the_fit_is_the_likeliest_rating_and_its_interval_the_likelihood_ratios():
    tallies = [Tally(0, 16, 15), Tally(150, 40, 28), Tally(450, 90, 31)]

    def surprise(elo):
        chances = ((t, expected_score(elo - t.elo)) for t in tallies)
        return -sum(stats.binom.logpmf(t.points, t.games, chance) for t, chance in chances)

    found, best = plain_fit(tallies), optimize.minimize_scalar(surprise, bounds=(0, 1000))
    assert fit(tallies).elo == found.elo == pytest.approx(best.x, abs=0.01)
    for end in (found.low, found.high):
        assert 2 * (surprise(end) - best.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)


def test_with_many_games_the_test_for_lack_of_fit_is_that_by_chi_squared():
    points = np.array([212, 183, 205, 194, 222])
    tallies = [Tally(0, 400, each) for each in points]
    _, expected, *_ = stats.chi2_contingency([points, 400 - points], lambda_="log-likelihood")
    assert fit(tallies).p_value == pytest.approx(expected, abs=0.03)


def test_results_that_contradict_each_other_widen_the_interval_towards_both():
    tallies = [Tally(0, 200, 196), Tally(1542, 200, 40)]  # they imply 676 and 1,301
    plain, found = plain_fit(tallies), fit(tallies)
    assert not found.fits and plain.margin < 70 and found.low < 800 and found.high > 1301


def test_a_pair_whose_games_always_end_alike_counts_as_one_game():
    once = [Tally(0, 100, 70), Tally(150, 100, 44), Tally(300, 100, 36)]
    twice = [Tally(t.elo, 200, 2 * t.points, (100 - t.points, 0, 0, 0, t.points)) for t in once]
    assert fit(twice)[:3] == pytest.approx(fit(once)[:3], abs=2)
    assert fit(twice).p_value == pytest.approx(fit(once).p_value, abs=0.06)
    split = [Tally(0, 200, 100, (10, 0, 80, 0, 10))]  # the seat decides, which narrows nothing
    assert fit(split) == plain_fit(split)


def ratings(size, players):
    rng = np.random.default_rng(size)
    for truth in rng.uniform(0, 1650, players):
        gains = circles(LADDER, size, rng)
        found, _ = simulate(truth, LADDER, rng, gains=gains, precision=70)
        yield found, truth, round_robin(truth, LADDER, gains)


def test_the_interval_holds_the_truth_despite_the_early_stop():
    runs = list(ratings(0, 60))
    assert np.mean([found.low <= truth <= found.high for found, truth, _ in runs]) >= 0.9
    assert all(found.margin <= 70 for found, *_ in runs if found.fits)
    assert np.mean([found.fits for found, *_ in runs]) >= 0.9


def test_the_interval_holds_for_players_who_beat_each_other_in_circles():
    runs = list(ratings(300, 120))
    assert np.mean([found.low <= truth <= found.high for found, truth, _ in runs]) >= 0.9
    assert np.mean([found.low <= rating <= found.high for found, _, rating in runs]) >= 0.95
    assert np.mean([found.fits for found, *_ in runs]) < 0.2


@pytest.mark.parametrize("truth", [-9000, 9000])
def test_a_player_far_off_the_ladder_gets_a_bound(truth):
    found, tallies = simulate(truth, LADDER, np.random.default_rng(0))
    assert found.elo == math.copysign(math.inf, truth)
    assert found.high < -600 or found.low > 1650 + 600
    assert sum(tally.games for tally in tallies.values()) < 300
