"""The search's own interfaces: a game's tuning, and terms that act on one another."""

import dataclasses

import numpy as np
import pytest

import mcps_envs
from mcps_agents import MCPSAgent, make_agent
from mcps_envs import GameEnv, Knowledge
from mcps_envs.games import hex
from tests.search.toys import Bandit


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
