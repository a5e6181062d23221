"""Options as attributes, and options that would do nothing."""

import inspect
import pickle
import warnings

import numpy as np
import pytest

from mcps_agents import MCPSAgent, PUCTAgent, StrongAgent, make_agent
from mcps_agents.agents.registry import AGENTS
from tests.adapters.toys import Nim, begun
from tests.envs.playing import start
from tests.search.toys import Bandit


def favouring(action):
    return lambda _, masks: (masks * np.where(np.arange(masks.shape[1]) == action, 999, 1), None)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("mcps", "playouts", 77),
        ("mcps", "rho", 3),
        ("mcps", "trust", 5),
        ("mcps", "knowledge", True),
        ("mcps", "horizon", 3),
        ("mcps", "route", "hooks"),
        ("grave", "bias", 0.5),
        ("uct", "exploration", 3),
        ("strong", "exploration", 3),
        ("strong", "knowledge", False),
        ("strong", "exploration", 0.4),  # the default, which Hex's tuning had replaced
    ],
)
def test_an_assigned_option_plays_as_one_given_at_the_start(name, option, value):
    # Hex's network is so sure of its first move that it would hide the effect of exploration.
    given = {"playouts": 90, "seed": 1} | ({"weights": False} if name == "strong" else {})
    env, agent = start("hex", board_size=7), make_agent(name, **given)
    before = agent.search(env)
    setattr(agent, option, value)
    fresh = make_agent(name, **given | {option: value})
    assert getattr(agent, option) == value and repr(agent) == repr(fresh)
    expected = fresh.search(env)
    assert (expected.visits.tolist(), expected.proven) != (before.visits.tolist(), before.proven)
    for each in agent, pickle.loads(pickle.dumps(agent)):
        each.seed = 1
        assert np.array_equal(each.search(env).visits, expected.visits)


def test_a_trainer_anneals_the_temperature_and_keeps_the_tree():
    env, agent = start("hex", board_size=5), MCPSAgent(temperature=100, reuse=True, seed=0)
    assert len({agent.act(env) for _ in range(9)}) > 3
    env.step(agent.act(env))
    agent.temperature = 0
    result = agent.search(env)
    assert result.reused and result.action == result.visits.argmax()


def test_a_trainer_swaps_the_network_and_nothing_of_the_old_one_stays():
    env, agent = start("hex", board_size=5), PUCTAgent(playouts=30, reuse=True, seed=0)
    for action in (3, 21):
        agent.evaluator = favouring(action)
        result = agent.search(env)
        assert (result.action, result.reused) == (action, 0)
        env.step(action)


def test_an_assignment_during_a_search_waits_for_the_next_move():
    def swapping(observations, masks):
        agent.evaluator = favouring(7)
        return favouring(2)(observations, masks)

    env, agent = start("hex", board_size=5), PUCTAgent(playouts=30, evaluator=swapping, seed=0)
    assert [agent.act(env), agent.act(env)] == [2, 7]


def test_alpha_beta_takes_assignments_too():
    env, agent = start("hex", board_size=4), make_agent("alphabeta:depth=1")
    agent.act(env)
    agent.depth = 3
    assert agent.search(env).depth == 3


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("temperature", -1, "temperature"),
        ("evaluator", "net", "must be a function"),
        ("route", "scenic", "route"),
        ("threads", 2, "threads=1"),
        ("first_play_value", 1, "not both"),
    ],
)
def test_a_bad_assignment_is_refused_and_changes_nothing(option, value, cause):
    agent = MCPSAgent(playouts=20, root_noise=0.5, first_play_margin=0.1)
    before = getattr(agent, option), repr(agent)
    with pytest.raises((TypeError, ValueError), match=cause):
        setattr(agent, option, value)
    assert (getattr(agent, option), repr(agent)) == before
    assert agent.search(Bandit([0, 1])).playouts == 20


def test_a_subclass_may_pass_a_method_of_its_own_as_an_option():
    class Mine(PUCTAgent):
        def __init__(self, favourite):
            self.favourite = favourite
            super().__init__(playouts=30, evaluator=self.evaluator)

        def evaluator(self, observations, masks):
            return favouring(self.favourite)(observations, masks)

    agent = Mine(4)
    assert agent.act(start("hex", board_size=5)) == 4 and repr(agent) == "Mine(4)"


def test_an_attribute_cannot_hide_an_option():
    class Mine(MCPSAgent):
        def __init__(self):
            self.solver = "mine"

    with pytest.raises(AttributeError, match=r"solver is an option: pass it to super"):
        Mine()


def test_a_signature_shows_every_option_with_its_default():
    shown = inspect.signature(StrongAgent).parameters
    assert (shown["rho"].default, shown["solver"].default) == (30, True)
    assert "bias" not in shown and "batch_size" in shown


@pytest.mark.parametrize(
    ("spec", "missing"),
    [
        ("mcps:batch_size=8", "an evaluator"),
        ("puct:playout_weight=0.5", "an evaluator"),
        ("uct:evaluate_after=3", "weights or an evaluator"),
        ("mcps:parallel=tree", "threads"),
        ("mcps:threads=2,virtual_loss=3", "tree"),
        ("flat:root_noise=0.25", "priors"),
        ("uct:prior_weight=0,root_noise=0.25", "priors"),
        ("puct:noise_alpha=1", "root_noise"),
        ("mcps:prior_weight=2", "knowledge"),
        ("uct:minimax_after=5", "minimax_depth"),
        ("uct:discount=0.9,minimax_depth=2", "discount=1"),
        ("uct:discount=0.9,reuse=true", "discount=1"),
        ("mcps:max_return=1", "solver"),
        ("flat:first_play_value=1", "selects by value"),
        ("flat:expand_after=2", "selects by value"),
    ],
)
def test_an_option_that_does_nothing_warns_and_is_harmless(spec, missing):
    name = spec.replace(":", ",").split(",")[-1].split("=")[0]
    with pytest.warns(UserWarning, match=f"{name} has no effect without .*{missing}") as caught:
        agent = make_agent(spec, playouts=9)
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="ignore"):
        assert agent.act(Bandit([0, 1])) == 1


def test_an_assignment_warns_of_what_it_leaves_idle():
    agent = PUCTAgent(evaluator=favouring(0), batch_size=4)
    with pytest.warns(UserWarning, match="batch_size has no effect"):
        agent.evaluator = None


def test_minimax_warns_where_the_game_does_not_say_what_a_win_pays():
    with pytest.warns(UserWarning, match="minimax_depth has no effect without .*max_return"):
        make_agent("uct:minimax_depth=2,playouts=5").act(begun(Nim()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "spec", [*AGENTS, "strong:discount=0.9", "strong:max_return=1,solver=true"]
)
def test_presets_and_options_that_work_say_nothing(spec):
    assert pickle.loads(pickle.dumps(make_agent(spec))).act(start("hex", board_size=3)) in range(9)
