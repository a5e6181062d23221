"""`Replayable`, on Box2D's lander and on toys."""

import gymnasium
import numpy as np
import pytest

from mcps_adapters import CopyError, Replayable
from mcps_agents import make_agent

pytestmark = pytest.mark.filterwarnings("ignore:builtin type .* has no __module__")


class Coin(gymnasium.Env):
    """Pays for calling a coin. It shows every coin so far."""

    action_space, observation_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2**40)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coins = 0
        return 0, {}

    def toss(self):
        return int(self.np_random.integers(2))

    def step(self, action):
        self.coins = 2 * self.coins + self.toss()
        return self.coins, float(action == self.coins % 2), False, False, {}


def test_the_past_is_replayed_and_the_future_is_not_foreseen():
    env = Replayable(Coin())
    env.reset()
    for _ in range(10):
        env.step(0)
    result = make_agent("flat", playouts=400, horizon=1, seed=0).search(env)
    assert result.route == "hooks" and np.all(abs(result.direct.mean - 0.5) < 0.15)


def test_chance_from_elsewhere_is_named():
    class Stray(Coin):
        def toss(self):
            return np.random.randint(2)

    env = Replayable(Stray())
    env.reset(seed=0)
    for _ in range(20):
        env.step(0)
    with pytest.raises(CopyError, match="all its chance from np_random"):
        make_agent("strong", playouts=10, horizon=2).act(env)


def test_the_lander_needs_it_and_is_not_disturbed():
    pytest.importorskip("Box2D")
    plain, env = gymnasium.make("LunarLander-v3"), Replayable(gymnasium.make("LunarLander-v3"))
    agent = make_agent("strong", playouts=6, horizon=3, seed=0, allow_peeking=True)
    assert np.array_equal(plain.reset(seed=3)[0], env.reset(seed=3)[0])
    with pytest.raises(CopyError, match="Replayable"):
        agent.act(plain)
    with pytest.raises(ValueError, match="the ground beside the pad"):
        make_agent("strong").act(env)
    for _ in range(6):
        action = agent.act(env)
        assert np.array_equal(plain.step(action)[0], env.step(action)[0])
