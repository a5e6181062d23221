"""Time, interruption, memory and very long searches. How closely time is kept is a benchmark."""

import _thread
import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mcps_agents import MCPSAgent, make_agent
from mcps_agents.search import budget
from tests.search.test_agents import SEARCHES, game
from tests.search.toys import Maze


@pytest.mark.parametrize("env", [game("hex", board_size=5), Maze(0)], ids=["compiled", "python"])
def test_the_search_stops_at_whichever_limit_comes_first(env, monkeypatch):
    def millisecond_a_playout():
        return agent._planner.search.total_depth and agent._planner.search.window.added / 1000

    monkeypatch.setitem(budget.CLOCKS, "wall", millisecond_a_playout)
    for limits, expected in [({"seconds": 0.25}, 250), ({"seconds": 0.25, "playouts": 90}, 90)]:
        agent = MCPSAgent(**limits)
        assert agent.search(env).playouts == expected


def test_the_shortest_time_still_gives_a_legal_move():
    env = game("go", illegal_action="raise")
    result = MCPSAgent(seconds=1e-6).search(env)
    env.step(result.action)
    assert result.playouts >= 1


@pytest.mark.parametrize("env", [game("hex"), Maze(0)], ids=["compiled", "python"])
def test_ctrl_c_leaves_the_agent_as_good_as_new(env):
    agent = MCPSAgent(playouts=10**9, max_memory=10**7)
    agent.search(env, playouts=1)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        agent.act(env)
    agent.reseed(1)
    fresh = MCPSAgent(playouts=200, seed=1)
    assert np.array_equal(agent.search(env, playouts=200).visits, fresh.search(env).visits)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_small_budget_reserves_little(name):
    agent = make_agent(name, playouts=1000)
    agent.act(game("hex"))
    assert 100_000 < agent._planner.search.nbytes < 20e6


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("cap", [300_000, 900_000])
@pytest.mark.kernels
def test_at_the_cap_the_tree_stops_growing_and_the_search_goes_on(name, cap):
    agent = make_agent(name, playouts=30_000, max_memory=cap, seed=0)
    result = agent.search(game("hex", board_size=5))
    tree = agent._planner.search.tree
    assert result.visits.sum() == 30_000
    assert tree.node_count < 10_000
    assert tree.block_count * 256 + tree.reference_count * tree.reference_bytes < cap


def test_counts_and_sums_stay_exact_past_2_to_the_24():
    env, playouts = game("hex", "a1 b1", board_size=2), 2**24 + 1001
    result = MCPSAgent(playouts=playouts, seed=0).search(env)
    assert result.visits.sum() == playouts
    assert result.visits[result.action] > 2**24
    assert result.value == result.amaf.mean[result.action] == 1


def visits(seed):
    return MCPSAgent(playouts=3000, seed=seed).search(game("hex", board_size=7)).visits.tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_then_a_fork_search_as_one_thread_does():
    expected = [visits(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(visits, range(4))) == expected
    with multiprocessing.get_context("fork").Pool(2) as processes:
        assert processes.map(visits, range(4)) == expected
    assert visits(0) == expected[0]
