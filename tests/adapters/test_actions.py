"""Actions of several parts: MultiDiscrete, MultiBinary, Tuple, Dict, and a Box made discrete."""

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
    with pytest.raises(ValueError, match=r"has 11 entries.*makes 7.*12 combinations"):
        legal_actions(started(RememberMask(Lock(mask=np.ones(11)))))


@pytest.mark.parametrize("multidiscrete", [False, True])
def test_the_error_for_a_box_names_a_wrapper_that_works(multidiscrete):
    env, agent = started(gymnasium.make("Pendulum-v1")), make_agent("strong:horizon=3,playouts=200")
    with pytest.raises(TypeError, match=r"DiscretizeAction\(env, bins=3\)"):
        agent.act(env)
    env = started(gymnasium.wrappers.DiscretizeAction(env, bins=3, multidiscrete=multidiscrete))
    env.unwrapped.state = np.array([0.3, 1.0])  # falling away from the top
    assert np.ravel(agent.act(env)).tolist() == [0]


@pytest.mark.parametrize("key", ["action_mask", "valid_mask"])
@pytest.mark.parametrize(
    ("sizes", "shape"), [([2, 3, 2], (2, 3, 2)), ([2, 3, 2], (12,)), ([1, 2, 3], (1, 2, 3))]
)
def test_a_joint_mask_allows_single_combinations(sizes, shape, key):
    mask, expected = np.zeros(sizes, np.int8), [[0, 0, 1], [0, 1, 0]]
    mask[0, 0, 1] = mask[0, 1, 0] = 1  # which no mask of the parts could say
    env = Lock(spaces.MultiDiscrete(sizes), (0, 1, 0))
    env.info = {key: mask.reshape(shape)}
    env = started(RememberMask(env))
    assert legal_actions(env).tolist() == expected
    result = make_agent("uct:playouts=50,seed=0").search(env)
    assert result.action.tolist() == [0, 1, 0]
    assert np.array_equal(result.visits > 0, mask.ravel())


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (np.int8([[0, 1], [1, 0]]), [[0, 1], [1, 0]]),
        (np.int8([0, 1, 1, 0]), [[1, 0]]),
        ((np.int8([0, 1]), np.int8([1, 0])), [[1, 0]]),
    ],
)
def test_a_square_mask_of_two_by_two_is_joint_and_a_flat_one_goes_by_parts(mask, expected):
    env = started(RememberMask(Lock(spaces.MultiDiscrete([2, 2]), (1, 0), mask)))
    assert legal_actions(env).tolist() == expected


PAIR = spaces.Tuple([spaces.Discrete(2, start=1), spaces.Discrete(3)])
NESTED = spaces.Dict(go=PAIR, keys=spaces.MultiBinary(2))


class PartsLock(Lock):
    def step(self, action):
        assert action in self.action_space and type(action) is type(self.combination)
        self.tries += 1
        reward = float(repr(action) == repr(self.combination))
        return self.tries, reward, self.tries == 2, False, self.info


def test_nested_parts_are_numbered_as_their_product():
    actions = numbering(NESTED)
    values = list(itertools.product([1, 2], range(3), range(2), range(2)))
    assert actions.size == len(values)
    for index, (a, b, *keys) in enumerate(values):
        action = actions.action(index)
        assert action["go"] == (a, b) and action["keys"].tolist() == keys and action in NESTED
        assert actions.index({"keys": keys, "go": [a, b]}) == index


@pytest.mark.parametrize("action", [(0, 0), (1, 3), (1,), (1, 0.0), (1, [0]), {"go": 1}, None])
def test_what_is_not_in_a_tuple_has_no_index(action):
    with pytest.raises(ValueError, match="The action"):
        numbering(PAIR).index(action)


@pytest.mark.parametrize("spec", ["strong:playouts=600,seed=0", "alphabeta:depth=2"])
@pytest.mark.parametrize(
    ("space", "combination"), [(PAIR, (2, 1)), (NESTED, {"go": (2, 0), "keys": np.int8([0, 1])})]
)
def test_a_planner_finds_a_tuple_or_a_dict(space, combination, spec):
    env = started(PartsLock(space, combination))
    assert env.step(make_agent(spec).act(env))[1] == 1
    assert make_agent("random").act(env) in space
    assert all(action in space for action in legal_actions(env))


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        ((np.int8([0, 1]), np.int8([1, 0, 1])), [(2, 0), (2, 2)]),
        ((None, [0, 1, 0]), [(1, 1), (2, 1)]),
        ([0, 1, 1, 0, 1], [(2, 0), (2, 2)]),
        (np.int8([[1, 0, 0], [0, 0, 1]]), [(1, 0), (2, 2)]),
    ],
)
def test_the_masks_of_a_tuple(mask, expected):
    assert legal_actions(started(RememberMask(PartsLock(PAIR, mask=mask)))).tolist() == expected


def test_the_mask_of_a_dict_is_what_its_sample_takes():
    mask = {"keys": np.int8([1, 2]), "go": (np.int8([1, 0]), np.int8([0, 1, 1]))}
    NESTED.seed(0)
    drawn = {numbering(NESTED).index(NESTED.sample(mask)) for _ in range(100)}
    assert set(numbering(NESTED).allowed(mask)) == drawn


def test_a_playout_policy_is_offered_dicts():
    best = {"go": (2, 0), "keys": np.int8([0, 1])}
    agent = make_agent("uct", playouts=24, playout_policy=lambda env, legal, rng: best)
    assert sorted(agent.search(started(PartsLock(NESTED, best))).direct.mean) == [1] * 23 + [2]


def test_a_match_sums_the_rewards_of_a_team(tmp_path):
    class Team(Lock):
        def step(self, action):
            return 0, [action[0], -action[1]], True, False, {}

    log, players = tmp_path / "log.jsonl", ("strong:playouts=99", lambda observation, mask: (1, 2))
    play_match(lambda: Team(PAIR), *players, games=2, workers=0, out=log)
    game = json.loads(log.read_text().splitlines()[-1])
    assert (game["actions"], game["returns"]) == ([2, 3], [2, -1])


def test_a_continuous_part_is_named():
    with pytest.raises(TypeError, match=r"Box.* is continuous"):
        legal_actions(started(Lock(spaces.Tuple([PAIR, spaces.Box(0, 1)]))))
