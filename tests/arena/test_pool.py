import multiprocessing
import random
import time
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)

import pytest

from mcps_agents import MCPSAgent, read_results
from mcps_agents.cli import main
from tests.arena.players import Bids, DiesMovingFirst, DiesOnce, Pick
from tests.arena.tools import HEX, logged_games, play

SEARCHERS = {"first": "mcps:playouts=50", "second": "grave:playouts=50", "games": 12}


class Shuffling(ThreadPoolExecutor):
    """Games finish in any order."""

    def submit(self, function, *arguments):
        return super().submit(lambda: time.sleep(random.random() / 50) or function(*arguments))


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    log = tmp_path_factory.mktemp("alone") / "log"
    play(**SEARCHERS, out=log)
    return logged_games(log)


def test_the_pool_plays_the_same_games_and_takes_lambdas(expected, tmp_path):
    players = SEARCHERS | {"first": lambda: MCPSAgent(playouts=50)}
    play(**players, workers=2, out=tmp_path / "log")
    assert logged_games(tmp_path / "log") == expected


def test_the_order_of_finishing_changes_nothing(expected, tmp_path):
    test = {"game": Bids, "first": Pick(place=2), "games": 1000, "sprt": (0, 50)}
    with Shuffling(8) as threads:
        play(**SEARCHERS, executor=threads, out=tmp_path / "log")
        shuffled = play(**test, executor=threads, workers=8, out=tmp_path / "test")
    assert logged_games(tmp_path / "log") == expected
    alone = play(**test)
    assert (shuffled.pairs, shuffled.sprt) == (alone.pairs, alone.sprt)
    assert read_results(tmp_path / "test") == [shuffled]


def test_a_dask_cluster_plays_the_same_games(expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    web = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with distributed.LocalCluster(n_workers=2, host="127.0.0.1", **web) as cluster:
        command = f"match {HEX} mcps:playouts=50 grave:playouts=50 --games 12".split()
        with pytest.raises(SystemExit, match="0"):
            main([*command, "--scheduler", cluster.scheduler_address, "--out", f"{tmp_path}/log"])
        assert cluster.scheduler.n_tasks >= 12
    assert logged_games(tmp_path / "log") == expected


def test_a_player_that_kills_its_process_forfeits_that_game(tmp_path):
    result = play(Bids, Pick(place=-1), DiesMovingFirst(), games=2, workers=1, out=tmp_path / "log")
    assert [game["ending"] for game in logged_games(tmp_path / "log")] == ["rules", "forfeit"]
    assert result.players[1].forfeit_reasons == {"Its process died.": 1}


def test_a_worker_that_dies_once_costs_nothing(tmp_path):
    result = play(Bids, Pick(place=-1), DiesOnce(tmp_path / "died"), games=6, workers=1)
    assert (tmp_path / "died").exists()
    assert (result.wins, result.players[1].forfeits) == (6, 0)


def test_an_executor_that_cancels_games_stops_the_match_with_advice():
    class Cancelling(Executor):
        def submit(self, function, *arguments):
            future = Future()
            future.cancel()
            return future

    with pytest.raises(BrokenExecutor, match="went away"):
        play(executor=Cancelling())


def test_a_broken_executor_of_the_callers_keeps_the_finished_games(tmp_path):
    spawn, log = multiprocessing.get_context("spawn"), tmp_path / "log"
    with ProcessPoolExecutor(1, spawn) as pool, pytest.raises(BrokenExecutor, match="same log"):
        play(Bids, lambda: Pick(), DiesMovingFirst(), executor=pool, out=log)
    assert read_results(log)[0].games == 1
