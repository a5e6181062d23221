"""Planning in an env whose observation is its whole state."""

import time

import gymnasium
import numpy as np
import pytest

from mcps_agents import make_agent
from mcps_agents.search.budget import Budget
from mcps_agents.search.dynamic import induction
from tests.adapters.toys import begun, gym


def episode(agent, env, seed):
    env.reset(seed=seed)
    total, is_over = 0, False
    while not is_over:
        _, reward, ended, cut, _ = env.step(agent.act(env))
        total, is_over = total + reward, ended or cut
    return total


def test_strong_finds_the_shortest_way_along_the_cliff():
    env = gym("CliffWalking", max_episode_steps=100)
    assert episode(make_agent("strong:playouts=100,seed=0"), env, 0) == -13


def test_strong_delivers_the_passenger():
    assert episode(make_agent("strong:playouts=100,seed=0"), gym("Taxi"), 0) > 0


def exact_values(env, steps, discount=1.0):
    """Of each move from the start, by backward induction on the env's own table."""
    table = env.unwrapped.P
    values = np.zeros(len(table))
    for _ in range(steps):
        worth = [
            [sum(p * (r + discount * values[to] * (not end)) for p, to, r, end in m) for m in row]
            for row in (table[place].values() for place in table)
        ]
        values = np.max(worth, axis=1)
    return np.array(worth[env.unwrapped.s])


@pytest.mark.parametrize(("steps", "discount"), [(2, 1), (4, 1), (9, 1), (100, 1), (100, 0.8)])
def test_values_on_slippery_ice_are_exact_for_the_steps_that_are_left(steps, discount):
    env = gym("FrozenLake", desc=["SFF", "FHG"], max_episode_steps=steps)
    result = make_agent(f"strong:playouts=1500,discount={discount},seed=0").search(env)
    exact = exact_values(env, steps, discount)
    assert result.value == pytest.approx(exact.max(), abs=0.05)
    assert exact[result.action] > exact.max() - 0.05
    assert result.direct.mean == pytest.approx(exact, abs=0.07)
    assert result.planner == "dynamic programming" and not result.proven


def test_a_goal_that_is_known_but_out_of_reach_in_time_is_worth_nothing():
    env, agent = gym("FrozenLake", is_slippery=False), make_agent("strong:playouts=200,seed=0")
    values = []
    for _ in range(98):
        values.append(agent.search(env, playouts=10 if values else 200).value)
        env.step(0)  # into the wall, with the goal six steps away
    assert values == [1] * 95 + [0] * 3 and agent.search(env).value == 0


@pytest.mark.parametrize(("horizon", "value"), [(5, 0), (6, 1)])
def test_a_horizon_is_a_limit_too(horizon, value):
    agent = make_agent(f"strong:playouts=300,horizon={horizon},seed=0")
    result = agent.search(gym("FrozenLake", is_slippery=False))
    assert (result.value, result.planner) == (value, "dynamic programming")


@pytest.mark.parametrize(("steps", "value"), [(180, 1), (181, 0)])
def test_so_is_one_that_the_env_keeps_itself(steps, value):
    env, agent = Corridor(), make_agent("strong:playouts=60,transpositions=observation,seed=0")
    env.reset()
    agent.act(env)
    env.steps = steps
    assert agent.search(env).value == value


def test_a_playout_policy_needs_the_tree_and_the_result_says_so():
    result = make_agent("strong:playouts=5,playout_policy=mast").search(gym("FrozenLake"))
    assert result.planner == "tree search"


def test_a_temperature_draws_the_better_moves_more_often():
    env = gym("FrozenLake", desc=["SG", "HH"], is_slippery=False)  # 2 wins, and 1 drowns
    agent = make_agent("strong:playouts=8,temperature=1,discount=0.9,seed=0")
    counts = np.bincount([agent.act(env) for _ in range(150)])
    assert counts.argmax() == 2 and counts.argmin() == 1


def test_the_next_slip_changes_nothing():
    envs = gym("FrozenLake"), gym("FrozenLake")
    envs[1].reset(seed=5)
    found = [make_agent("strong:playouts=40,seed=0").search(env) for env in envs]
    assert np.array_equal(found[0].visits, found[1].visits) and found[0].value == found[1].value


def test_all_moves_are_explored_just_before_the_time_limit():
    env = gym("FrozenLake", max_episode_steps=1)
    env.unwrapped.s = 14
    assert make_agent("strong:playouts=2000,seed=0").search(env).visits.min() > 100


def test_a_new_layout_gets_a_new_model():
    env = gym("FrozenLake", desc=["SFG", "FFF", "HFF"], is_slippery=False)
    agent = make_agent("strong:playouts=100,seed=0")
    assert [episode(agent, env, seed) for seed in range(5)] == [1] * 5
    env.unwrapped.__init__(desc=["SHF", "FFF", "GFF"], is_slippery=False)
    assert episode(agent, env, 0) == 1


def test_playouts_end_where_no_observation_ever_comes_again():
    steps = []

    class Endless(Corridor):
        allow_side_effects = True  # so that its copies can count

        def step(self, action):
            type(self).count()
            self.place = 2 * self.place % 10**15 + 1 + int(action)
            return self.place, 0.0, False, False, {}

        @staticmethod
        def count():
            steps.append(1)

    env = Endless()
    env.reset()
    make_agent("strong:playouts=14,transpositions=observation,seed=0").act(env)
    assert 2_000 < len(steps) < 14 * 2_000


class Corridor(gymnasium.Env):
    """Twenty steps to the right reach the goal, and one to the left leads back to the start."""

    action_space, observation_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(21)

    def reset(self, *, seed=None, options=None):
        self.place, self.steps = 0, 0
        return 0, {}

    def step(self, action):
        self.place, self.steps = (self.place + 1) * int(action), self.steps + 1
        return self.place, float(self.place == 20), self.place == 20, self.steps == 200, {}


def test_an_observation_is_a_key_only_if_the_user_says_so():
    def total(option):
        return episode(make_agent(f"strong:playouts=30,seed=0,{option}"), Corridor(), 0)

    assert total("transpositions=observation") == 1
    env = Corridor()
    env.reset()
    assert make_agent("strong:playouts=30,transpositions=true,seed=0").search(env).value == 0


class Ledge(Corridor):
    """To the left of the start is a coin, and a third action goes out of bounds."""

    action_space, observation_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(999)

    def __init__(self, length):
        self.length = length

    def step(self, action):
        if action == 2:
            return 998, 0.0, False, True, {}
        self.place += 2 * int(action) - 1
        reward = {-1: 0.01, self.length: 1.0}.get(self.place, 0.0)
        return self.place + 1, reward, reward > 0, False, {}


def test_a_truncation_out_of_bounds_is_no_time_limit():
    env = begun(Ledge(6))
    result = make_agent("mcps:playouts=200,transpositions=observation,seed=0").search(env)
    assert (result.action, result.value) == (1, 1)


@pytest.mark.parametrize(("nodes", "deadline"), [(512, 0), (3, np.inf)])
def test_what_induction_has_no_time_or_room_for_keeps_its_value(monkeypatch, nodes, deadline):
    agent = make_agent("mcps:playouts=200,transpositions=observation,seed=0")
    planner = agent.searcher.decide(begun(Ledge(6))).planner
    monkeypatch.setattr(induction, "_LEAST_NODES", nodes)
    budget = Budget(1, time.perf_counter, deadline)
    values = induction.backward_induction(planner._node, 3, 50, (0.99, 1), 0, budget)
    assert values[0] == pytest.approx([0.01, 0.99**5, 0])
