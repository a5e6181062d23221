"""Gumbel search, against a plain reading of the paper. A benchmark compares it with mctx."""

import math

import numpy as np
import pytest

from mcps_agents import GumbelAgent, make_agent
from tests.adapters.toys import Nim, begun
from tests.envs.playing import start

WEIGHTS = np.random.default_rng(0).normal(0, 0.6, (49, 50))


def network(observations, masks):
    outputs = (observations[..., 0] - observations[..., 1]).reshape(-1, 49) @ WEIGHTS
    return np.exp(outputs[:, :49]) * masks, np.tanh(outputs[:, 49])


class Node:
    """A position of Hex 7 too early to end, with 1 for the mover's stones and -1 for the others."""

    def __init__(self, board):
        planes = np.stack([board > 0, board < 0], -1).astype(int)
        [prior], [self.value] = network(planes[None], board == 0)
        self.board, self.prior, self.children = board, prior / prior.sum(), {}
        self.visits, self.totals = np.zeros((2, 49))

    def sigma(self):
        seen, total = self.visits > 0, self.visits.sum()
        q = self.totals / np.maximum(self.visits, 1)
        mean = self.prior[seen] @ q[seen] / self.prior[seen].sum() if total else 0
        q[~seen] = (self.value + total * mean) / (1 + total)
        return (50 + self.visits.max()) * 0.1 * (q - q.min()) / max(np.ptp(q), 1e-8)

    def policy(self):
        odds = self.prior * np.exp(self.sigma())
        return odds / odds.sum()

    def simulate(self, action=None):
        if action is None:
            scores = self.policy() - self.visits / (1 + self.visits.sum())
            action = np.where(self.board == 0, scores, -np.inf).argmax()
        if action in self.children:
            value = -self.children[action].simulate()
        else:
            child = self.children[action] = Node(-(self.board + (np.arange(49) == action)))
            value = -child.value
        self.visits[action] += 1
        self.totals[action] += value
        return value


def sequential_halving(root, playouts, considered):
    def ranked(moves):
        return sorted(moves, key=lambda move: -math.log(root.prior[move]) - root.sigma()[move])

    moves, phases = np.flatnonzero(root.prior), math.ceil(math.log2(considered))
    while True:
        for _ in range(max(1, playouts // (phases * considered))):
            waiting, moves = list(moves), []
            for _ in range(considered):
                moves.append(ranked(waiting)[0])
                waiting.remove(moves[-1])
                root.simulate(moves[-1])
                if root.visits.sum() == playouts:
                    return ranked(moves)[0]
        considered = max(2, considered // 2)


@pytest.mark.parametrize(("playouts", "considered"), [(3, 16), (16, 4), (50, 5), (100, 16)])
@pytest.mark.parametrize("opening", ["d4", "a1 c3"])
@pytest.mark.kernels
def test_it_is_the_papers_search(playouts, considered, opening):
    env = start("hex", opening, board_size=7)
    planes = env.last()[0]["observation"]
    root = Node((planes[..., 0] - planes[..., 1]).ravel())
    options = {"considered_moves": considered, "gumbel_scale": 0, "batch_size": 1}
    found = GumbelAgent(playouts=playouts, evaluator=network, **options).search(env)
    assert found.action == sequential_halving(root, playouts, considered)
    assert found.visits.tolist() == root.visits.tolist()
    assert found.policy == pytest.approx(root.policy(), abs=1e-4)


def test_with_one_playout_it_samples_the_prior():
    def three_moves(observations, masks):
        return masks * np.append([0.6, 0.3, 0.1], np.zeros(46)), np.zeros(len(masks))

    agent = GumbelAgent(playouts=1, evaluator=three_moves, seed=0)
    moves = [move for _ in range(30) for move in agent.act_many([start("hex", board_size=7)] * 50)]
    assert np.bincount(moves) / len(moves) == pytest.approx([0.6, 0.3, 0.1], abs=0.04)


@pytest.mark.kernels
def test_a_batch_keeps_to_the_halving():
    agent = GumbelAgent(playouts=64, evaluator=network, batch_size=32, seed=0)
    visits = agent.search(start("hex", board_size=7)).visits
    assert sorted(visits[visits > 0]) == [1] * 8 + [3] * 4 + [7] * 2 + [15] * 2


@pytest.mark.parametrize("budget", ["playouts=200", "playouts=200,seconds=60"])
def test_it_needs_no_evaluator(budget):
    found = make_agent(f"gumbel:{budget},seed=0").search(begun(Nim(3)))
    assert found.action == 3 and found.policy.max() > 0.99 and found.visits.min() > 20


def test_without_noise_equal_priors_are_still_sampled_evenly():
    agent = GumbelAgent(
        playouts=32, gumbel_scale=0, evaluator=lambda o, masks: (None, None), seed=0
    )
    assert sum(agent.search(start("hex", board_size=7)).visits for _ in range(30)).all()


def test_a_clock_that_never_rings_leaves_a_short_search_as_it_is():
    agents = (GumbelAgent(playouts=32, evaluator=network, seconds=s, seed=0) for s in (None, 100))
    assert np.array_equal(*(agent.search(start("hex", board_size=7)).visits for agent in agents))


def test_a_small_budget_is_shared_among_few_moves():
    found = GumbelAgent(playouts=8, evaluator=network, seed=0).search(start("hex", board_size=7))
    assert sorted(found.visits[found.visits > 0]) == [1, 1, 3, 3]
