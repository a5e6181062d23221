"""The seams: a move in slices, its form in machine code, and evaluators of both kinds."""

import dataclasses
import gc
import time
import weakref

import numpy as np
import pytest
from pettingzoo.classic.rps import rps
from scipy.stats import chisquare

from mcps_adapters.compiled.boards import Boards
from mcps_agents import UCTAgent, make_agent, self_play
from mcps_agents.models import weights as files
from mcps_agents.models.convolutions.network import Network
from mcps_agents.search import variety
from mcps_agents.search.budget import CLOCKS
from mcps_agents.search.extension import Extension
from mcps_envs.games import tunings
from mcps_envs.native.random import Random
from tests.adapters.toys import Nim, begun, stock
from tests.envs.playing import start
from tests.search.planning import begin
from tests.search.test_evaluator import nim_values
from tests.search.test_gumbel import network
from tests.search.toys import Bandit


@pytest.mark.parametrize("game", [lambda: start("hex", board_size=5), lambda: begun(Nim(15))])
def test_a_search_in_slices_is_the_search_in_one_go(game):
    whole = make_agent("mcps:playouts=300,seed=0").search(game())
    with begin("mcps", game(), 300) as move:
        for done in 100, 200, 300:
            move.search(move.budget.at_most(100))
            assert move.statistics()[0].visits.sum() == done
        [decision] = move.choose()
    assert decision.action == whole.action
    assert np.array_equal(decision.result().visits, whole.visits)


def test_the_statistics_of_independent_searches_merge():
    found = []
    for seed in 0, 1:
        with begin("uct", Bandit([0.25, 1]), 50, seed) as move:
            move.search(move.budget)
            found += move.statistics()
    visits, totals = found[0].merged(found[1])
    assert visits.sum() == 100 and (totals / visits).tolist() == [0.25, 1]


def test_a_move_in_machine_code_finds_what_one_in_python_does():
    env, boards = start("hex", board_size=7), Boards.of(start("hex", board_size=7), 3)
    boards.reset(slice(None), [0, 0, 0])
    agents = [make_agent("gumbel:playouts=24,seed=0", evaluator=network) for _ in "12"]
    found = agents[0].searcher.compiled_moves(boards).make(np.arange(3))
    results = agents[1].search_many([env] * 3)
    assert found.actions.tolist() == [result.action for result in results]
    assert found.values == pytest.approx([result.value for result in results])
    assert found.policies == pytest.approx(np.array([result.policy for result in results]))


@pytest.mark.parametrize("temperature", [0.5, 1, 3])
def test_a_temperature_draws_by_a_power_of_the_weights(temperature):
    weights, rng = np.array([3.0, 0, 1, 6]), Random()
    counts = np.bincount([variety.quick_draw(weights, temperature, rng) for _ in range(20_000)])
    odds = weights[weights > 0] ** (1 / temperature)
    assert counts[1] == 0
    assert chisquare(counts[weights > 0], 20_000 * odds / odds.sum()).pvalue > 0.001


def as_function(path, env):
    """The learned network of Connect Four's shapes, as a user would wrap one of their own."""
    position = make_agent("mcps").searcher.open(env).position
    inner = Network(files.load(path).model, position, 1)

    def evaluate(observations, masks):
        priors, values = [], []
        for planes, mask in zip(observations, masks, strict=True):
            bits = 1 << (8 * np.arange(7) + np.arange(6)[::-1, None])
            inner.states[0].view(position.state.dtype)["discs"] = np.tensordot(bits, planes)
            inner.masks[0, :7] = mask
            inner.evaluate(1)
            priors.append(inner.priors[0, :7].copy())
            values.append(inner.values[0, 0])
        return priors, values

    return evaluate


@pytest.mark.parametrize(
    "spec", ["mcps:evaluate_after=3", "uct:playout_weight=0.5", "puct:batch_size=4", "gumbel"]
)
def test_a_network_guides_any_rule_alike_as_weights_and_as_a_function(spec, random_weights):
    env, options = stock("connect_four"), {"playouts": 200, "seed": 0}
    plain = make_agent(spec.partition(":")[0], **options).search(env)
    learned = make_agent(spec, weights=random_weights, **options).search(env)
    users = make_agent(spec, evaluator=as_function(random_weights, env), **options).search(env)
    assert learned.visits.tolist() == users.visits.tolist() != plain.visits.tolist()


@pytest.fixture(scope="module")
def random_weights(tmp_path_factory):
    from mcps_agents.learning.convolutions.growth import untrained
    from mcps_agents.learning.convolutions.survey import survey

    env, path = stock("connect_four"), tmp_path_factory.mktemp("weights") / "four.npz"
    model = untrained(survey(env), np.random.default_rng(0))
    model.layers[-1][:] *= 100  # so that it has opinions
    files.Weights(game=files.name_of(env), settings="", model=model).save(path)
    return path


def test_a_function_is_asked_lazily_in_a_python_env_and_its_errors_get_through():
    calls = []

    def counting(observations, masks):
        calls.append(len(masks))
        return nim_values(observations, masks)

    agent = make_agent("mcps:playouts=100,evaluate_after=4,seed=0", evaluator=counting)
    assert agent.act(begun(Nim(42))) == 2  # which leaves a multiple of four
    assert set(calls) == {1} and 2 < len(calls) <= 26
    agent.evaluator = lambda observations, masks: 1 / 0
    with pytest.raises(ZeroDivisionError):
        agent.act(begun(Nim(42)))


@pytest.mark.parametrize("weight", [0, 3])
def test_a_value_weighs_the_playouts_and_the_model_as_selection_does(weight):
    def undecided(observations, masks):
        return masks, np.zeros(len(masks))

    agent = make_agent(
        "mcps:playouts=100,evaluate_after=4,seed=0", evaluator=undecided, value_weight=weight
    )
    found = agent.search(begun(Nim(42)))
    assert found.value == pytest.approx(found.direct.mean[found.action - 1] / (1 + weight)) != 0


def test_a_temperature_of_a_half_squares_the_odds_of_a_win_and_changes_no_move():
    plain, sharp = (
        make_agent("strong:playouts=50,seed=0", value_temperature=each).search(start("hex", "a1"))
        for each in (1, 0.5)
    )
    odds = [(1 + found.value) / (1 - found.value) for found in (plain, sharp)]
    assert odds[1] == pytest.approx(odds[0] ** 2) != 1
    assert np.array_equal(plain.visits, sharp.visits)


def test_another_games_weights_are_refused_by_every_rule():
    with pytest.raises(ValueError, match="for go, not for atari_go"):
        make_agent("puct", weights=tunings.GO["weights"]).act(start("atari_go"))


@pytest.mark.parametrize("name", ["mcps", "grave", "uct", "puct", "strong"])
def test_a_large_offset_of_the_rewards_changes_nothing(name):
    payouts = np.random.default_rng(0).permutation(12) / 8
    near, far = (
        make_agent(name, playouts=300, seed=0).search(Bandit((payouts + offset).tolist()))
        for offset in (0, 2.0**33)
    )
    assert far.action == near.action == payouts.argmax()
    assert far.visits.max() == pytest.approx(near.visits.max(), rel=0.1)


def test_a_slow_function_that_is_seldom_asked_keeps_to_the_clock(monkeypatch):
    calls = []

    def slow(observations, masks):  # each call takes a second of this test's clock
        calls.append(1)
        return None, None

    monkeypatch.setitem(CLOCKS, "wall", lambda: len(calls) + time.perf_counter() / 1e3)
    make_agent("uct:evaluate_after=8,seconds=2.5,seed=0", evaluator=slow).act(start("hex"))
    assert len(calls) == 3


def test_a_batch_is_full_against_the_clock_too():
    sizes = []

    def counting(observations, masks):
        sizes.append(len(masks))
        return None, None

    agent = make_agent("uct:batch_size=400,playouts=1200,seconds=99,seed=0", evaluator=counting)
    agent.act(start("hex", board_size=11))
    assert max(sizes) == 400


def test_simultaneous_moves_ask_a_function_about_every_leaf():
    calls = []
    agent = make_agent(
        "uct:playouts=9,evaluate_after=2", evaluator=lambda *_: (calls.append(1), None)
    )
    with pytest.warns(UserWarning, match="evaluate_after has no effect"):
        agent.act(begun(rps.parallel_env(max_cycles=3)), player="player_0")
    assert calls


@pytest.mark.parametrize("game", [lambda: start("hex", board_size=5), lambda: begun(Nim(15))])
@pytest.mark.parametrize("lazy", [{}, {"evaluate_after": 2}])
def test_an_agent_lets_go_of_the_envs_of_earlier_moves(game, lazy):
    agent = make_agent("mcps:playouts=9", evaluator=lambda *_: (None, None), **lazy)
    agent.act(env := game())
    first = weakref.ref(env)
    agent.act(env := game())
    gc.collect()
    assert first() is None


def test_the_draw_of_a_move_is_compiled_before_its_clock_starts():
    variety.prepare.cache_clear()
    begin("uct", Bandit([0, 1]), 5, temperature=1)
    assert variety.prepare.cache_info().currsize == 1


def test_an_extension_needs_no_options_and_inherits_its_hooks():
    class Contrary(Extension):
        def conclude(self, planner, inner, best):
            return 1 - inner(best)

    class Heir(Contrary):
        pass

    class Agent(UCTAgent):
        selection_rule = dataclasses.replace(UCTAgent.selection_rule, extensions=(Heir,))

    assert Agent(playouts=20).act(Bandit([0, 1])) == 0


def test_an_agents_seed_fixes_the_openings_of_its_self_play():
    env, agent = start("hex", board_size=5), make_agent("mcps:playouts=4,seed=0")
    first, second = (self_play(env, agent, openings=3).observations for _ in "12")
    assert np.array_equal(first, second)


def test_uct_follows_a_network_before_it_has_tried_every_move():
    agent = make_agent("uct:playouts=49,seed=0", weights=tunings.HEX["weights"])
    assert np.count_nonzero(agent.search(start("hex", board_size=7)).visits) < 30
