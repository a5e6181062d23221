"""`policy` and `strong` as the vector env's opponents."""

import threading
import time

import numpy as np
import pytest

from mcps_adapters.routes import RouteOptions, Router
from mcps_adapters.settings import Settings
from mcps_agents import OpponentVectorEnv, make_agent
from mcps_agents.models import weights
from mcps_envs.games.tunings import HEX
from tests.adapters.toys import stock
from tests.envs.playing import start
from tests.rl.test_vector import assert_same, run

pytestmark = pytest.mark.filterwarnings("error:OpponentVectorEnv steps")
HEX_7 = "hex:board_size=7"


def replies(opponent, count, first=10):
    """The share of each of the opponent's answers to one opening."""
    envs = OpponentVectorEnv(HEX_7, count, opponent=opponent, seat="first")
    envs.reset(seed=0)
    taken = 1 - envs.step([first] * count)[-1]["action_mask"].mean(axis=0)
    return np.where(np.arange(49) == first, 0, taken)


def priors():
    """Of the model, as a search is given them."""
    root = Router(RouteOptions(observes=True)).open(start("hex", "d2", board_size=7))
    game = root.new_game(Settings(observes=True))
    evaluator = weights.load(HEX["weights"]).model.for_policy.evaluator(root, game, 1)
    game.restart()
    evaluator.show(game, 0)
    evaluator.masks[0, :49], evaluator.even_share = game.frame.legal[:49], 0.0
    evaluator.evaluate(1)
    return evaluator.priors[0, :49]


@pytest.mark.kernels
@pytest.mark.parametrize("temperature", [0.6, 2])
def test_the_policy_draws_from_its_models_priors(temperature):
    odds = priors() ** (1 / temperature)
    drawn = replies(f"policy:temperature={temperature}", 3_000)
    assert np.allclose(drawn, odds / odds.sum(), atol=0.03)


def test_a_lower_skill_plays_the_next_best_moves_and_none_from_the_worse_half():
    ranked, overlooks = np.argsort(-priors()), 0.9 * 0.5**1.5
    drawn = replies("policy:temperature=0,skill=0.5", 3_000)[ranked]
    assert np.allclose(drawn, (1 - overlooks) * overlooks ** np.arange(49), atol=0.03)
    drawn = replies("policy:temperature=0,skill=0", 3_000)[ranked]
    assert drawn[:24].all() and not drawn[24:].any()


@pytest.mark.parametrize("opponent", ["policy:temperature=0", "strong:playouts=300"])
def test_connect_four_is_played_as_in_its_own_env(opponent):
    envs = OpponentVectorEnv("connect_four_v3", 7, opponent=opponent, seat="first")
    envs.reset(seed=0)
    seen = envs.step(np.arange(7))[0]
    for column in 0, 1, 5, 6:
        (env := stock("connect_four")).step(column)
        env.step(make_agent(opponent, seed=0).act(env))
        assert np.array_equal(seen[column], env.observe("player_0")["observation"])


@pytest.mark.parametrize(
    ("game", "opponent"),
    [
        (HEX_7, "policy:skill=0.7"),
        ("connect_four_v3", "policy"),
        (HEX_7, "strong:playouts=30"),
        ("hex:board_size=5", "mcps:playouts=100,trust=auto"),
    ],
)
def test_the_episodes_are_the_same_on_any_threads_and_after_each_reset(game, opponent):
    one, three = (OpponentVectorEnv(game, 24, opponent=opponent, threads=n) for n in (1, 3))
    run(three, 3, seed=5)
    assert_same(run(one, 6), run(three, 6))


def test_strong_searches_on_all_threads_and_ctrl_c_ends_them(press_ctrl_c):
    slow = "strong:playouts=1000000000,max_memory=10000000"
    envs = OpponentVectorEnv("hex:board_size=11", 2, opponent=slow, seat="first", threads=2)
    envs.reset()
    running, began, own = threading.active_count(), time.process_time(), time.thread_time()
    with pytest.raises(KeyboardInterrupt):
        timer = press_ctrl_c(0.4)
        envs.step([0, 0])
    timer.join()
    spent = time.process_time() - began
    assert time.thread_time() - own < 0.8 * spent and spent < 5
    assert threading.active_count() == running
