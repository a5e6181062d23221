import threading

import gymnasium
import numba
import numpy as np
import pytest

from mcps_agents import MCPSAgent, make_agent
from mcps_agents.jobs.threads import run_in_threads
from mcps_agents.models.convolutions import cache
from mcps_agents.search.extensions import virtual_loss
from mcps_agents.search.extensions.evaluation import lazy
from mcps_agents.search.storage.memory import NONE
from mcps_agents.search.storage.tree import ROOT
from mcps_envs import GAME_OVER, GameEnv, Rules, below, new_state
from mcps_envs.native.compiler import entry
from tests.adapters.toys import Nim, begun
from tests.envs.playing import is_over, start
from tests.search.planning import begin, planned

KINDS = ["tree", "root", "leaf"]


@pytest.mark.parametrize("name", ["mcps", "uct"])
@pytest.mark.parametrize(("threads", "size"), [(2, 3), (3, 11), (8, 4)])
def test_a_shared_tree_adds_up_and_keeps_no_virtual_loss(name, threads, size):
    env, options = start("hex", board_size=size), {"parallel": "tree", "virtual_loss": 3}
    for seed in range(3):
        planner = planned(name, env, 6_000, seed, threads=threads, **options)
        tree = planner.tree
        assert planner.playouts == planner.statistics().visits.sum() == 6_000
        assert not planner.find(virtual_loss.State)[0].waiting.any()
        reached = 1
        for node in range(tree.node_pool.count):
            visits, totals = (
                tree.by_action(t, node) for t in (tree.direct.visits, tree.direct.totals)
            )
            children = tree.by_action(tree.children, node)
            grown = children != NONE
            reached += np.count_nonzero(grown)
            assert np.array_equal(tree.nodes["visits"][children[grown]], visits[grown])
            # Several workers may stop at a leaf before the first has given it a node.
            stopped = tree.nodes["visits"][node] - visits.sum()
            assert stopped == 0 if node == ROOT else 1 <= stopped <= len(planner.workers)
            assert (abs(totals) <= visits).all() and not ((totals + visits) % 2).any()
        assert reached == tree.node_pool.count


@pytest.mark.kernels
@pytest.mark.parametrize("policy", [None, "mast"])
def test_a_shared_tree_finds_the_same_statistics_as_one_thread(policy):
    env = start("hex", board_size=7)
    for move in "d2", "a1", "c4", "a2", "b6", "a3":  # Black is far ahead
        env.step(env.text_to_action(move))
    options = {"playouts": 3_000, "seed": 0, "playout_policy": policy}
    one = MCPSAgent(**options).search(env)
    three = MCPSAgent(**options, threads=3, parallel="tree").search(env)
    assert three.amaf.count.sum() == pytest.approx(one.amaf.count.sum(), rel=0.1)
    assert np.nanmean(one.amaf.mean) > 0.6
    assert np.nanmean(three.amaf.mean) == pytest.approx(np.nanmean(one.amaf.mean), abs=0.2)


def true_calls(state, mask):
    mask[0] = mask[1] = state.moves != 1
    mask[state.coin] = 1


def toss_then_call(state, action, rng):
    if state.moves == 0:
        state.coin = below(rng, 2)
    elif state.moves == 1:
        state.is_right = action == state.coin
    state.moves += 1
    if state.moves == 200:
        state.rewards[0], state.player = state.is_right, GAME_OVER


class Call(GameEnv):
    """Name a coin that has been tossed in the open, and be paid long after."""

    name, rules = "call", Rules(legal_moves=true_calls, play=toss_then_call, chance=True)

    def __init__(self):
        first = new_state(1, moves=np.int64, coin=np.int64, is_right=np.int64)
        super().__init__(self.rules, first, 2, gymnasium.spaces.Box(0, 1, (1,), np.int64), {})


def test_a_playout_goes_on_from_the_outcome_that_its_path_met():
    (env := Call()).reset(seed=0)
    result = make_agent("uct:playouts=3000,threads=5,parallel=tree").search(env)
    assert result.direct.mean.tolist() == [1, 1]


@pytest.mark.parametrize("game", ["go", "wargame"])
def test_threads_share_the_tree_of_strong_with_or_without_chance(game):
    env = start(game, board_size=7, illegal_action="raise")
    agent = make_agent("strong:playouts=600,threads=2,parallel=tree")
    for _ in range(6):
        result = agent.search(env)
        assert result.visits.sum() == result.playouts + result.reused
        env.step(result.action)


def test_every_worker_of_a_shared_tree_halves_again_against_the_clock():
    agent = make_agent("gumbel:seconds=100,playouts=20000,threads=2,parallel=tree,seed=0")
    visits = agent.search(start("hex", board_size=5)).visits
    assert np.sort(visits)[-16] > 20


@numba.njit
def refuse_early_corner(state, mask, rng):
    if mask.sum() > 110 and not mask[0]:
        raise ValueError("The corner is taken.")
    return -1


def test_an_error_in_a_playout_leaves_nothing_in_any_worker():
    options = {"threads": 3, "parallel": "tree", "playout_policy": refuse_early_corner}
    agent, env = make_agent("strong:playouts=300,reuse=false", **options), start("hex")
    env.step(0)
    with pytest.raises(ValueError, match="The corner is taken"):
        agent.act(env)
    for action in range(1, 12):
        env.step(action)
    decision = agent.searcher.decide(env, None, agent.searcher.options.changed(playouts=1))
    assert decision.result().playouts == 1
    assert {state.depth for state in decision.planner.find(lazy.State)} == {lazy.NOT_YET}
    assert agent.search(env).visits.sum() == 300


def test_ctrl_c_stops_all_threads_of_a_shared_tree(press_ctrl_c):
    env, before = start("hex"), threading.active_count()
    agent = MCPSAgent(playouts=10**9, max_memory=10**7, threads=2, parallel="tree")
    agent.prepare(env)
    with pytest.raises(KeyboardInterrupt):
        timer = press_ctrl_c(0.1)
        agent.act(env)
    timer.join()
    assert threading.active_count() == before
    assert agent.search(env, playouts=500).visits.sum() == 500


@pytest.mark.parametrize("parallel", KINDS)
@pytest.mark.parametrize("playouts", [1, 2, 1001])
def test_threads_make_exactly_the_playouts_asked_for(parallel, playouts):
    env, before = start("hex", board_size=5), threading.active_count()
    result = MCPSAgent(playouts=playouts, threads=3, parallel=parallel).search(env)
    assert result.playouts == result.visits.sum() == playouts
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("agent", "trees"),
    [("strong", 1), ("strong:parallel=root", 2), ("strong:weights=false", 2), ("mcps", 2)],
)
def test_threads_share_a_tree_by_default_only_where_a_model_is_asked(agent, trees):
    assert len(planned(agent, start("hex", board_size=7), 100, 0, threads=2).trees) == trees


@pytest.mark.parametrize("parallel", [None, "root", "leaf"])
def test_threads_are_reproducible_unless_they_share_a_tree(parallel):
    env = start("hex", board_size=7)
    agents = [MCPSAgent(playouts=2000, threads=2, parallel=parallel, seed=s) for s in (0, 0, 1)]
    one, same, other = ([agent.search(env).visits.tolist() for _ in "12"] for agent in agents)
    assert one == same != other


@pytest.mark.parametrize("parallel", KINDS)
@pytest.mark.parametrize("budget", ["seconds=0.004", "playouts=501"])
@pytest.mark.parametrize("name", ["mcps", "strong"])
def test_threads_play_a_whole_game(name, budget, parallel):
    env = start("hex", board_size=5, illegal_action="raise")
    agent = make_agent(f"{name}:{budget},threads=2,parallel={parallel}")
    while not is_over(env):
        result = agent.search(env)
        assert result.visits.sum() == result.playouts + result.reused
        env.step(result.action)


@pytest.mark.parametrize("parallel", KINDS)
def test_an_error_in_one_thread_stops_all(parallel):
    agent = MCPSAgent(playouts=10**7, threads=3, parallel=parallel, solver=True, max_return=0.5)
    for _ in range(2):
        with pytest.raises(ValueError, match="max_return"):
            agent.act(start("hex"))


def test_a_python_env_is_searched_on_one_thread():
    with pytest.warns(UserWarning, match="threads has no effect without a compiled game"):
        one, many = (MCPSAgent(playouts=50, threads=n, seed=0).search(begun(Nim())) for n in (1, 4))
    assert np.array_equal(one.visits, many.visits)


@pytest.mark.kernels
def test_a_tree_that_gets_more_than_its_share_of_playouts_stops_at_its_last_row():
    planner = planned("mcps", start("hex"), 50)
    planner.grow(planner.budget._replace(playouts=5000))  # without the room that `search` makes
    assert planner.statistics().visits.sum() == 5050
    assert planner.tree.node_pool.count <= len(planner.tree.nodes) < 100


def test_threads_that_are_out_of_time_are_not_taken_for_a_proof():
    env, agent = start("hex"), MCPSAgent(seconds=0.002, threads=4, parallel="leaf", solver=True)
    assert not any(agent.search(env).proven for _ in range(150))


@entry
def mixed_answers(shared: cache.Cache, answer: np.ndarray, thread: int) -> int:
    """The answer to a key is that key, all through. Two threads keep replacing each other's."""
    mixed = 0
    for turn in range(200_000):
        key = 2 + (turn + thread) % 2
        if cache.recall(shared, key, answer):
            mixed += answer[0] != key or answer[len(answer) - 1] != key
        elif key == 2 + thread:
            answer[:] = key
            cache.remember(shared, key, answer)
    return mixed


def test_threads_never_recall_a_mix_of_two_answers():
    shared, mixed = cache.Cache(400), []
    shared.keys, answers = shared.keys[:1], np.zeros((2, 400), np.float32)
    mixed_answers(shared, answers[0], 0)
    run_in_threads(lambda n: mixed.append(mixed_answers(shared, answers[n], n)), 2, [])
    assert mixed == [0, 0]


def test_threads_with_a_tree_each_share_their_answers_and_stay_reproducible():
    env, text = start("hex", board_size=7), "strong:threads=2,parallel=root"
    planners = [planned(text, env, 400) for _ in range(3)]
    first, second = planners[0].find(lazy.State)
    assert first.evaluator.cache is second.evaluator.cache
    assert len({tuple(planner.statistics().visits) for planner in planners}) == 1


def test_no_thread_asks_about_a_node_that_another_is_asking_about():
    with begin("strong:threads=2", start("nogo", board_size=7), 200) as move:
        [planner], budget = move.planners, move.budget
        mine, other = planner.find(lazy.State)
        planner.reserve(200)
        other.asking[other.worker] = 1  # the first node below the root
        planner.workers[mine.worker].run(budget)
        assert planner.tree.nodes["visits"][1] > 1 and mine.known.rows[1] == NONE
        assert mine.known.pool.count > 50 and mine.asking[mine.worker] == NONE
