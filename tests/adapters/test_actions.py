"""Actions that are arrays: MultiDiscrete, MultiBinary, and a Box made discrete."""

import itertools
import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv

from mcps_adapters import RememberMask, legal_actions
from mcps_adapters.reading.actions import numbering
from mcps_agents import make_agent, play_match

SPACES = [
    spaces.MultiDiscrete([2, 3, 2], start=[0, -1, 5]),
    spaces.MultiDiscrete([[2, 1], [3, 2]], np.uint8),
    spaces.MultiBinary(3),
    spaces.MultiBinary([2, 2]),
]


class Lock(gymnasium.Env):
    """Pays 1 for each of two tries that is the combination."""

    observation_space = spaces.Discrete(3)

    def __init__(self, space=SPACES[0], combination=(1, 0, 5), mask=None):
        self.action_space, self.combination = space, combination
        self.info = {} if mask is None else {"action_mask": mask}

    def reset(self, *, seed=None, options=None):
        self.tries = 0
        return 0, self.info

    def step(self, action):
        assert action in self.action_space and action.dtype == self.action_space.dtype
        self.tries += 1
        reward = float(np.array_equal(action, self.combination))
        return self.tries, reward, self.tries == 2, False, self.info


def started(env):
    env.reset(seed=0)
    return env


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_combinations_are_numbered_as_numpy_unravels_them(space):
    sizes = np.broadcast_to(getattr(space, "nvec", 2), space.shape).ravel()
    actions = numbering(space)
    assert actions.size == np.prod(sizes)
    for index in range(actions.size):
        parts = np.reshape(np.unravel_index(index, sizes), space.shape) + getattr(space, "start", 0)
        assert np.array_equal(actions.action(index), parts) and actions.index(parts) == index


@pytest.mark.parametrize("space", SPACES, ids=str)
@pytest.mark.parametrize("spec", ["strong:playouts=400,seed=0", "alphabeta:depth=2"])
def test_a_planner_finds_the_combination(space, spec):
    space.seed(1)
    env = started(Lock(space, space.sample()))
    assert env.step(make_agent(spec).act(env))[1] == 1
    assert make_agent("random").act(env) in space


@pytest.mark.parametrize(
    ("space", "mask", "values"),
    [
        (SPACES[0], [0, 1, 1, 0, 1, 1, 1], [[1], [-1, 1], [5, 6]]),
        (SPACES[0], (np.int8([0, 1]), np.int8([1, 0, 1]), np.int8([1, 0])), [[1], [-1, 1], [5]]),
        (SPACES[2], [1, 0, 0, 1, 1, 1], [[0], [1], [0, 1]]),
        (SPACES[2], np.int8([0, 1, 2]), [[0], [1], [0, 1]]),
    ],
)
def test_masks_forbid_values_of_parts(space, mask, values):
    env = started(RememberMask(Lock(space, mask=mask)))
    expected = list(map(list, itertools.product(*values)))
    assert legal_actions(env).tolist() == expected
    visits = make_agent("uct:playouts=50").search(env).visits
    assert [numbering(space).action(i).tolist() for i in np.flatnonzero(visits)] == expected


def test_a_playout_policy_is_offered_arrays():
    def open_it(env, legal, rng):
        return next(action for action in legal if action.tolist() == [1, 0, 5])

    result = make_agent("uct", playouts=12, playout_policy=open_it).search(started(Lock()))
    assert sorted(result.direct.mean) == [1] * 11 + [2]


def test_agents_that_move_at_once_hand_in_arrays():
    class Pair(ParallelEnv):
        possible_agents = ("a", "b")

        def action_space(self, agent):
            return spaces.MultiBinary(2)

        def observation_space(self, agent):
            return spaces.Discrete(1)

        def reset(self, seed=None, options=None):
            self.agents = list(self.possible_agents)

        def step(self, actions):
            self.agents, rewards = [], {a: float(x[0]) - x[1] for a, x in actions.items()}
            return {}, rewards, {}, {}, {}

    agent = make_agent("strong:playouts=400,seed=0")
    assert agent.act(started(Pair()), player="b").tolist() == [1, 0]


def test_a_match_logs_the_indices(tmp_path):
    def policy(observation, mask):
        return np.array([0, -1, 6])

    log = tmp_path / "log.jsonl"
    result = play_match(Lock, "strong:playouts=400", policy, games=2, workers=0, out=log)
    assert result.score == 1 and not any(player.forfeits for player in result.players)
    assert json.loads(log.read_text().splitlines()[-1])["actions"] == [1, 1, 8, 8]


@pytest.mark.parametrize("space", [spaces.MultiBinary(21), spaces.MultiDiscrete([9] * 10**5)])
def test_too_many_combinations_are_refused(space):
    with pytest.raises(ValueError, match="over 1,048,576 combinations"):
        make_agent("strong").act(started(Lock(space)))


def test_a_mask_of_the_wrong_length_is_named():
    with pytest.raises(ValueError, match=r"has 12 entries.*makes 7"):
        legal_actions(started(RememberMask(Lock(mask=np.ones(12)))))


@pytest.mark.parametrize("multidiscrete", [False, True])
def test_the_error_for_a_box_names_a_wrapper_that_works(multidiscrete):
    env, agent = started(gymnasium.make("Pendulum-v1")), make_agent("strong:horizon=3,playouts=200")
    with pytest.raises(TypeError, match=r"DiscretizeAction\(env, bins=3\)"):
        agent.act(env)
    env = started(gymnasium.wrappers.DiscretizeAction(env, bins=3, multidiscrete=multidiscrete))
    env.unwrapped.state = np.array([0.3, 1.0])  # falling away from the top
    assert np.ravel(agent.act(env)).tolist() == [0]
