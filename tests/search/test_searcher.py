"""The seams: a move in slices, its form in machine code, and evaluators of both kinds."""

import numpy as np
import pytest
from scipy.stats import chisquare

from mcps_adapters.compiled.boards import Boards
from mcps_agents import make_agent
from mcps_agents.models import weights as files
from mcps_agents.models.network import Network
from mcps_agents.search import variety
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
    inner = Network(files.load(path), position, 1)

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
    from mcps_agents.learning.run import untrained
    from mcps_agents.learning.survey import survey

    env, path = stock("connect_four"), tmp_path_factory.mktemp("weights") / "four.npz"
    weights = untrained(env, survey(env), np.random.default_rng(0))
    weights.layers[-1][:] *= 100  # so that it has opinions
    weights.save(path)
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
