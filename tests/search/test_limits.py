"""Time, interruption, memory and very long searches. How closely time is kept is a benchmark."""

import multiprocessing
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mcps_agents import MCPSAgent
from mcps_agents.search import budget
from mcps_agents.search.extensions.solver import Solver
from tests.search.planning import planned
from tests.search.test_agents import SEARCHES, game
from tests.search.toys import Maze


def test_the_search_stops_at_whichever_limit_comes_first(monkeypatch):
    monkeypatch.setitem(budget.CLOCKS, "wall", lambda: len(maze.log) / 1000)  # its playouts begun
    for limits, expected in [({"seconds": 0.25}, 249), ({"seconds": 0.25, "playouts": 90}, 90)]:
        maze = Maze(0)
        assert MCPSAgent(**limits).search(maze).playouts == expected


def test_compiled_code_keeps_to_a_deadline_in_batches():
    planner = planned("mcps", game("hex", board_size=5), 1)
    planner.search(budget.Budget(10**6, lambda: planner.playouts / 1000, 9.5))
    assert planner.playouts == 9500


def test_the_search_for_a_quicker_win_keeps_to_a_deadline():
    env = game("hex", "g2 a1 f4 a2 e6 a3 d8 a4 c10 a5")  # Black has bridges from edge to edge
    planner = planned("mcps", env, 200, solver=True, must_play_after=1)
    tactics, made = planner.extension(Solver).tactics, []
    advance = tactics._minimax.advance

    def counted(game):
        before = tactics._minimax.moves_left
        advance(game)
        made.append(before - tactics._minimax.moves_left)

    tactics._minimax.advance = counted
    tactics.shorten_win(planner.finish(), budget.Budget(10**8, lambda: sum(made) / 1e7, 0.02))
    assert 200_000 <= sum(made) <= 202_000


def test_a_tree_that_grows_against_the_clock_counts_as_one_that_had_its_room():
    env, options = game("hex", board_size=5), {"playouts": 20_000, "solver": True, "seed": 0}
    timed, untimed = (MCPSAgent(seconds=s, **options).search(env) for s in (100, None))
    assert np.array_equal(timed.visits, untimed.visits)


def test_the_shortest_time_still_gives_a_legal_move():
    env = game("go", illegal_action="raise")
    result = MCPSAgent(seconds=1e-6).search(env)
    env.step(result.action)
    assert result.playouts >= 1


@pytest.mark.parametrize("env", [game("hex"), Maze(0)], ids=["compiled", "python"])
def test_ctrl_c_leaves_the_agent_as_good_as_new(env, press_ctrl_c):
    agent = MCPSAgent(playouts=10**9, max_memory=10**7)
    agent.search(env, playouts=1)
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c(0.2)
        agent.act(env)
    agent.reseed(1)
    fresh = MCPSAgent(playouts=200, seed=1)
    assert np.array_equal(agent.search(env, playouts=200).visits, fresh.search(env).visits)


def test_ctrl_c_just_as_a_search_begins_does_not_leave_the_agent_busy():
    def interrupt(frame, event, argument):
        if event == "c_return":  # Python looks for signals after a call
            raise KeyboardInterrupt

    agent, env = MCPSAgent(playouts=5), game("hex")
    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(interrupt)
        agent.act(env)
    assert agent.search(env).playouts == 5


@pytest.mark.parametrize("name", SEARCHES)
def test_a_small_budget_reserves_little(name):
    tree = planned(name, game("hex"), 1000).tree
    tables = tree.edge_pool.tables() + tree.reference_pool.tables() + tree.visit_pool.tables()
    assert 100_000 < sum(table.nbytes for table in tables) < 20e6


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("cap", [700_000, 900_000])
@pytest.mark.kernels
def test_at_the_cap_the_tree_stops_growing_and_the_search_goes_on(name, cap):
    planner = planned(name, game("hex", board_size=5), 30_000, max_memory=cap)
    tree = planner.tree
    assert planner.statistics().visits.sum() == 30_000 and tree.node_pool.count < 10_000
    assert sum(pool.count * pool.row_bytes for pool in (tree.edge_pool, tree.reference_pool)) < cap


@pytest.mark.parametrize("threads", [1, 2])
def test_too_low_a_cap_is_quoted_with_one_that_would_do(threads):
    env, options = game("hex", board_size=5), {"playouts": 200, "threads": threads}
    with pytest.raises(ValueError, match="max_memory is 5,000") as error:
        MCPSAgent(max_memory=5_000, **options).act(env)
    needed = int(re.search(r"need ([\d,]+) bytes", str(error.value))[1].replace(",", ""))
    assert MCPSAgent(max_memory=needed, **options).search(env).playouts == 200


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


def run(program, **variables):
    command = [sys.executable, "-c", f"import mcps_agents, mcps_envs; print('imported'); {program}"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_without_the_compiler_it_imports_and_then_says_what_is_wrong():
    done = run("mcps_envs.make('hex').reset()", NUMBA_DISABLE_JIT="1")
    assert done.stdout == "imported\n"
    assert "RuntimeError: NUMBA_DISABLE_JIT is set" in done.stderr.splitlines()[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on address space is Linux's")
def test_a_timed_search_takes_address_space_as_it_needs_it():
    planned("mcps", game("hex"), 1)  # so that the other process has nothing to compile
    done = run(
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2); "
        "env = mcps_envs.make('hex'); env.reset(); "
        "agents = [mcps_agents.MCPSAgent(seconds=0.05) for _ in range(4)]; "
        "[agent.act(env) for agent in agents]; print('played'); "
        "mcps_agents.MCPSAgent(playouts=10**9, max_memory=10**10).act(env)"
    )
    assert done.stdout == "imported\nplayed\n"
    assert "Lower max_memory" in done.stderr.splitlines()[-1]
