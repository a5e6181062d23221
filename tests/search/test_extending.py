"""The search's own interfaces: a new rule, a new extension, and searches that share a network."""

import contextlib
import dataclasses

import numpy as np
import pytest

import mcps_envs
from mcps_agents import MCPSAgent, make_agent
from mcps_agents.search.extensions.evaluator import Evaluator
from mcps_agents.search.extensions.evaluator.answers import ask
from mcps_envs import GameEnv, Knowledge
from mcps_envs.games import hex
from tests.envs.playing import start
from tests.search.planning import new_planner, planned, position_of, whole_budget
from tests.search.toys import Bandit


def test_searches_stop_at_their_leaves_and_share_each_call_of_a_network():
    def network(observations, masks):
        sizes.append(len(masks))
        return masks * np.arange(1, 26), np.sin(masks.argmin(axis=1))

    sizes, options = [], {"evaluator": network, "batch_size": 1}
    envs = [start("hex", move, board_size=5) for move in ("a1", "c3", "e2")]
    planners = [new_planner("puct", env, 20, **options) for env in envs]
    with contextlib.ExitStack() as stack:
        for planner, env in zip(planners, envs, strict=True):
            planner.load(env, position_of(env), True)
            planner.budget = whole_budget(planner)
            planner.tree.reserve(20)
            stack.enter_context(planner.game.searching())
            planner.start()
        for _ in range(20):
            leaves = [planner.extension(Evaluator).leaves(planner, 1)[0] for planner in planners]
            for planner, leaf, answer in zip(planners, leaves, ask(network, leaves), strict=True):
                planner.extension(Evaluator).back_up([leaf], [answer])
    assert sizes[3:] == [3] * 20
    for planner, env in zip(planners, envs, strict=True):
        assert np.array_equal(planner.visits, planned("puct", env, 20, **options).visits)


def tuned_hex(tuning):
    class Tuned(GameEnv):
        name = "tuned"

        def __init__(self):
            rules = dataclasses.replace(hex.RULES, knowledge=Knowledge(tuning=tuning))
            plane_space = mcps_envs.make("hex").observation_space("player_0")["observation"]
            super().__init__(rules, hex.new_game(3, False), 9, plane_space, {})

    env = Tuned()
    env.reset()
    return env


def test_strong_takes_a_games_tuning_unless_the_user_says_otherwise():
    env = tuned_hex({"solver": False})
    specs = "strong", "strong:solver=true", "strong:knowledge=false"
    results = [make_agent(spec, playouts=50_000, seed=0).search(env) for spec in specs]
    assert [result.proven for result in results] == [False, True, True]


def test_a_bad_tuning_is_named():
    with pytest.raises(TypeError, match="tuning must be a dict"):
        Knowledge(tuning="fast")
    with pytest.raises(ValueError, match=r"game's tuning 'trsut'. Did you mean 'trust'"):
        make_agent("strong").act(tuned_hex({"trsut": 3}))


@pytest.mark.parametrize("trust", [None, 0.5, 30, 1e9])
def test_trust_counts_as_visits_in_the_exploration_term(trust):
    """In a bandit all three estimates agree, so the term alone decides what else is tried."""
    payouts, visits, k = np.array([0, 0.55, 1]), np.ones(3), max(trust or 1, 1)
    for total in range(3, 300):
        visits[np.argmax(payouts + 2 * np.sqrt(np.log(total + 1) / (visits + k)))] += 1
    agent = MCPSAgent(playouts=300, exploration=2, trust=trust, seed=0)
    assert agent.search(Bandit(payouts.tolist())).visits.tolist() == visits.tolist()
    assert (visits[:2] == 1).all() == (trust == 1e9)
