import json
import math
import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import mcps_envs
from mcps_agents import BatchPolicy, rate, read_results
from mcps_agents.arena.rating import ladder
from mcps_agents.arena.rating.estimate import Tally, fit
from mcps_agents.arena.rating.result import ratings_in
from mcps_agents.arena.statistics import expected_score
from mcps_agents.gtp.client import Resignation
from mcps_agents.play.games import full_name
from tests.arena.simulated import simulate
from tests.arena.tools import HEX, play

HEX_7, LADDER = "hex:board_size=7", [0, 150, 450, 850, 1200, 1550, 1950, 2250]


def first_free(observation, mask):
    return int(mask.argmax())


def quick(policy, game=HEX_7, **options):
    return rate(policy, game, **{"precision": 130, "workers": 0} | options)


def games(rating):
    return [row["actions"] for match in rating.matches for row in match.rows()]


def test_the_fit_is_the_likeliest_rating_and_its_interval_the_likelihood_ratios():
    tallies = {0: Tally(0, 16, 15), 1: Tally(150, 40, 28), 2: Tally(450, 90, 31)}

    def surprise(elo):
        chances = ((t, expected_score(elo - t.elo)) for t in tallies.values())
        return -sum(stats.binom.logpmf(t.points, t.games, chance) for t, chance in chances)

    found, best = fit(tallies), optimize.minimize_scalar(surprise, bounds=(0, 1000))
    assert found.elo == pytest.approx(best.x, abs=0.01)
    for end in (found.low, found.high):
        assert 2 * (surprise(end) - best.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)


def test_the_interval_holds_the_truth_despite_the_early_stop():
    rng, held = np.random.default_rng(0), []
    for truth in rng.uniform(-100, 2400, 250):
        found, tallies = simulate(truth, LADDER, rng)
        held.append(found.low <= truth <= found.high)
        assert found.high - found.low <= 100
        assert abs(max(tallies.values(), key=lambda tally: tally.games).elo - truth) < 400
    assert 0.91 <= np.mean(held) <= 0.99  # three standard errors around 95%


@pytest.mark.parametrize("truth", [-9000, 9000])
def test_a_player_far_off_the_ladder_gets_a_bound_soon(truth):
    found, tallies = simulate(truth, LADDER, np.random.default_rng(0))
    assert found.elo == math.copysign(math.inf, truth)
    assert found.high < -600 or found.low > LADDER[-1] + 600
    assert sum(tally.games for tally in tallies.values()) < 300


def test_every_game_ships_a_rising_ladder_at_its_default_size_and_at_7():
    shipped = ladder.shipped()
    for name in mcps_envs.GAMES:
        for env in (mcps_envs.make(name), mcps_envs.make(name, board_size=7)):
            steps = [ladder.step_of(pairs) for pairs in shipped[full_name(env)]]
            assert len(steps) == 7 and all(step.elo + step.margin > 0 for step in steps)


def test_a_level_is_rated_where_the_ladder_has_it():
    rating = quick("level2")
    (own,) = (row["opponent_elo"] for row in rating.rows() if row["opponent"] == "level2")
    low, high = rating.elo_interval
    assert high - low <= 260 and abs(rating.elo - own) < 200
    assert rating.games == len(games(rating))
    assert json.loads(json.dumps(rating.to_dict(), allow_nan=False))["elo"] == rating.elo
    assert pickle.loads(pickle.dumps(rating)) == rating


def test_a_batched_policy_is_called_in_batches_and_plays_the_same_games():
    sizes = []

    def batched(observations, masks):
        sizes.append(len(masks))
        assert observations.shape == (len(masks), 7, 7, 3)
        return masks.argmax(axis=1)

    together = quick(BatchPolicy(batched), mcps_envs.make("hex", board_size=7))
    assert np.mean(sizes) > 8
    assert games(together) == games(quick(first_free))


def test_the_games_are_the_same_in_a_pool():
    assert games(quick(first_free, workers=1, max_games=24)) == games(
        quick(first_free, max_games=24)
    )


def test_a_policy_that_raises_at_times_forfeits_and_the_report_says_why():
    rating = quick(lambda o, mask: mask.argmax() if mask.sum() != 48 else 1 / 0, max_games=16)
    assert rating.rows()[0]["forfeits"] == 8 and "ZeroDivisionError" in str(rating)


def test_a_player_that_loses_every_game_has_no_finite_rating():
    def resigns(observation, mask):
        raise Resignation

    rating = quick(resigns)
    assert (rating.elo, rating.level, rating.to_dict()["elo"]) == (-math.inf, "random", None)


def test_checkpoints_join_one_log_and_a_name_resumes(tmp_path):
    log = tmp_path / "log"
    first, second = quick(first_free, out=log, name="a"), quick("level1", out=log)
    played = log.read_text().count('"type":"game"')
    assert played == first.games + second.games
    assert quick(first_free, out=log, name="a") == first
    assert log.read_text().count('"type":"game"') == played
    finer = quick(first_free, out=log, name="a", precision=100)
    assert finer.games > first.games and all(game in games(finer) for game in games(first))
    assert ratings_in(read_results(log)) == [finer, second]


def test_an_object_without_a_name_is_a_new_checkpoint_each_time(tmp_path):
    names = [quick(first_free, out=tmp_path / "log", max_games=2).name for _ in range(2)]
    assert names == ["first_free", "first_free (2)"]


def test_a_log_of_something_else_is_refused_and_left_alone(tmp_path):
    quick("random", out=tmp_path / "log", name="a", max_games=2)
    play(HEX_7, out=tmp_path / "match")
    before = (tmp_path / "log").read_bytes()
    for file, game, message in [
        ("log", HEX_7, "another player"),
        ("log", "hex", "game was"),
        ("match", HEX_7, "not ratings"),
    ]:
        with pytest.raises(ValueError, match=message):
            quick("level1", game, out=tmp_path / file, name="a")
    assert (tmp_path / "log").read_bytes() == before


def test_another_games_ladder_is_measured_once_and_only_as_far_as_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(ladder, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(ladder, "GAMES_A_STEP", 20)
    first = quick("level2", HEX, max_games=32)
    (kept,) = tmp_path.glob("ladders/*.jsonl")
    (step,) = read_results(kept)
    # One drawn game is added to a step.
    score = expected_score(first.rows()[1]["opponent_elo"])
    assert score == pytest.approx((step.wins + 0.5) / 21)
    assert quick("level2", HEX, max_games=32).elo == first.elo
    assert kept.read_text().count('"type":"game"') == 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": 0}, "precision"),
        ({"precision": math.nan}, "precision"),
        ({"max_games": 0}, "max_games"),
        ({"name": 3}, "name must be text"),
        ({"policy": "levle1"}, "Did you mean 'level1'"),
        ({"policy": HEX_7, "game": first_free}, "observation"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        quick(**{"policy": "random"} | options)
