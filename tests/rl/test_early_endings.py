"""A game that ends before the learner's first move counts, as it does in a match."""

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import test as conformance
from pettingzoo.classic.rlcard_envs import leduc_holdem
from pettingzoo.utils import TerminateIllegalWrapper

import mcps_envs
from mcps_agents import (
    AgentPolicy,
    OpponentEnv,
    OpponentVectorEnv,
    OpponentWrapper,
    PolicyAgent,
    play_match,
)
from tests.rl.toys import Gifts, episode, first_legal

FOLD, GAMES, THREE = 2, 400, spaces.Discrete(3)


def tiny_hex():
    return mcps_envs.make("hex", board_size=2)


def collected(env, seed):
    """What each learner of an AEC env collects in a game."""
    env.reset(seed=seed)
    assert not any(env.terminations.values())
    totals = dict.fromkeys(env.possible_agents, 0)
    for agent in env.agent_iter():
        seen, reward, terminated, *_ = env.last()
        totals[agent] += reward
        mask = seen["action_mask"] if isinstance(seen, dict) else np.ones(1)
        env.step(None if terminated else mask.argmax())
    return totals


def in_an_env(opening_moves):
    env = OpponentEnv(tiny_hex(), "random", seat="second", opening_moves=opening_moves)
    policy = AgentPolicy("random", env)
    return [sum(episode(env, seed, policy)[1]) for seed in range(GAMES)]


def in_a_wrapper(opening_moves):
    env = OpponentWrapper(tiny_hex(), "random", seats="first", opening_moves=opening_moves)
    return [collected(TerminateIllegalWrapper(env, -9), seed)["player_1"] for seed in range(GAMES)]


def in_a_vector(opening_moves, opponent="random"):
    options = {"opponent": opponent, "seat": "second", "opening_moves": opening_moves}
    envs = OpponentVectorEnv(tiny_hex, GAMES, **options)
    masks = envs.reset(seed=0)[1]["action_mask"]
    assert masks.any(axis=1).all()
    _, rewards, terminated, _, info = envs.step(masks.argmax(axis=1))
    assert terminated.all() and not info["action_mask"].any()
    return rewards


def in_a_looped_vector(opening_moves):
    with pytest.warns(UserWarning, match="one by one"):
        return in_a_vector(opening_moves, PolicyAgent(first_legal))


def in_a_match(opening_moves):
    match = play_match(tiny_hex, "random", "random", games=GAMES, openings=opening_moves, workers=0)
    first, second = match.by_seat["first"], match.by_seat["second"]  # the first player's results
    return [1] * (first["losses"] + second["wins"]) + [-1] * (first["wins"] + second["losses"])


@pytest.mark.parametrize(
    "returns", [in_a_match, in_an_env, in_a_wrapper, in_a_vector, in_a_looped_vector]
)
def test_the_mean_return_is_a_matchs(returns):
    """Of the 6 pairs of cells, 3 join Black's edges. With any other, White's last move wins."""
    assert abs(np.mean(returns(2))) < 3 / GAMES**0.5
    assert np.mean(returns(3)) == 1  # an opening that ends the game is drawn again


def test_a_hand_that_the_opponent_folds_at_once_pays_its_blind():
    env = OpponentEnv(leduc_holdem.env(), PolicyAgent(lambda *_: FOLD), seat="first")
    returns = [sum(episode(env, seed, lambda *_: FOLD)[1]) for seed in range(20)]
    assert set(returns) == {-0.5, 0.5}  # whoever is first to act folds the small blind


class Abrupt(Gifts):
    def action_space(self, agent):
        return THREE

    def reset(self, seed=None, options=None):
        super().reset()
        self.turns = ["a"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_learner_is_paid_and_the_env_stays_valid():
    env = OpponentWrapper(Abrupt(), PolicyAgent(lambda *_: 2), seats="a")
    assert collected(env, 0) == {"b": 2, "c": 2}
    conformance.api_test(env, num_cycles=5)
    env.reset()
    with pytest.raises(ValueError, match="from 0 to 2"):
        env.step(3)
