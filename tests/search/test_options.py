"""The simple baselines, first-play urgency, the expansion threshold and playout policies."""

import numba
import numpy as np
import pytest

from mcps_adapters import Simulator
from mcps_agents import FlatAgent, GreedyAgent, MCPSAgent, UCTAgent, make_agent
from tests.adapters.toys import Nim, TreeEnv, Turn, begun
from tests.envs.playing import legal, start
from tests.search.toys import Bandit


class Twos(Simulator):
    """Four moves, each of which earns a point for being 2."""

    num_players, num_actions = 1, 4

    def restart(self, rng):
        self.player, self.moves = 0, 0

    def legal_actions(self):
        return range(4)

    def step(self, action):
        self.moves += 1
        self.player = -(self.moves == 4)
        return [action == 2]


def test_flat_monte_carlo_shares_its_playouts_evenly_and_builds_no_tree():
    result = FlatAgent(playouts=900, seed=0).search(start("hex", board_size=3))
    assert result.visits.tolist() == [100] * 9 and result.mean_depth == 1
    assert result.action == result.direct.mean.argmax()


def test_only_a_tree_sees_the_refutation():
    trap = Turn("b", {0: ({"a": 1}, None), 1: ({"a": 1}, None), 2: ({"a": -1, "b": 1}, None)})
    env = begun(TreeEnv(Turn("a", {0: ({}, trap), 1: ({}, None)})))
    assert FlatAgent(playouts=300, seed=0).act(env) == 0
    assert GreedyAgent(playouts=300, seed=0).act(env) == 1


@pytest.mark.parametrize("epsilon", [0, 0.2, 1])
def test_greedy_selection_strays_as_often_as_epsilon_says(epsilon):
    visits = GreedyAgent(epsilon=epsilon, playouts=4000, seed=0).search(Bandit([0, 0, 1, 0])).visits
    assert visits[[0, 1, 3]] / 4000 == pytest.approx([epsilon / 4] * 3, abs=0.02)


@pytest.mark.parametrize(
    ("options", "tried"),
    [
        ({}, 20),
        ({"first_play_value": 0.6}, 20),
        ({"first_play_value": 0.4}, 1),
        ({"first_play_margin": -0.1}, 20),
        ({"first_play_margin": 0.1}, 1),
    ],
)
def test_first_play_urgency_decides_whether_new_moves_are_tried(options, tried):
    result = UCTAgent(playouts=30, exploration=0, seed=0, **options).search(Bandit([0.5] * 20))
    assert np.count_nonzero(result.visits) == tried


def test_a_leaf_gets_its_node_on_the_visit_that_expand_after_names():
    line = None
    for _ in range(9):
        line = Turn("a", {0: ({}, line)})
    for threshold, depths in (1, [1, 2, 3, 4, 5, 6]), (3, [1, 1, 1, 2, 2, 2]):
        result = UCTAgent(playouts=6, expand_after=threshold).search(begun(TreeEnv(line)))
        assert result.mean_depth == np.mean(depths)


@pytest.mark.parametrize(("policy", "draws"), [("random", 1), ("mast", 3)])
def test_mast_learns_to_play_the_best_of_three_drawn_moves(policy, draws):
    result = FlatAgent(playouts=4000, playout_policy=policy, seed=0).search(Twos())
    assert result.value == pytest.approx(1 + 3 * (1 - 0.75**draws), abs=0.1)


def test_a_python_policy_is_given_the_copy_and_its_legal_actions():
    def perfect(env, actions, rng):
        stones = env.unwrapped.stones
        assert actions == [1, 2, 3][:stones]
        return stones % 4 or 1

    result = FlatAgent(playouts=9, playout_policy=perfect).search(begun(Nim(30)))
    assert result.direct.mean.tolist() == [-1, 1, -1]
    with pytest.raises(ValueError, match="no legal action"):
        FlatAgent(playout_policy=lambda env, actions, rng: 0).act(begun(Nim()))


@numba.njit
def first_or_worse(state, mask, rng):
    return 0 if state.board_size == 4 else np.argmax(mask)


def test_a_compiled_policy_runs_compiled_and_is_checked():
    agent = FlatAgent(playouts=90, playout_policy=first_or_worse)
    result = agent.search(start("hex", board_size=3))
    assert result.compiled
    for action in range(9):
        env = start("hex", board_size=3)
        env.step(action)
        while legal(env):
            env.step(legal(env)[0])
        assert result.direct.mean[action] == env.rewards["player_0"]
    with pytest.raises(ValueError, match="no legal action"):
        agent.act(start("hex", "a1", board_size=4))


def test_options_at_their_defaults_leave_the_papers_search():
    env = start("hex", board_size=5)
    off = {"expand_after": 1, "reuse": False, "solver": False, "knowledge": False, "threads": 1}
    expected = MCPSAgent(seed=0).search(env).visits
    assert np.array_equal(MCPSAgent(seed=0, **off).search(env).visits, expected)
    # This one takes the steps with options, and so shows that they are the plain ones otherwise.
    urgent = MCPSAgent(seed=0, first_play_value=1e18).search(env)
    assert np.array_equal(urgent.visits, expected)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("mcps:first_play_value=1,first_play_margin=0", "not both"),
        ("mcps:expand_after=0", "expand_after"),
        ("mcps:threads=1000", "threads"),
        ("mcps:parallel=forest", "tree"),
        ("mcps:playout_policy=clever", "mast"),
        ("mcps:trust=blind", "auto"),
        ("puct:root_noise=0.2,threads=2", "threads=1"),
        ("puct:evaluator=net", "is no checkpoint"),
        ("puct:evaluator=3", "must be a function"),
        ("greedy:epsilon=2", "epsilon"),
        ("strong:solver=maybe", "solver"),
        ("alphabeta:playouts=5", "playouts"),
    ],
)
def test_a_bad_option_is_named(spec, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_agent(spec)
