"""Searching many games at once."""

import numpy as np
import pytest

from mcps_agents import MCPSAgent, PUCTAgent, make_agent
from tests.adapters.toys import Nim, begun, stock
from tests.envs.playing import contents, legal, play_on, start
from tests.search.test_evaluator import even, nim_values
from tests.search.test_gumbel import network


def positions(count, size=7):
    envs = [start("hex", board_size=size) for _ in range(count)]
    for seed, env in enumerate(envs):
        play_on(env, 2 + seed, seed)
    return envs


@pytest.mark.kernels
def test_each_game_gets_the_search_that_it_would_get_alone():
    envs, sizes = positions(6), []

    def counted(observations, masks):
        sizes.append(len(masks))
        return network(observations, masks)

    before, together = list(map(contents, envs)), PUCTAgent(evaluator=counted)
    results = together.search_many(envs, playouts=40)
    assert sizes == [6] * 41 and list(map(contents, envs)) == before
    for env, result in zip(envs, results, strict=True):
        alone = PUCTAgent(playouts=40, evaluator=network, batch_size=1).search(env)
        assert np.array_equal(result.visits, alone.visits)
        assert result.value == pytest.approx(alone.value) and result.playouts == 40


def test_python_envs_are_batched_too():
    agent = PUCTAgent(playouts=60, evaluator=nim_values, seed=0)
    assert agent.act_many(begun(Nim(pile)) for pile in (201, 202, 203)) == [1, 2, 3]


def test_a_twin_shows_its_evaluator_what_the_env_shows():
    envs, shown = [stock("connect_four", moves) for moves in ([], [3], [3, 4])], []

    def record(observations, masks):
        shown.append(observations)
        return even(observations, masks)

    results = PUCTAgent(playouts=5, evaluator=record).search_many(envs)
    assert [result.route for result in results] == ["twin"] * 3
    assert np.array_equal(shown[0], [env.last()[0]["observation"] for env in envs])


@pytest.mark.parametrize("text", ["mcps", "strong", "puct:seconds=0.005", "gumbel:temperature=1"])
@pytest.mark.parametrize("evaluator", [None, network])
def test_any_agent_serves_batches_of_any_size(text, evaluator):
    agent, envs = make_agent(text, playouts=30, evaluator=evaluator), positions(5)
    for count in (2, 0, 5, 1):
        actions = agent.act_many(envs[:count])
        assert len(actions) == count
        assert all(action in legal(env) for action, env in zip(actions, envs, strict=False))
    assert agent.act(envs[0]) in legal(envs[0])


def test_a_time_for_one_call_reserves_no_more_than_it_needs():
    results = PUCTAgent(playouts=8, evaluator=even).search_many(positions(1) * 64, seconds=5e-3)
    assert len({result.playouts for result in results}) == 1


def test_a_seed_decides_the_batch():
    agent, envs = PUCTAgent(playouts=20, evaluator=even, temperature=1), positions(4)
    runs = [(agent.reseed(seed), agent.act_many(envs))[1] for seed in (1, 2, 1)]
    assert runs[0] == runs[2] != runs[1]


def test_bad_batches_are_named_and_leave_the_agent_usable():
    agent, envs = PUCTAgent(playouts=5, evaluator=even), positions(2)
    with pytest.raises(TypeError, match="list of envs"):
        agent.act_many(envs[0])
    with pytest.raises(ValueError, match="one game"):
        agent.act_many(envs + positions(1, size=5))
    with pytest.raises(MemoryError, match="limit"):
        agent.search_many(envs * 50_000, playouts=10**6)
    agent.evaluator = lambda observations, masks: (masks * np.nan, None)
    with pytest.raises(ValueError, match="NaN"):
        agent.act_many(envs)
    agent.evaluator = even
    assert len(agent.act_many(envs)) == 2


@pytest.mark.parametrize("kind", [PUCTAgent, MCPSAgent])
def test_one_tree_never_sends_a_position_twice_in_a_batch(kind):
    def sharp(observations, masks):
        assert len(np.unique(observations, axis=0)) == len(masks)
        return masks * 100.0 ** -np.arange(49), np.zeros(len(masks))

    result = kind(playouts=200, batch_size=256, evaluator=sharp).search(start("hex", board_size=7))
    assert result.playouts == 200
