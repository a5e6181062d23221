import pytest
from pettingzoo import test as conformance
from pettingzoo.classic.tictactoe import tictactoe
from pettingzoo.utils import BaseWrapper, TerminateIllegalWrapper

import mcps_envs
from mcps_agents import AgentPolicy, OpponentWrapper, PolicyAgent
from tests.rl.toys import Gifts


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seat", ["first", "second"])
@pytest.mark.parametrize("name", ["hex", "go", "wargame"])
def test_the_rest_is_a_valid_env(name, seat):
    def make():
        return OpponentWrapper(mcps_envs.make(name, board_size=7), "level2", seats=seat)

    conformance.api_test(make(), num_cycles=100)
    conformance.seed_test(make, num_cycles=20)
    assert make().possible_agents == ["player_1" if seat == "first" else "player_0"]


@pytest.mark.parametrize(
    ("taken", "totals"),
    [("a", {"b": 9, "c": 14}), ("b", {"a": 11, "c": 12}), (["a", "c"], {"b": 11})],
)
def test_learners_collect_all_that_was_paid_them(taken, totals):
    env = OpponentWrapper(Gifts(), PolicyAgent(lambda *_: 3), seats=taken)
    env.reset(seed=0)
    collected = dict.fromkeys(env.possible_agents, 0)
    for agent in env.agent_iter():
        _, reward, terminated, _, _ = env.last()
        collected[agent] += reward
        env.step(None if terminated else 1)
    assert collected == totals
    with pytest.raises(ValueError, match="reset"):
        env.step(1)


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("make", [lambda: mcps_envs.make("hex", board_size=3), tictactoe.env])
def test_terminate_illegal_ends_the_learners_game(make, seat):
    env = TerminateIllegalWrapper(BaseWrapper(OpponentWrapper(make(), "random", seats=seat)), -5)
    for seed in range(2):
        env.reset(seed=seed)
        action = env.last()[0]["action_mask"].argmax()
        env.step(action)
        env.step(action)
        assert env.last()[1:4] == (-5, True, True)
        env.step(None)
        assert env.agents == []


def test_the_wrapper_is_its_own_unwrapped_env_and_holds_the_game():
    game = mcps_envs.make("hex", board_size=3)
    env = OpponentWrapper(game, "script:b2", seats="first")
    env.reset(seed=0)
    assert env.unwrapped is TerminateIllegalWrapper(env, -1).unwrapped is env
    assert env.game is game
    seen = env.last()[0]
    assert seen["action_mask"][AgentPolicy("random", env)(*seen.values())]


def test_a_seat_must_be_left():
    with pytest.raises(ValueError, match="every seat"):
        OpponentWrapper(mcps_envs.make("hex"), "random", seats=[0, 1])
