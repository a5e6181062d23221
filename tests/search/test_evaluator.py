import math

import numpy as np
import pytest

from mcps_agents import MCPSAgent, PUCTAgent
from tests.adapters.toys import Nim, begun, gym, stock
from tests.envs.playing import legal, start
from tests.search.toys import Bandit


class Seen(Bandit):
    def observe(self):
        return 0


def even(observations, masks):
    return masks / 2, np.zeros(len(masks))


def nim_values(observations, masks):
    return None, np.where(observations % 4, 1.0, -1.0)


def test_selection_is_the_formula():
    prior, payouts, visits = np.array([0.57, 0.31, 0.12]), np.array([0, 0.37, 1]), np.zeros(3)
    for total in range(200):
        seen = payouts[visits > 0]
        scale = (np.ptp(seen) or 1) if total else 1
        means = np.where(visits, payouts, payouts @ visits / max(total, 1))
        visits[np.argmax(means + 3 * scale * prior * math.sqrt(max(total, 1)) / (1 + visits))] += 1
    agent = PUCTAgent(
        playouts=200, exploration=3, batch_size=1, evaluator=lambda _, masks: ([prior], None)
    )
    assert agent.search(Seen(payouts.tolist())).visits.tolist() == visits.tolist()


@pytest.mark.parametrize(("kind", "options"), [(PUCTAgent, {}), (MCPSAgent, {"prior_weight": 5})])
@pytest.mark.kernels
def test_a_prior_guides_the_search(kind, options):
    def corner(observations, masks):
        return masks * np.where(np.arange(49) == 48, 1000, 1), None

    guided = kind(playouts=60, evaluator=corner, seed=0, **options)
    assert guided.act(start("hex", board_size=7)) == 48


@pytest.mark.parametrize("batch_size", [1, 8])
def test_values_are_the_movers_and_replace_playouts(batch_size):
    agent = PUCTAgent(playouts=60, evaluator=nim_values, batch_size=batch_size, seed=0)
    result = agent.search(begun(Nim(202)))
    assert result.action == 2 and result.direct.mean[[0, 2]].max() < 0 < result.value


@pytest.mark.parametrize("weight", [0, 0.25, 1])
def test_playouts_are_mixed_in_by_their_weight(weight):
    agent = PUCTAgent(playouts=1, evaluator=even, playout_weight=weight)
    assert abs(agent.search(start("hex", board_size=5)).value) == weight


@pytest.mark.parametrize("make", [lambda: start("hex", board_size=5), lambda: stock("tictactoe")])
@pytest.mark.kernels
def test_leaves_come_in_batches_as_their_movers_see_them(make):
    env, batches = make(), []

    def record(observations, masks):
        batches.append((observations, masks))
        return even(observations, masks)

    result = PUCTAgent(playouts=20, evaluator=record, batch_size=8, seed=0).search(env)
    sizes = [len(masks) for _, masks in batches]
    assert sizes[:2] == [1, 8] and max(sizes) == 8 and sum(sizes) - 1 == result.playouts == 20
    observations, masks = batches[1]
    assert len({mask.tobytes() for mask in masks}) == 8  # virtual losses keep them apart
    for observation, mask in zip(observations, masks, strict=True):
        env.reset()
        env.step(int(mask.argmin()))
        assert np.array_equal(observation, env.last()[0]["observation"])
        assert np.flatnonzero(mask).tolist() == legal(env)


def test_values_serve_a_gymnasium_env():
    def upright(observations, masks):
        return None, -100 * abs(observations[:, 2] + 0.2 * observations[:, 3])

    env, agent = gym("CartPole"), PUCTAgent(playouts=2, evaluator=upright, seed=0)
    assert not any(env.step(agent.act(env))[2] for _ in range(60))


def test_root_noise_varies_the_move():
    def favourite(observations, masks):
        return masks * np.where(np.arange(25) == 3, 10, 1), np.zeros(len(masks))

    env = start("hex", board_size=5)
    quiet, noisy = (
        PUCTAgent(playouts=20, batch_size=1, evaluator=favourite, root_noise=noise, seed=0)
        for noise in (0, 0.9)
    )
    assert {quiet.act(env) for _ in range(10)} == {3}
    assert len({noisy.act(env) for _ in range(10)}) > 3


def broken(masks):
    raise KeyError("no such layer")


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (broken, KeyError, "The evaluator raised this"),
        (lambda masks: (masks * np.nan, None), ValueError, "priors hold NaN"),
        (lambda masks: (-1.0 * masks, None), ValueError, "not logits"),
        (lambda masks: (masks[:, 1:], None), ValueError, "priors have shape"),
        (lambda masks: (None, np.full(len(masks), np.nan)), ValueError, "values hold NaN"),
        (lambda masks: (None, np.zeros((len(masks), 3))), ValueError, "values have shape"),
        (lambda masks: (None, ["good"] * len(masks)), TypeError, "array of numbers"),
        (lambda masks: masks, TypeError, r"\(priors, values\)"),
    ],
)
@pytest.mark.parametrize("good_calls", [0, 2])
def test_a_faulty_evaluator_gets_a_clear_error_and_the_agent_goes_on(
    answer, error, message, good_calls
):
    calls = []

    def evaluator(observations, masks):
        calls.append(len(masks))
        return answer(masks) if len(calls) == good_calls + 1 else even(observations, masks)

    env = start("hex", board_size=5)
    agent = PUCTAgent(playouts=50, evaluator=evaluator, reuse=True)
    with pytest.raises(error, match=message):
        agent.act(env)
    agent.reseed(0)
    fresh = PUCTAgent(playouts=50, evaluator=even, seed=0)
    assert np.array_equal(agent.search(env).visits, fresh.search(env).visits)


def test_priors_alone_serve_an_env_whose_root_cannot_be_shown():
    agent = PUCTAgent(playouts=30, evaluator=lambda observations, masks: (masks * 1.0, None))
    assert agent.search(gym("CartPole")).value > 8
