"""The real envs of optional packages: secrets are refused, and the others are left untouched."""

import re
import subprocess
import sys
from importlib.util import find_spec

import gymnasium
import numpy as np
import pytest

from mcps_agents import make_agent

SECRETIVE = "adversary", "crypto", "push", "reference", "speaker_listener", "world_comm"


def mpe(name):
    env = pytest.importorskip(f"mpe2.simple_{name}.simple_{name}").env(max_cycles=3)
    env.reset(seed=0)
    return env


@pytest.mark.parametrize("name", SECRETIVE)
def test_an_mpe_game_with_a_secret_is_refused_unless_peeking_is_allowed(name):
    with pytest.raises(ValueError, match="only some agents can see"):
        make_agent("strong:playouts=3").act(mpe(name))
    assert make_agent("mcps:playouts=3,allow_peeking=true").search(mpe(name)).playouts == 3


def test_in_an_open_mpe_game_the_move_handed_in_changes_nothing():
    searches = set()
    for move in range(3):
        env = mpe("spread")
        env.step(move)
        searches.add(make_agent("mcps:playouts=12,seed=0").search(env).direct.mean.tobytes())
    assert len(searches) == 1


@pytest.mark.skipif(not find_spec("flax"), reason="needs JAX and Flax")
def test_the_face_down_card_of_blackjack_in_jax_is_refused():
    """In a process of its own, since a fork after JAX has started its threads can hang."""
    code = """
from gymnasium.envs.tabular.blackjack import BlackJackJaxEnv
from mcps_agents import make_agent
env = BlackJackJaxEnv()
env.reset(seed=0)
make_agent("strong:playouts=3").act(env)
"""
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert re.search("^ValueError: .*face-down card", errors, re.MULTILINE), errors


@pytest.mark.parametrize(
    ("package", "name"), [("ale_py", "ALE/Pong-v5"), ("highway_env", "highway-fast-v0")]
)
def test_a_search_does_not_change_how_the_episode_goes_on(package, name):
    pytest.importorskip(package)
    searched, untouched = gymnasium.make(name), gymnasium.make(name)
    for env in searched, untouched:
        env.reset(seed=0)
    # The highway has cars that are out of view, which an experiment may or may not come upon.
    agent = make_agent("mcps:playouts=3,horizon=2,seed=0", allow_peeking="highway" in name)
    for _ in range(3):
        action = agent.act(searched)
        np.testing.assert_equal(searched.step(action)[:4], untouched.step(action)[:4])
