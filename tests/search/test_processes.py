"""One search of a Python env in several processes."""

import multiprocessing
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from pettingzoo.classic.go import go

import mcps_envs
from mcps_agents import make_agent
from tests.search.dear import Race, started


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as executor:
        yield executor


def test_helpers_search_the_game_in_progress_and_a_seed_repeats():
    """PettingZoo's Go pickles as a new game, and keeps the size of its board in globals."""
    env = started(go.env(board_size=5))
    for action in range(12):
        env.step(action)
    agent = make_agent("strong:playouts=41,processes=2,route=snapshot,seed=3")
    first = agent.search(env)
    agent.reseed(3)
    again = agent.search(env)
    assert first.playouts == first.visits.sum() == 41
    assert not first.visits[env.last()[0]["action_mask"] == 0].any()
    assert first.visits.tolist() == again.visits.tolist() and first.value == again.value
    assert (first.amaf.count >= first.visits).all()


def test_the_means_are_those_of_all_the_playouts(threads):
    env = started(Race(2, stake=0.3))
    result = make_agent("uct:playouts=90,processes=3,seed=0", executor=threads).search(env)
    assert result.playouts == 90 and result.direct.mean[:2] == pytest.approx([-0.3, 0.3])


def test_a_dask_cluster_can_help():
    distributed = pytest.importorskip("distributed")
    web = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", **web}
    with distributed.Client(processes=False, protocol="tcp", **options) as client:
        agent = make_agent(
            "strong:playouts=60,processes=2,route=snapshot", executor=client.get_executor()
        )
        assert agent.search(started(go.raw_env(board_size=5))).playouts == 60


def test_a_helper_that_is_late_is_left_out():
    env, release = started(Race(40)), threading.Event()
    with ThreadPoolExecutor(1) as executor:
        agent = make_agent("uct:seconds=0.05,processes=2", executor=executor)
        agent.prepare(env)
        executor.submit(release.wait, 60)
        began = time.perf_counter()
        playouts = [agent.search(env).playouts for _ in range(3)]
        release.set()
    assert min(playouts) > 0 and time.perf_counter() - began < 30


def test_a_daemonic_worker_searches_alone(monkeypatch):
    monkeypatch.setattr(multiprocessing, "current_process", lambda: SimpleNamespace(daemon=True))
    monkeypatch.setattr("mcps_agents.jobs.pool.shared_processes", None)
    with pytest.warns(UserWarning, match="daemonic"):
        assert make_agent("uct:playouts=20,processes=2").search(started(Race(9))).playouts == 20


def test_a_pickled_agent_leaves_its_executor_behind(threads):
    agent = make_agent("uct:playouts=20,processes=2", executor=threads)
    copy = pickle.loads(pickle.dumps(agent))
    assert (copy.executor, copy.processes, agent.executor) == (None, 1, threads)


def test_an_error_in_a_helper_reaches_the_caller(threads):
    def only_here(env, actions, rng):
        assert threading.current_thread() is threading.main_thread(), "elsewhere"
        return actions[0]

    agent = make_agent("uct:playouts=20,processes=2", executor=threads, playout_policy=only_here)
    with pytest.raises(AssertionError, match="elsewhere"):
        agent.act(started(Race(30)))


SEEN = {}


class Caching(Race):
    allow_side_effects = False

    def move(self, mover, action):
        SEEN[self.total, action] = True
        self.total += action + 1

    def step(self, action):
        self.move(0, action)
        self.agent_selection = self.agents[self.agent_selection == "first"]

    def observe(self, agent):
        return {"observation": self.board(), "action_mask": np.ones(3, np.int8)}


def test_threads_are_refused_where_they_would_wait_for_each_other(threads):
    agent = make_agent("uct:playouts=20,horizon=5,processes=2,allow_peeking=true", executor=threads)
    with pytest.raises(ValueError, match="threads cannot share"):
        agent.act(started(Caching(10**6)))


def test_bad_and_idle_options_are_named(threads):
    with pytest.raises(TypeError, match="Executor"):
        make_agent("uct", executor=4)
    with pytest.raises(ValueError, match="processes"):
        make_agent("uct:processes=1000")
    with pytest.warns(UserWarning, match="executor has no effect"):
        make_agent("uct", executor=threads)
    with pytest.warns(UserWarning, match="processes has no effect.*threads"):
        result = make_agent("uct:processes=2").search(started(mcps_envs.make("hex")))
    assert np.sum(result.visits) == 1_000
