"""Real trainers on our envs. The name keeps this file out of the default test run.

pip install ".[trainers]" pytest
pytest tests/rl/trainers.py
"""

import functools
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import mcps_envs
from mcps_agents import BatchPolicy, OpponentEnv, OpponentVectorEnv, OpponentWrapper, PolicyAgent
from tests.adapters.test_boards import GAMES
from tests.rl.test_vector import ShiftedGifts, at_random, by_the_board

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(params=["hex", "go", "atari_go", "nogo", "wargame"])
def game(request):
    return mcps_envs.make(request.param, board_size=7, illegal_action="raise")


@pytest.fixture(params=["both seats", "against the planner"])
def env(request, game):
    return game if request.param == "both seats" else OpponentWrapper(game, "level1", seats=0)


def test_torchrl_steps_whole_games(env):
    from torchrl.envs import PettingZooWrapper

    rollout = PettingZooWrapper(env, use_mask=True, categorical_actions=True, seed=0).rollout(500)
    assert rollout["next", "done"][-1].all()
    assert len(env.unwrapped.moves) > 5
    assert rollout["next", "player_1", "reward"].sum().abs() == 1


def test_rllib_steps_whole_games(env):
    from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv

    wrapped, total = PettingZooEnv(env), 0
    seen, _ = wrapped.reset(seed=0)
    ended = {"__all__": False}
    while not ended["__all__"]:
        actions = {a: env.action_space(a).sample(o["action_mask"]) for a, o in seen.items()}
        seen, rewards, ended, _, _ = wrapped.step(actions)
        total += rewards.get("player_1", 0)
    assert abs(total) == 1


def test_maskable_ppo_learns_in_workers_and_becomes_an_opponent():
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.vec_env import SubprocVecEnv

    make = functools.partial(gymnasium.make, "mcps_agents:mcps/Hex-v0", board_size=4)
    envs = SubprocVecEnv([functools.partial(make, illegal_action="raise")] * 2)
    model = MaskablePPO("MlpPolicy", envs, n_steps=32, seed=0).learn(64)
    envs.close()
    agent = PolicyAgent(lambda seen, mask: model.predict(seen, action_masks=mask)[0])
    env = make(opponent=agent, seat="second")
    assert env.reset(seed=0)[1]["action_mask"].sum() == 15


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("name", ["hex", "tictactoe"])
def test_the_vector_env_is_to_sb3_as_its_own_vector_of_ordinary_envs(name, mode):
    from stable_baselines3.common.vec_env import DummyVecEnv

    options, rng = {"opponent": BatchPolicy(by_the_board), "seat": 1}, np.random.default_rng(0)
    ours = OpponentVectorEnv(GAMES[name], 4, autoreset_mode=mode, **options).as_sb3()
    theirs = DummyVecEnv([lambda: OpponentEnv(GAMES[name](), **options)] * 4)
    np.testing.assert_equal(ours.reset(), theirs.reset())
    for _ in range(60):
        masks = np.array(theirs.env_method("action_masks"))
        np.testing.assert_equal(ours.env_method("action_masks"), list(masks))
        actions = at_random(masks | (rng.random((4, 1)) < 0.1), rng)
        np.testing.assert_equal(ours.step(actions), theirs.step(actions))
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)


@pytest.mark.filterwarnings("ignore:OpponentVectorEnv steps")
def test_each_env_gets_its_own_options_from_sb3():
    envs = OpponentVectorEnv(ShiftedGifts, 3, opponent="random", seat="first").as_sb3()
    envs.set_options([{"shift": 4}, {}, {"shift": 5}])
    assert envs.reset().ravel().tolist() == [4, 0, 5]
    assert envs.reset().ravel().tolist() == [0, 0, 0]


@pytest.mark.parametrize("command", ["maskable_ppo.py --rounds 1", "tianshou_dqn.py --steps 5000"])
def test_an_example_improves_its_learner(command):
    script, *options = command.split()
    output = subprocess.check_output([sys.executable, EXAMPLES / script, *options], text=True)
    before, after = (float(word[:-1]) for word in output.split() if word.endswith("%"))
    assert after > before + 10
