"""What equal positions share, against brute force."""

import functools
import random

import numpy as np
import pytest

from mcps_adapters.python.simulator import Simulator
from mcps_agents import make_agent
from tests.adapters.toys import HookedNim, Nim, begun, stock
from tests.envs.playing import start
from tests.envs.referees import referee_for
from tests.search.brute_force import after, move_values, random_positions

SHARING = "uct:solver=true,transpositions=true"


class Web(Simulator):
    """Two players move one token over a graph full of cycles, until it leaves or time is up."""

    num_players, num_actions, PLACES = 2, 3, 6

    def __init__(self, seed, tolls=(0,), dice=0.0, limit=12):
        draw, self.limit = random.Random(seed), limit

        def move():
            if draw.random() < 0.2:
                return [None], draw.choice([-1, -1, 0])
            ends = 1 + (draw.random() < dice)
            return draw.sample(range(self.PLACES), ends), draw.choice(tolls)

        self.graph = [[move() for _ in range(self.num_actions)] for _ in range(self.PLACES)]
        self.move_value = functools.cache(self.move_value)

    def restart(self, rng):
        self.rng, self.player, self.place, self.moves = rng, 0, 0, 0

    def legal_actions(self):
        return range(self.num_actions)

    def step(self, action):
        (ends, reward), sign = self.graph[self.place][action], 1 - 2 * self.player
        self.place = ends[self.rng.integers(2) if len(ends) > 1 else 0]
        self.moves += 1
        self.player = -1 if self.place is None or self.moves == self.limit else 1 - self.player
        return [sign * reward, -sign * reward]

    def outcome(self):
        return self.place or 0

    def position_key(self):
        return bytes([self.place])

    def move_value(self, place, action, left):
        """The least and the most that the mover gets, as the dice fall."""
        ends, reward = self.graph[place][action]
        if ends == [None] or left == 1:
            return reward, reward
        replies = [[self.move_value(end, a, left - 1) for a in range(3)] for end in ends]
        least, most = np.max(replies, axis=1).T
        return reward - most.max(), reward - least.min()


@pytest.mark.parametrize(("tolls", "limit"), [((0,), 10), ((0, 1, -1), 6)])
def test_cycles_and_a_limit_on_moves_give_no_wrong_proof(tolls, limit):
    for seed in range(15):
        web = Web(seed, tolls, limit=limit)
        result = make_agent(SHARING, playouts=5000, seed=0).search(web)
        truth = [web.move_value(0, action, web.limit)[0] for action in range(3)]
        assert result.proven and result.proven_values.tolist() == truth


def test_nothing_is_proven_of_a_position_that_luck_led_to():
    proofs = 0
    for seed in range(80):
        web = Web(seed, dice=0.15, limit=5)
        agent = make_agent(SHARING, playouts=300, max_return=1, seed=0)
        for action, value in enumerate(agent.search(web).proven_values):
            assert np.isnan(value) or web.move_value(0, action, web.limit) == (value, value)
            proofs += not np.isnan(value) and web.graph[0][action][0] != [None]
    assert proofs > 10


@pytest.mark.kernels
@pytest.mark.parametrize("game", ["hex", "nogo"])
@pytest.mark.parametrize(
    "spec", [SHARING, "mcps:minimax_depth=2,threads=2,parallel=tree,transpositions=true"]
)
def test_it_agrees_with_brute_force(game, spec):
    agent = make_agent(spec, playouts=200_000, seed=0)
    for env, referee in random_positions(game, 4, 15, 7, 9):
        result, truth = agent.search(env), move_values(referee)
        assert result.proven and result.value == truth[result.action] == max(truth.values())
        proven = {a: v for a, v in enumerate(result.proven_values) if not np.isnan(v)}
        assert proven.items() <= truth.items()


def go_value(referee, known):
    """For the mover. Under simple ko, the last two boards are all of the past that matters."""
    if referee.result is not None:
        return referee.result * (1 - 2 * referee.player)
    key = *referee.history[-2:], referee.passes, len(referee.history)
    if key not in known:
        known[key] = max(-go_value(go_after(referee, move), known) for move in referee.legal())
    return known[key]


def go_after(referee, move):
    history, referee.history = referee.history, list(referee.history)
    child, referee.history = after(referee, move), history
    return child


def test_ko_and_the_cap_on_moves_give_no_wrong_proof_in_go():
    draw, known = random.Random(0), {}
    agent = make_agent(SHARING, reuse=True, playouts=200_000, seed=0)
    for _ in range(12):
        env = start("go", board_size=3, komi=0.5, ko="simple", max_moves=11)
        referee = referee_for(env)
        while referee.result is None:
            if len(env.moves) >= 6:
                result = agent.search(env)
                assert result.proven and result.value == go_value(referee, known)
            env.step(move := draw.choice(sorted(referee.legal())[:-1] or [9]))
            referee.play(move)


@pytest.mark.parametrize(
    "make", [lambda: Nim(14), lambda: HookedNim(14), lambda: stock("tictactoe")]
)
def test_a_proof_takes_far_fewer_playouts(make):
    env = begun(make())
    plain, sharing = (
        make_agent(SHARING, transpositions=on, max_return=1, playouts=10**6, seed=0).search(env)
        for on in (False, True)
    )
    assert plain.proven and sharing.proven and sharing.value == plain.value
    assert sharing.playouts < plain.playouts / 2


def test_it_works_with_an_evaluator():
    def evaluator(observations, masks):
        return None, np.zeros(len(masks))

    agent = make_agent("puct:solver=true,transpositions=true", evaluator=evaluator, playouts=20_000)
    for env, referee in random_positions("hex", 4, 5, 8, 9):
        result = agent.search(env)
        assert result.proven and result.value == max(move_values(referee).values())


def test_bad_values_are_refused():
    with pytest.raises(ValueError, match="observation"):
        make_agent("strong:transpositions=state")
    web = Web(0)
    web.position_key = lambda: 3
    with pytest.raises(TypeError, match="must return bytes"):
        make_agent(SHARING).act(web)
