"""Turn order, rewards and masks, on both Python routes."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from mcps_adapters import RememberMask, legal_actions
from mcps_agents import MCPSAgent, RandomAgent, StrongAgent, UCTAgent
from tests.adapters.toys import HookedTreeEnv, Nim, TreeEnv, Turn, begun, gym, stock

DRAW = ({}, None)


def wins(winner, loser, stake=1):
    return {winner: stake, loser: -stake}, None


@pytest.fixture(params=[("snapshot", TreeEnv), ("hooks", HookedTreeEnv)], ids=lambda p: p[0])
def solve(request):
    route, kind = request.param

    def solve(root, **options):
        result = StrongAgent(playouts=300, exploration=1, rho=2, seed=0).search(
            begun(kind(root, **options))
        )
        assert (result.route, result.compiled) == (route, False)
        return result

    return solve


def test_a_win_that_takes_two_moves_in_a_row(solve):
    again = Turn("a", {0: wins("b", "a"), 1: wins("a", "b"), 2: wins("b", "a")})
    reply = Turn("b", {0: wins("b", "a"), 1: wins("a", "b"), 2: wins("a", "b")})
    result = solve(Turn("a", {0: DRAW, 1: ({}, reply), 2: ({}, again)}))
    assert result.principal_variation == (2, 1)


@pytest.mark.parametrize(("mover", "other"), ["ab", "ba"])
def test_a_win_in_one_from_either_seat(solve, mover, other):
    result = solve(Turn(mover, {0: DRAW, 1: wins(mover, other), 2: wins(other, mover)}))
    assert (result.action, result.value) == (1, 1)


def test_each_of_three_players_seeks_their_own_reward(solve):
    # If b and c were out to hurt a, action 0 would be the worst; it is best as they are not.
    last = Turn("c", {0: ({"a": 5, "b": 2, "c": 3}, None), 1: ({"b": 3}, None)})
    middle = Turn("b", {0: ({"b": 1}, None), 2: ({}, last)})
    root = Turn("a", {0: ({}, middle), 1: ({"a": 2}, None)})
    assert solve(root, agents="abc").principal_variation == (0, 2, 0)


@pytest.mark.parametrize("truncate", [False, True])
def test_a_player_who_leaves_early_keeps_their_reward(solve, truncate):
    last = Turn("c", {0: ({"c": 1}, None), 1: ({"b": 1}, None)})
    without_a = Turn("b", {0: ({"b": 0.5}, last), 1: DRAW}, leaving="a")
    root = Turn("a", {0: ({"a": 1}, None), 2: ({"a": 3}, without_a)})
    result = solve(root, agents="abc", truncate=truncate)
    assert (result.principal_variation, result.value) == ((2, 0, 0), 3)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_rewards_along_the_way_add_up_on_any_scale(solve, scale):
    paid_by_b = Turn("b", {1: ({"a": 3 * scale}, None)})
    slow = Turn("a", {0: ({"a": 2 * scale}, paid_by_b)})
    result = solve(Turn("a", {0: ({"a": 3 * scale}, None), 1: ({"a": -scale}, slow)}))
    assert result.action == 1
    assert result.value == pytest.approx(4 * scale)


@pytest.mark.parametrize("mask", ["observation", "info"])
def test_masks_hold_below_the_root(solve, mask):
    deep = Turn("a", {0: wins("a", "b")})
    root = Turn("a", {1: DRAW, 2: ({}, Turn("b", {1: ({}, deep)}))})
    result = solve(root, mask=mask)
    assert (result.action, result.visits[0]) == (2, 0)


def test_spaces_that_differ_by_agent_with_no_mask(solve):
    sizes = {"a": spaces.Discrete(2, start=-1), "b": spaces.Discrete(5, start=10)}
    trap = Turn("b", {n: wins("b", "a") if n == 14 else wins("a", "b") for n in range(10, 15)})
    root = Turn("a", {-1: DRAW, 0: ({}, trap)})
    assert solve(root, action_spaces=sizes, mask=None).action == -1
    assert solve(trap, action_spaces=sizes, mask=None).action == 14
    forced = Turn("a", {-1: ({}, trap), 0: ({}, trap)})
    assert solve(forced, action_spaces=sizes, mask=None).principal_variation[1] == 14
    forced = Turn("a", {-1: wins("b", "a"), 0: ({}, Turn("b", dict.fromkeys(range(10, 15), DRAW)))})
    first, reply = solve(forced, action_spaces=sizes, mask=None).principal_variation
    assert first == 0 and reply in range(10, 15)


@pytest.mark.parametrize(
    ("options", "action"), [({}, 1), ({"discount": 0.5}, 0), ({"horizon": 2}, 0)]
)
def test_horizon_and_discount(options, action):
    later = Turn("a", {0: ({}, Turn("a", {0: ({"a": 3}, None)}))})
    env = begun(TreeEnv(Turn("a", {0: ({"a": 1}, None), 1: ({}, later)}), agents="a"))
    assert StrongAgent(playouts=50, seed=0, **options).act(env) == action


def test_an_endless_game_stops_at_the_horizon():
    env = gym("CliffWalking")
    assert StrongAgent(playouts=60, horizon=3, seed=0).act(env) != 1  # off the cliff
    assert UCTAgent(playouts=60, horizon=3, seed=0).search(env).direct.mean[1] <= -102


def test_a_time_limit_truncates_the_playouts():
    result = MCPSAgent(playouts=10, seed=0).search(gym("MountainCar", max_episode_steps=7))
    assert result.value == -7


def test_nim_is_won():
    for stones in 5, 6, 7:
        assert StrongAgent(playouts=400, seed=0).act(begun(Nim(stones))) == stones % 4


def test_a_finished_or_unstarted_game_is_refused():
    won = stock("tictactoe", [0, 3, 1, 4, 2])
    for agent in MCPSAgent(), RandomAgent():
        for env in won, begun(Nim(1), [1]):
            with pytest.raises(ValueError, match="game is over"):
                agent.act(env)
        with pytest.raises(ValueError, match="reset"):
            agent.act(Nim())


class Corridor(gymnasium.Env):
    """Of the actions 5, 6 and 7, a different one is illegal at each step. Higher pays more."""

    action_space = spaces.Discrete(3, start=5)

    def __init__(self, where):
        self.where, mask = where, spaces.MultiBinary(3)
        self.observation_space = spaces.Dict(
            {"action_mask" if where == "observation" else "x": mask}
        )

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self._show()

    def step(self, action):
        assert self._mask()[action - 5]
        self.steps += 1
        observation, info = self._show()
        return observation, action, self.steps == 4, False, info

    def _mask(self):
        return np.int8(np.arange(3) != (2 + self.steps) % 3)

    def _show(self):
        mask = {"action_mask": self._mask()}
        if self.where == "observation":
            return mask, {}
        return {"x": np.int8([0, 0, 0])}, mask if self.where == "info" else {}


class MaskableCorridor(Corridor):
    def action_masks(self):
        return self._mask()


@pytest.mark.parametrize("where", ["observation", "info", "method"])
def test_gymnasium_masks(where):
    env = begun(MaskableCorridor(where) if where == "method" else RememberMask(Corridor(where)))
    assert legal_actions(env).tolist() == [5, 6]
    agent, played = StrongAgent(playouts=100, seed=0), []
    for _ in range(4):
        played.append(agent.act(env))
        env.step(played[-1])
    assert played == [6, 7, 7, 6]


@pytest.mark.parametrize("where", ["observation", "info"])
def test_a_gymnasium_env_that_forgets_its_mask_names_the_cure(where):
    with pytest.raises((ValueError, AssertionError), match="RememberMask"):
        MCPSAgent().act(begun(Corridor(where)))


def test_taxi_needs_no_wrapper():
    env = gym("Taxi")
    mask = env.reset(seed=3)[1]["action_mask"]
    assert legal_actions(env).tolist() == np.flatnonzero(mask).tolist()
    visits = StrongAgent(playouts=40, horizon=5, seed=0).search(env).visits
    assert np.array_equal(visits > 0, mask)


def test_continuous_actions_and_other_things_are_refused():
    for agent in MCPSAgent(), RandomAgent():
        with pytest.raises(TypeError, match="is continuous"):
            agent.act(gym("Pendulum"))
        with pytest.raises(TypeError, match="one Gymnasium env"):
            agent.act(gymnasium.make_vec("CartPole-v1", 2))
        with pytest.raises(TypeError, match="AEC env"):
            agent.act({"observation": 0})


@pytest.mark.parametrize(
    ("mask", "message"), [([1, 1], "shape"), ([[1, 1, 1]], "shape"), ([0, 0, 0], "no legal move")]
)
def test_a_bad_mask_below_the_root_is_named(mask, message):
    class Faulty(Nim):
        def observe(self, agent):
            return {"action_mask": mask} if self.stones < 8 else super().observe(agent)

    with pytest.raises(ValueError, match=message):
        MCPSAgent().act(begun(Faulty()))


def test_rewards_must_be_finite():
    with pytest.raises(ValueError, match="finite"):
        MCPSAgent().act(begun(TreeEnv(Turn("a", {0: ({"b": float("nan")}, None)}))))
