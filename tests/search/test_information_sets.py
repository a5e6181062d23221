"""Availability counts, and simultaneous moves."""

import math

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.classic.rps import rps
from pettingzoo.test import parallel_api_test
from pettingzoo.utils.conversions import parallel_to_aec
from pettingzoo.utils.wrappers import BaseParallelWrapper
from scipy.optimize import linprog

from mcps_adapters import Simulator
from mcps_agents import OpponentEnv, ParallelOpponentWrapper, make_agent, play_match, self_play
from tests.adapters.toys import begun, stock

PAYOUTS = np.array([0.0, 1.0, 0.6])


class Rare(Simulator):
    """One move, and then a bandit whose last arm is there in every tenth deal."""

    num_players, num_actions, hides_information = 1, 3, True

    def __init__(self):
        self.pulls = []

    def restart(self, rng):
        self.player, self.legal = 0, [0]

    def legal_actions(self):
        return self.legal

    def step(self, action):
        if self.legal == [0]:
            self.legal = [0, 1, 2] if len(self.pulls) % 10 == 0 else [0, 1]
            return None
        self.pulls.append((self.legal, action))
        self.player = -1
        return [PAYOUTS[action]]


def test_a_move_is_explored_by_how_often_it_was_available():
    game = Rare()
    make_agent("uct", playouts=400, exploration=2, information_sets=True, seed=0).act(game)
    visits, available = np.zeros((2, 3))
    for legal, action in game.pulls[1:]:  # the first was a playout, which made the node
        available[legal] += 1
        if visits.all():
            bounds = [PAYOUTS[a] + 2 * math.sqrt(math.log(available[a]) / visits[a]) for a in legal]
            assert bounds[action] == pytest.approx(max(bounds))
        visits[action] += 1
    assert 3 < visits[2] < available[2]


class Matrix(ParallelEnv):
    metadata = {"name": "matrix"}  # noqa: RUF012
    render_mode = None

    def __init__(self, payoffs, rounds=1, info=None):
        self.payoffs, self.rounds, self.info = np.array(payoffs), rounds, info or {}
        self.possible_agents, self.seen = ["row", "column"], spaces.Discrete(1)
        self.actions = dict(
            zip(self.possible_agents, map(spaces.Discrete, self.payoffs.shape), strict=True)
        )

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.actions[agent]

    def reset(self, seed=None, options=None):
        self.agents, self.left = self.possible_agents[:], self.rounds
        return dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, self.info)

    def step(self, actions):
        won, self.left = self.payoffs[actions["row"], actions["column"]], self.left - 1
        seen, ends, cut, infos = (
            dict.fromkeys(self.agents, value) for value in (0, not self.left, False, self.info)
        )
        self.agents = self.agents if self.left else []
        return seen, {"row": won, "column": -won}, ends, cut, infos


def value_of(payoffs):
    rows, columns = payoffs.shape
    limits, bounds = np.c_[-payoffs.T, np.ones(columns)], [(0, 1)] * rows + [(None, None)]
    return -linprog([0] * rows + [-1], limits, [0] * columns, [[1] * rows + [0]], [1], bounds).fun


@pytest.mark.parametrize(("seed", "player"), [(0, "row"), (1, "column"), (2, "row")])
def test_the_mixture_is_near_the_linear_programs(seed, player):
    payoffs = np.random.default_rng(seed).uniform(-1, 1, (3 + seed, 4))
    found = make_agent("strong:playouts=6000,seed=0").search(begun(Matrix(payoffs)), player=player)
    own = payoffs if player == "row" else -payoffs.T
    assert (found.policy[: len(own)] @ own).min() > value_of(own) - 0.05
    assert found.value == pytest.approx(value_of(own), abs=0.08) and not found.proven


@pytest.mark.kernels
def test_the_move_is_drawn_from_the_mixture():
    agent, env = make_agent("mcps:playouts=100,seed=0"), begun(Matrix([[1, -1], [-1, 1], [-3, -3]]))
    counts = np.bincount([agent.act(env, player="row") for _ in range(40)], minlength=3)
    assert counts[:2].min() > 10 and counts[2] < 3


@pytest.mark.parametrize(
    "make",
    [
        lambda move: stock("rps", [1, 2, move], max_cycles=3),
        lambda move: begun(parallel_to_aec(Matrix(np.eye(3), rounds=2)), [move]),
    ],
)
def test_a_move_that_was_handed_in_changes_nothing_and_stays(make):
    searches = set()
    for move in range(3):
        env, untouched = make(move), make(move)
        found = make_agent("strong:playouts=60,seed=0").search(env)
        searches.add((found.visits.tobytes(), found.policy.tobytes()))
        for each in env, untouched:
            each.step(1)
        assert env.rewards == untouched.rewards
    assert len(searches) == 1


def test_a_parallel_env_needs_a_live_player_and_no_masks():
    agent, env = make_agent("strong:playouts=5"), begun(rps.parallel_env())
    assert {each.act(env, player="player_1") for each in (agent, make_agent("random"))} <= {0, 1, 2}
    with pytest.raises(TypeError, match="give player="):
        agent.act(env)
    with pytest.raises(ValueError, match="player_0"):
        agent.act(env, player="player0")
    with pytest.raises(ValueError, match="not to move"):
        agent.act(stock("rps"), player="player_1")
    masked = Matrix([[9, 9], [0, 0], [1, 1]], rounds=2, info={"action_mask": np.int8([0, 1, 1])})
    masked.payoffs, masked.actions["column"] = masked.payoffs[:, [0, 1, 1]], spaces.Discrete(3)
    with pytest.raises(ValueError, match="parallel_to_aec"):
        agent.act(begun(masked), player="row")
    found = agent.search(begun(parallel_to_aec(masked)), playouts=300)
    assert found.policy[0] == 0 and found.policy[2] > 0.9


DOMINATED = [[1, 2], [-1, -2]]  # the row's first move is best, and then the column's first


@pytest.mark.parametrize(("seat", "action", "paid"), [("row", 0, 1), ("column", 1, -2)])
def test_the_envs_with_an_opponent_take_a_parallel_env(seat, action, paid):
    env = OpponentEnv(Matrix(DOMINATED, 2), "strong:playouts=200", seat=seat)
    env.reset(seed=0)
    assert [env.step(action)[1:3] for _ in range(2)] == [(paid, False), (paid, True)]
    other = {"row": "column", "column": "row"}[seat]
    env = ParallelOpponentWrapper(Matrix(DOMINATED, 2), "strong:playouts=200", seats=other)
    env.reset(seed=0)
    assert [dict(env.step({seat: action})[1]) for _ in range(2)] == [{seat: paid}] * 2
    assert not env.agents


@pytest.mark.parametrize("seats", [0, 1])
def test_the_parallel_wrapper_is_a_proper_env_whose_opponent_cannot_be_read(seats):
    env = ParallelOpponentWrapper(rps.parallel_env(max_cycles=3), "mcps:playouts=5", seats=seats)
    parallel_api_test(env, num_cycles=10)
    with pytest.raises(ValueError, match="hidden information"):
        make_agent("strong").act(begun(env))


def test_matches_and_self_play_take_a_parallel_env():
    result = play_match(Matrix(DOMINATED), "strong:playouts=200", "random", games=20, workers=0)
    assert result.players[0].mean_return > 0.3 and not result.players[0].forfeits
    data = self_play(Matrix(DOMINATED), "strong:playouts=200", seed=0)
    assert data.actions.tolist() == [0, 0] and data.outcomes.tolist() == [1, -1]


class Secret(Matrix):
    """The row sees a card, and the column wins by naming it."""

    def __init__(self):
        super().__init__(np.zeros((3, 3)))
        self.seen = spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        infos = super().reset()[1]
        self.hold(seed % 3)
        return {"row": seed % 3, "column": 0}, infos

    def hold(self, card):
        self.payoffs = -np.eye(3)[[card] * 3]

    def resample_hidden(self, agent, rng):
        if agent == "column":
            self.hold(rng.integers(3))


@pytest.mark.parametrize("wrap", [lambda env: env, parallel_to_aec, BaseParallelWrapper])
def test_a_parallel_envs_redraw_is_found_through_its_wrappers(wrap):
    searches = set()
    for card in range(3):
        env = wrap(Secret())
        env.reset(seed=card)
        if not isinstance(env, ParallelEnv):
            env.step(0)
        found = make_agent("strong:playouts=60,seed=0").search(env, player="column")
        searches.add(found.direct.mean.tobytes())
    assert len(searches) == 1


@pytest.mark.parametrize("name", ["strong", "mcps"])
def test_a_resample_of_cards_does_not_uncover_the_learners_move(name):
    opponent = make_agent(name, playouts=30, resample=lambda env, rng: None)
    env = ParallelOpponentWrapper(Matrix(-np.eye(3), 15), opponent, seats="column")
    env.reset(seed=0)
    assert sum(env.step({"row": turn % 3})[1]["row"] for turn in range(15)) > -11
