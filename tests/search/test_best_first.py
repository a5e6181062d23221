"""Best-first search with a model that knows nothing, against solvers."""

import copy
import dataclasses
import warnings

import numpy as np
import pytest

from mcps_agents import make_agent
from mcps_agents.learning.ntuples.games import Dealer
from mcps_agents.learning.ntuples.survey import first_model
from mcps_agents.models.weights import BEST_FIRST, Weights, name_of
from mcps_agents.play.games import make_game
from tests.adapters.toys import begun, stock, tictactoe_values
from tests.learning.test_any_env import Corridor, SeenNim
from tests.search.brute_force import move_values, random_positions


def untrained(game):
    env = make_game(game)
    model = first_model(Dealer(env), np.random.default_rng(0))
    return Weights(game=name_of(env), settings="", model=model, search=BEST_FIRST)


@pytest.fixture(scope="module")
def tictactoe():
    return untrained("tictactoe_v3")


@pytest.mark.kernels
def test_it_proves_what_brute_force_finds():
    agent = make_agent("strong:playouts=200000,seed=0", weights=untrained("hex:board_size=4"))
    for env, referee in random_positions("hex", 4, 20, 7, 9):
        result, values = agent.search(env), move_values(referee)
        assert result.proven and result.value == values[result.action] == max(values.values())
        known = np.flatnonzero(~np.isnan(result.proven_values))
        assert all(result.proven_values[action] == values[action] for action in known)


def test_a_draw_is_proven_and_each_position_is_expanded_once(tictactoe):
    result = make_agent("strong:playouts=1000000", weights=tictactoe).search(stock("tictactoe"))
    assert result.proven and result.value == 0 and len(result.principal_variation) == 9
    assert result.playouts < 30_000  # The whole tree has 549,945 moves, and the graph 16,167.


def test_a_python_env_is_solved_too(tictactoe):
    env = stock("tictactoe", [4, 1, 0])
    agent = make_agent("strong:playouts=5000,route=snapshot,max_return=1", weights=tictactoe)
    result, values = agent.search(env), tictactoe_values(tuple(env.unwrapped.board.squares))
    assert not result.compiled and result.proven and result.value == max(values.values())


def test_a_move_that_the_priors_rule_out_is_still_tried_before_a_proof(tictactoe):
    model = copy.deepcopy(tictactoe.model)
    model.policy.output[:] *= 1_000  # which is sure of some move, for no reason
    weights = dataclasses.replace(tictactoe, model=model)
    agent = make_agent("strong:playouts=5000,route=snapshot,max_return=1,seed=0", weights=weights)
    for moves in [4, 1, 0], [0, 4, 8, 2], [1, 4, 7, 3]:
        result = agent.search(env := stock("tictactoe", moves))
        values = tictactoe_values(tuple(env.unwrapped.board.squares))
        assert result.proven and result.value == values[result.action] == max(values.values())


def test_an_early_proof_is_not_taken_for_a_slow_env():
    weights = untrained(SeenNim)
    weights.model.policy.output[:] = 0  # so that chance decides which move is tried first
    agent = make_agent("strong:seconds=10,max_return=1,seed=0", weights=weights)
    with warnings.catch_warnings(action="error"):
        results = [agent.search(begun(SeenNim(3))) for _ in range(10)]
    assert min(result.playouts for result in results) < 3


class Stairs(Corridor):
    """It has no chance, and only action 1 leads on."""

    def step(self, action):
        self.place += int(action == 1)
        return self.seen(), float(self.place == 4), self.place == 4, False, {}


def test_a_move_that_was_chosen_but_not_played_is_not_taken_for_idle():
    agent, env = make_agent("strong:playouts=200", weights=untrained(Stairs)), begun(Stairs())
    assert [agent.act(env) for _ in range(3)] == [1, 1, 1]


def test_nothing_is_proven_where_idle_moves_were_ruled_out():
    agent = make_agent("strong:playouts=200,discount=1", weights=untrained(Stairs))
    result = agent.search(begun(Stairs()))
    assert result.action == 1 and result.playouts < 200 and not result.proven


def test_an_idle_move_is_not_played_twice():
    weights = untrained(Stairs)
    weights.model.value.output[:], weights.model.tables.entries[:] = 0, 0
    weights.model.policy.output[:] = 0  # so that chance breaks the ties
    agent, env, actions = make_agent("strong:playouts=3", weights=weights), Stairs(), []
    for seed in range(10):
        agent.reseed(seed)
        begun(env).step(first := agent.act(env))
        actions.append((first, agent.act(env)))
    after_idle = [second for first, second in actions if first != 1]
    assert after_idle and set(after_idle) == {1}


class Counted(SeenNim):
    allow_side_effects, steps = True, 0

    def take(self, count):
        Counted.steps += 1
        super().take(count)


def test_a_simulation_costs_little_more_than_one_step():
    agent, env = make_agent("strong:playouts=300", weights=untrained(Counted)), begun(Counted(10))
    agent.act(env)
    Counted.steps = 0
    assert agent.search(env).playouts == 300 <= Counted.steps < 3 * 300


@pytest.mark.parametrize("playouts", [1, 5, 500])
def test_the_budget_is_kept_and_a_seed_repeats(tictactoe, playouts):
    agent, results = make_agent("strong", playouts=playouts, weights=tictactoe), []
    for _ in range(2):
        agent.reseed(3)
        results.append(agent.search(stock("tictactoe")))
    assert results[0].playouts == results[0].visits.sum() == playouts
    assert results[0].policy.argmax() == results[0].action == results[1].action
    np.testing.assert_array_equal(results[0].direct.mean, results[1].direct.mean)


@pytest.mark.kernels
def test_it_stops_when_its_memory_is_full():
    weights = untrained("hex:board_size=4")
    env = begun(make_game("hex:board_size=4"))
    result = make_agent("strong:playouts=100000,max_memory=50000", weights=weights).search(env)
    assert 100 < result.playouts < 1000 and not result.proven


def test_an_option_of_the_tree_brings_the_tree_back(tictactoe):
    def planner(player, weights=tictactoe):
        return make_agent(player, weights=weights).search(stock("tictactoe")).planner

    assert planner("strong") == "best-first search"
    assert planner("strong:exploration=0.1") == planner("puct") == planner("mcps") == "tree search"
    assert planner("strong", dataclasses.replace(tictactoe, search="mcps")) == "tree search"
    with pytest.warns(UserWarning, match="threads has no effect"):
        assert planner("strong:threads=2") == "best-first search"
