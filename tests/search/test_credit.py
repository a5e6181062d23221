"""`strong` finds out how far to trust a user's evaluator."""

import time

import numpy as np
import pytest

from mcps_agents import make_agent
from mcps_agents.models.track_record import TrackRecord
from tests.adapters.toys import Nim, begun, stock
from tests.envs.playing import start

ROWS, COLUMNS = np.indices((7, 7)).reshape(2, -1) - 3
DISTANCES = abs(ROWS) + abs(COLUMNS) + abs(ROWS + COLUMNS)  # from the middle of Hex 7


def likes_the_middle(observations, masks, sign=1):
    return np.exp(-sign * DISTANCES) * masks, None


def likes_the_corners(observations, masks):
    return likes_the_middle(observations, masks, -1)


def share_after_some_moves(monkeypatch, evaluator, **options):
    found, shares = [], TrackRecord.shares
    monkeypatch.setattr(TrackRecord, "shares", lambda *a: found.append(shares(*a)) or found[-1])
    agent = make_agent("strong:playouts=500,seed=0", evaluator=evaluator, **options)
    for opening in "a1", "g7", "a2", "g6", "b1", "f7":
        agent.act(start("hex", opening, board_size=7))
    return found[-1].priors


def test_good_priors_gain_trust_and_bad_ones_lose_it(monkeypatch):
    assert share_after_some_moves(monkeypatch, likes_the_middle, weights=False) > 0.7
    assert share_after_some_moves(monkeypatch, likes_the_corners, weights=False) < 0.1
    assert share_after_some_moves(monkeypatch, likes_the_corners) < 0.1


@pytest.mark.kernels
@pytest.mark.parametrize("weights", [None, False])
def test_with_no_trust_it_is_the_search_without_the_evaluator(weights):
    env = start("hex", "c3", board_size=7)
    alone = make_agent("strong:playouts=200,seed=0", weights=weights).search(env)
    advised = make_agent(
        "strong:playouts=200,seed=0,evaluator_trust=0", evaluator=likes_the_corners, weights=weights
    )
    assert np.array_equal(advised.search(env).visits, alone.visits)


@pytest.mark.parametrize("has_own", [False, True])
def test_values_count_as_far_as_the_returns_follow_them(has_own):
    rng = np.random.default_rng(0)
    truth, noise = rng.uniform(-1, 1, (2, 2_000))
    returns = 0.5 * truth + rng.normal(0, 0.3, 2_000)

    def share(values):
        record = TrackRecord()
        record.add_priors(np.array([[0, 100], [10, 100]]))
        record.add_values(np.column_stack([(truth + noise) / 2 * has_own, values]), returns)
        return record.shares(has_own).values

    assert share(truth) > 0.8
    assert share(-truth) == share(rng.permutation(truth)) == share(0 * truth) == 0


def test_exact_values_are_taken_up_in_a_python_env():
    def exact(observations, masks):
        return None, np.where(observations % 4, 1.0, -1.0)

    agent = make_agent("strong:playouts=60,seed=0,evaluator_trust=0.9", evaluator=exact)
    assert [agent.act(begun(Nim(stones))) for stones in (41, 42, 43)] == [1, 2, 3]


def test_a_slow_evaluator_gets_only_a_part_of_the_time():
    def slow(observations, masks):
        calls.append(time.sleep(0.01))
        return likes_the_corners(observations, masks)

    env = start("hex", board_size=7)
    for weights in None, False:
        calls, agent = [], make_agent("strong:seconds=0.2", evaluator=slow, weights=weights)
        agent.prepare(env)
        assert agent.search(env).playouts > 100 and 1 <= len(calls) <= 4


@pytest.mark.parametrize(
    ("game", "planner"), [("connect_four", "best-first search"), ("chess", "alpha-beta")]
)
def test_a_quick_planner_stays_and_asks_once_a_move(game, planner):
    def last_move(observations, masks):
        calls.append(len(masks))
        return np.arange(masks.shape[1]) == np.flatnonzero(masks[0])[-1:, None], None

    calls, env = [], stock(game)
    result = make_agent("strong:playouts=2000,seconds=20,seed=0", evaluator=last_move).search(env)
    assert (result.planner, calls) == (planner, [1])
    assert result.action == 3 or game == "chess"  # the only column that wins


def test_a_bad_answer_raises_even_where_it_would_count_for_little():
    for answer, cause in ((-np.ones((1, 49)), None), "priors"), ((None, [np.nan]), "values"):
        with pytest.raises(ValueError, match=cause):
            make_agent("strong", evaluator=lambda *_, a=answer: a).act(start("hex", board_size=7))
