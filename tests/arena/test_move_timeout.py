import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcps_agents import play_tournament, read_results
from mcps_agents.arena import plan
from tests.arena.players import Bids, DiesMovingFirst, DiesOnce, Pick, Stuck, fake_engine
from tests.arena.tools import HEX, MCPS_COMMAND, eventually, is_gone, logged_games, play

TOO_SLOW = "It was still moving after 0.5 s."


@pytest.mark.parametrize(("how", "workers"), [("sleep", 0), ("loop", 1), ("loop in C", 2)])
def test_a_stuck_player_forfeits_that_game_and_no_other(how, workers, tmp_path):
    log = tmp_path / "log"
    result = play(Bids, Stuck(how), Pick(), games=2, workers=workers, move_timeout=0.5, out=log)
    assert [(game["score"], game["reason"]) for game in logged_games(log)] == [
        (0, TOO_SLOW),
        (0.5, None),
    ]
    assert read_results(log) == [result]


def test_an_executor_of_the_callers_is_not_held_up():
    with ThreadPoolExecutor(1) as threads:
        result = play(Bids, Stuck(), Pick(), games=1, executor=threads, move_timeout=0.5)
    assert result.players[0].forfeit_reasons == {TOO_SLOW: 1}


def test_a_tournament_file_sets_it(tmp_path):
    (file := tmp_path / "file.toml").write_text(
        'game = "tests.arena.players:Bids"\ngames = 1\nmove_timeout = 0.5\n'
        'players = ["tests.arena.players:Stuck", "script:1"]'
    )
    (result,) = play_tournament(file, workers=0)
    assert result.players[0].forfeit_reasons == {TOO_SLOW: 1}


def test_the_limit_is_for_one_move_and_changes_no_game(tmp_path):
    class Slow(Pick):
        def prepare(self, env):
            time.sleep(0.7)

        def act(self, env):
            time.sleep(0.1)
            return super().act(env)

    sides = {"first": Slow(), "second": Slow(place=-1), "games": 1}
    play(**sides, out=tmp_path / "timed", move_timeout=0.5)
    play(**sides, out=tmp_path / "free")
    assert logged_games(tmp_path / "timed") == logged_games(tmp_path / "free")


def test_a_move_that_comes_just_too_late_forfeits():
    result = play(Bids, lambda _, mask: time.sleep(0.01) or 1, Pick(), games=1, move_timeout=0.005)
    assert result.players[0].forfeit_reasons == {"It was still moving after 0.005 s.": 1}


@pytest.mark.parametrize(("method", "message"), [("prepare", "start"), ("close", "close")])
def test_a_player_that_hangs_outside_its_moves_is_named(method, message, monkeypatch):
    monkeypatch.setattr(plan, "START_SECONDS", 1)
    with pytest.raises(ValueError, match=f"'Stuck' cannot {message}: It was still .* after 1 s"):
        play(Bids, Stuck(method=method), Pick(), move_timeout=0.5)


def test_only_a_player_that_kills_its_process_twice_forfeits(tmp_path):
    result = play(Bids, DiesOnce(tmp_path / "died"), DiesMovingFirst(), games=2, move_timeout=60)
    assert [player.forfeit_reasons for player in result.players] == [{}, {"Its process died.": 1}]


def test_ctrl_c_does_not_wait_for_the_limit(tmp_path):
    ids = tmp_path / "ids"
    words = "match", HEX, fake_engine("hang", ids), "random", "--workers=1", "--move-timeout=600"
    with subprocess.Popen([*MCPS_COMMAND, *words], stderr=subprocess.PIPE, text=True) as run:
        eventually(lambda: ids.exists() and ids.read_text())
        run.send_signal(2)
        eventually(lambda: all(map(is_gone, ids.read_text().split())), 10)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 130
