import functools
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

from mcps_agents import MCPSAgent

AUTORESET_MODES = list(getattr(gymnasium.vector, "AutoresetMode", []))  # from Gymnasium 1.1


def makers():
    """Both envs are handed one agent, which has searched before."""
    make = functools.partial(gymnasium.make, "mcps_agents:mcps/Hex-v0", board_size=5)
    agent, game = MCPSAgent(playouts=30, seed=0), make().unwrapped.game
    game.reset()
    agent.act(game)
    return [functools.partial(make, opponent=agent, seat="second")] * 2


def play(envs, steps=30):
    observations, info = envs.reset(seed=5)
    seen = [observations]
    for step in range(steps):
        if step == steps // 2:
            envs.call("set_opponent", "level1")
        observations, *_, info = envs.step(info["action_mask"].argmax(axis=1))
        seen.append(observations)
    assert envs.get_attr("opponent") == ("level1",) * envs.num_envs
    envs.close()
    return np.array(seen)


@pytest.mark.parametrize("context", ["fork", "spawn", "forkserver"])
def test_workers_play_the_games_of_one_process(context):
    in_workers = play(gymnasium.vector.AsyncVectorEnv(makers(), context=context))
    assert np.array_equal(in_workers, play(gymnasium.vector.SyncVectorEnv(makers())))
    assert not np.array_equal(in_workers[:, 0], in_workers[:, 1])


def test_envs_given_one_agent_do_not_disturb_each_other():
    together, alone = (play(gymnasium.vector.SyncVectorEnv(makers()[:n])) for n in (2, 1))
    assert np.array_equal(together[:, :1], alone)


def test_each_env_can_have_its_own_opponent():
    envs = gymnasium.vector.SyncVectorEnv(makers())
    envs.set_attr("opponent", ["level1", "level4"])
    assert [env.unwrapped.opponent for env in envs.envs] == ["level1", "level4"]


@pytest.mark.parametrize("mode", AUTORESET_MODES)
def test_every_autoreset_mode_finishes_games(mode):
    envs = gymnasium.vector.SyncVectorEnv(makers(), autoreset_mode=mode)
    envs.reset(seed=0)
    finished = 0
    for _ in range(40):
        _, rewards, ended, _, _ = envs.step(np.argmax(envs.call("action_masks"), axis=1))
        assert np.array_equal(rewards != 0, ended)
        finished += ended.sum()
        if mode.name == "DISABLED" and ended.any():
            envs.reset(options={"reset_mask": ended})
    assert finished >= 4


def test_the_id_needs_no_import():
    code = "import gymnasium; gymnasium.make('mcps_agents:mcps/Hex-v0', board_size=5).reset()"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
