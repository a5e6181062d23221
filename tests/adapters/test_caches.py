"""Envs whose methods have an `lru_cache`."""

import functools

from mcps_agents import make_agent
from tests.adapters.toys import Nim, begun


def plan(env):
    return make_agent("strong", playouts=200, seed=0).act(env)


def test_no_copy_stays_in_the_cache_of_a_method():
    class Cached(Nim):
        @functools.cache  # noqa: B019
        def action_space(self, agent):
            return super().action_space(agent)

        def take(self, count):
            super().take(count)
            assert self.action_space("a") is self.action_space("a")

    env = begun(Cached(6))
    space = env.action_space("a")
    assert plan(env) == 2 and env.action_space("a") is space
    assert Cached.action_space.cache_info().currsize == 2


def test_a_cache_that_the_class_clears_is_not_left_stale():
    class Clearing(Nim):
        @functools.cache  # noqa: B019
        def left(self):
            return self.stones

        def take(self, count):
            super().take(count)
            Clearing.left.cache_clear()
            assert self.left() == self.stones

    assert plan(begun(Clearing(6))) == 2
