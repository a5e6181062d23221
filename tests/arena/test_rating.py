import json
import math
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import mcps_envs
from mcps_agents import BatchPolicy, rate, read_results
from mcps_agents.arena.rating import panel
from mcps_agents.arena.rating.result import ratings_in, report
from mcps_agents.arena.reading import read_logs
from mcps_agents.gtp.client import Resignation
from mcps_agents.report.display import to_text
from tests.arena.tools import play
from tests.released import users_code

HEX_7 = "hex:board_size=7"
RELEASED_SCALE = {"random": 0, "level1": 167, "level2": 532, "level3": 922, "level4": 1233}
RELEASED_SCALE |= {"level5": 1542, "level6": 1973, "level7": 2244}
RELEASED_LOG = Path(__file__).parents[1] / "released" / "f59f4b7" / "rating.jsonl"


def first_free(observation, mask):
    return int(mask.argmax())


def quick(policy, game=HEX_7, **options):
    return rate(policy, game, **{"precision": 130, "workers": 0} | options)


def games(rating):
    return [row["actions"] for match in rating.matches for row in match.rows()]


def test_a_level_is_rated_where_the_ladder_has_it():
    rating = quick("level2")
    (own,) = (row["opponent_elo"] for row in rating.rows() if row["opponent"] == "level2")
    low, high = rating.elo_interval
    assert high - low <= 260 and abs(rating.elo - own) < 200
    assert rating.games == len(games(rating)) and (rating.panel, rating.level) == (2, "level2")
    assert len({panel.style_of(row["opponent"]) for row in rating.rows()}) >= 4
    assert json.loads(json.dumps(rating.to_dict(), allow_nan=False))["elo"] == rating.elo
    assert pickle.loads(pickle.dumps(rating)) == rating


def test_a_batched_policy_is_called_in_batches_and_plays_the_same_games():
    sizes = []

    def batched(observations, masks):
        sizes.append(len(masks))
        assert observations.shape == (len(masks), 7, 7, 3)
        return masks.argmax(axis=1)

    together = quick(BatchPolicy(batched), mcps_envs.make("hex", board_size=7), max_games=48)
    assert np.mean(sizes) > 8
    assert games(together) == games(quick(first_free, max_games=48))


def test_the_games_are_the_same_in_a_pool_and_on_an_executor():
    alone = games(quick(first_free, max_games=24))
    assert games(quick(first_free, workers=1, max_games=24)) == alone
    with ThreadPoolExecutor(2) as executor:
        submit, jobs = executor.submit, []
        executor.submit = lambda *job: jobs.append(job) or submit(*job)
        assert games(quick(first_free, executor=executor, workers=2, max_games=24)) == alone
    assert len(jobs) == 24


def test_a_policy_that_raises_at_times_forfeits_and_the_report_says_why():
    rating = quick(lambda o, mask: mask.argmax() if mask.sum() != 46 else 1 / 0, max_games=16)
    assert rating.rows()[0]["forfeits"] == 8 and "ZeroDivisionError" in str(rating)


def test_a_player_that_loses_every_game_has_no_finite_rating():
    def resigns(observation, mask):
        raise Resignation

    rating = quick(resigns)
    assert (rating.elo, rating.level, rating.to_dict()["elo"]) == (-math.inf, "random", None)


def test_checkpoints_join_one_log_and_a_name_resumes(tmp_path):
    log = tmp_path / "log"
    first, second = (
        quick("random", out=log, name="a", precision=250),
        quick("level1", out=log, max_games=20),
    )
    played = log.read_text().count('"type":"game"')
    assert played == first.games + second.games
    assert quick("random", out=log, name="a", precision=250) == first
    assert log.read_text().count('"type":"game"') == played
    finer = quick("random", out=log, name="a", precision=np.diff(first.elo_interval)[0] / 2.2)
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


def test_a_name_step_and_run_together_are_one_checkpoint(tmp_path):
    log, points = tmp_path / "log", [(1000, "a"), (np.float64(2.5), "a"), (1000, "b")]
    ratings = [quick(first_free, out=log, max_games=2, step=s, run=run) for s, run in points]
    assert [(r.name, r.step, r.run) for r in ratings] == [("first_free", *p) for p in points]
    assert quick(first_free, out=log, max_games=2, step=1e3, run="a") == ratings[0]
    assert ratings_in(read_results(log)) == ratings == ratings_in(read_logs([log, log]))
    assert log.read_text().count('"type":"game"') == 6


def test_the_report_says_when_one_number_does_not_fit(tmp_path):
    rating = quick("level2", out=(log := tmp_path / "log"), max_games=32)
    assert rating.fits and "does not fit" not in str(rating)
    # The same games, but with all those against the random agent lost and all others won
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    lines = [e | {"score": int(e["match"] > 0)} if e.get("type") == "game" else e for e in lines]
    log.write_text("".join(json.dumps(line) + "\n" for line in lines))
    (fooled,) = ratings_in(read_results(log))
    assert not fooled.fits and not fooled.to_dict()["fits"]
    assert "does not fit" in str(fooled) and "against random but" in " ".join(str(fooled).split())
    assert np.diff(fooled.elo_interval) > 2 * np.diff(rating.elo_interval)


def test_both_seats_are_played_after_varied_openings_and_reported():
    def only_as_second(observation, mask):
        if mask.sum() % 2:
            raise Resignation
        return first_free(observation, mask)

    rating = quick(only_as_second, max_games=16)
    first, second = rating.by_seat.values()
    assert first["games"] == second["games"] == 8
    assert second["elo"] > rating.elo > first["elo"] == -math.inf
    assert rating.rows()[0]["score_first"] == 0 and "Moving first: -inf" in str(rating)
    openings = [tuple(actions[:2]) for actions in games(rating)]
    assert openings[::2] == openings[1::2] and len(set(openings)) == 8


def test_a_released_log_keeps_its_rating_and_goes_on_by_its_own_panel(tmp_path):
    log = Path(shutil.copy(RELEASED_LOG, tmp_path))
    (old,) = ratings_in(read_results(log))
    # As version 0.2.0 reports it
    assert (old.elo, *old.elo_interval) == pytest.approx((0, -368.27, 368.27), abs=0.01)
    assert (old.panel, old.level) == (1, "random")
    longer = quick(users_code.policy, name="policy", out=log, max_games=6)
    assert longer.games == 6 and games(longer)[:4] == games(old)
    new = quick("level2", out=log, max_games=48)
    scale = {row["opponent"]: round(row["opponent_elo"]) for row in new.rows()}
    assert len(scale) > 2 and scale.items() <= RELEASED_SCALE.items()
    assert new.panel == 1 and log.read_bytes().startswith(RELEASED_LOG.read_bytes())
    quick("random", out=tmp_path / "today", max_games=2)
    assert "different games or panels" in to_text(
        report(ratings_in(read_logs([log, tmp_path / "today"])))
    )


def test_a_member_that_has_changed_keeps_its_games_and_gets_no_more(tmp_path, monkeypatch):
    first = quick("level1", out=tmp_path / "log", max_games=26)
    row = next(row for row in first.rows() if row["opponent"].startswith("uct"))
    monkeypatch.setitem(panel.PLAYERS, row["opponent"], "uct:playouts=11")
    longer = quick("level1", out=tmp_path / "log", max_games=40)
    assert longer.games == 40 and row in longer.rows()
    assert ratings_in(read_results(tmp_path / "log")) == [longer]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": 0}, "precision"),
        ({"precision": math.nan}, "precision"),
        ({"max_games": 0}, "max_games"),
        ({"name": 3}, "name must be text"),
        ({"run": 3}, "run must be text"),
        ({"step": "1k"}, "step must be a number"),
        ({"step": math.inf}, "step must be a finite"),
        ({"executor": 4}, "executor must be"),
        ({"policy": "levle1"}, "Did you mean 'level1'"),
        ({"policy": HEX_7, "game": first_free}, "observation"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        quick(**{"policy": "random"} | options)
