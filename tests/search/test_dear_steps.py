"""Searching a Python env with few steps: kept positions, skipped observations and pacing."""

import warnings

import gymnasium
import numpy as np
import pytest

from mcps_adapters.python.game import SteppedGame
from mcps_adapters.python.kept import KeptGame
from mcps_adapters.python.root import CopiedRoot
from mcps_adapters.settings import Settings
from mcps_agents import make_agent
from mcps_agents.search.budget import CLOCKS
from mcps_agents.search.extensions.pacing.choice import best_by_evidence
from mcps_agents.search.result import Estimate
from tests.search.dear import Alone, Cliff, Meter, Race, Siege, Slots, started


@pytest.fixture(autouse=True)
def _steps_as_seconds(monkeypatch):
    def counted(game, restart=KeptGame.restart):
        Meter.restarts += 1
        restart(game)

    monkeypatch.setitem(CLOCKS, "wall", Meter.clock)
    monkeypatch.setattr(KeptGame, "restart", counted)


def ready(text, env, **options):
    agent = make_agent(text, **{"seed": 0, "allow_peeking": True} | options)
    agent.prepare(started(env))
    Meter.steps = Meter.observations = 0
    return agent


def even(observations, masks):
    return None, np.zeros(len(masks))


@pytest.mark.parametrize("text", ["strong", "uct:solver=true,transpositions=true"])
def test_kept_positions_give_the_same_search_in_fewer_steps(text, monkeypatch):
    env = Race(22)
    kept, steps = ready(text, env, playouts=300).search(env), Meter.steps
    monkeypatch.setattr(CopiedRoot, "new_game", lambda root, how: SteppedGame(root, how))
    plain = ready(text, env, playouts=300).search(env)
    assert steps < Meter.steps
    assert kept.visits.tolist() == plain.visits.tolist()
    assert kept.direct.mean == pytest.approx(plain.direct.mean)


def test_with_an_evaluator_a_simulation_costs_few_steps_however_deep_it_goes():
    def first_move_is_best(observations, masks):
        return masks * np.array([0.98, 0.01, 0.01]), np.zeros(len(masks))

    env = Race(1_000)
    result = ready("puct:batch_size=1", env, playouts=200, evaluator=first_move_is_best).search(env)
    assert result.mean_depth > 20 and Meter.steps < 3 * result.playouts


class LateDie(Alone):
    """The third step rolls a die, and ends the game."""

    action_space = gymnasium.spaces.Discrete(1)

    def pay(self, action):
        return (float(self.np_random.integers(1, 7)), True) if self.time == 3 else (0.0, False)


def test_a_move_that_draws_chance_is_neither_kept_nor_proven():
    env = LateDie()
    result = ready("strong", env, playouts=400).search(env)
    assert result.playouts == 400 and not result.proven
    assert result.value == pytest.approx(3.5, abs=0.3)


def test_a_mark_returns_to_the_same_position_after_chance_with_fresh_chance():
    env = started(Slots())
    root = make_agent("uct", allow_peeking=True).searcher.open(env)
    game, later = root.new_game(Settings(proves=True)), set()
    game.load(root)
    with game.searching():
        game.restart()
        for _ in range(50):
            game.play(0)
        game.mark(0)
        game.publish()
        earned, Meter.steps = game.frame.returns[0], 0
        for _ in range(5):
            game.play(1)
            game.publish()
            later.add(game.frame.returns[0])
            game.rewind(0)
            game.publish()
            assert (game.observe(), game.frame.returns[0]) == (50, earned)
        assert not game.frame.certain and len(later) == Meter.steps == 5


class Reads(Slots):
    """From a given time on, it pays by its observation."""

    def __init__(self, since):
        self.since = since

    def pay(self, action):
        return (float(self._get_obs() > 0) if self.time >= self.since else 1.0), self.time == 40


class CountsItsViews(Slots):
    views = 0

    def _get_obs(self):
        self.views += 1
        return super()._get_obs()

    def pay(self, action):
        return float(self.views > self.time - 1), self.time == 40


@pytest.mark.parametrize(
    ("env", "skips"), [(Reads(99), True), (Reads(0), False), (CountsItsViews(), False)]
)
def test_an_observation_is_skipped_only_if_that_changes_nothing(env, skips):
    result = ready("uct", env, playouts=20).search(env)
    assert result.value == 40
    assert (Meter.observations < Meter.steps / 4) == skips


def test_an_env_that_reads_its_observation_only_late_gets_it_from_then_on():
    env = Reads(30)
    agent = ready("uct", env, playouts=20)
    agent.act(env)
    assert agent.search(env).direct.mean.tolist() == [40, 40, 40]


def test_the_look_for_a_win_in_one_move_needs_no_masks():
    env = Race(3)
    assert ready("strong", env, playouts=5, max_return=1).act(env) == 2
    assert Meter.observations <= 2


@pytest.mark.filterwarnings("ignore:This env is so slow")
@pytest.mark.parametrize("make", [Slots, lambda: Race(5_000)])
@pytest.mark.parametrize("text", ["uct", "strong", "mcps with an evaluator", "strong with one"])
def test_seconds_are_kept_to_within_a_few_steps(text, make):
    env, options = make(), {"evaluator": even} if " " in text else {}
    options |= {"batch_size": 2} if text.startswith("mcps") else {}
    agent = ready(text.split()[0], env, seconds=50, **options)
    for _ in range(3):
        Meter.steps = 0
        env.step(agent.act(env))
        assert 30 < Meter.steps < 54


def test_too_few_playouts_are_mentioned_once():
    env = Race(5_000)
    agent = ready("uct", env, seconds=50)
    with pytest.warns(UserWarning, match="fewer playouts.*docs/porting.md") as caught:
        agent.act(env), agent.act(env)
    assert len(caught) == 1 and caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        ready("uct", env, playouts=1, seconds=9_999).act(env)
        ready("uct", env := Race(9), seconds=200).act(env)
        ready("strong", env := Race(1), seconds=200).act(env)


@pytest.mark.filterwarnings("ignore:This env is so slow")
def test_the_horizon_follows_the_steps_that_a_move_buys():
    def play(seconds, moves, **options):
        agent, right = ready("strong", env := Slots(), seconds=seconds, **options), 0
        for _ in range(moves):
            result = agent.search(env)
            right += result.action == (env.time + 1) % 3
            env.step(result.action)
        return right / moves, seconds / result.playouts

    (right, length), (_, longer) = play(150, 30), play(1_500, 2)
    assert right > 0.6 and 4 < length < 12 and longer > 2 * length
    assert play(150, 30, pacing=False)[0] < 0.6
    assert play(150, 2, horizon=30)[1] > 30


def test_a_budget_of_playouts_is_not_paced():
    env = Siege(5)
    paced, plain = (
        ready("strong", env, playouts=40, seconds=9_999, pacing=each).search(env)
        for each in (True, False)
    )
    assert paced.visits.tolist() == plain.visits.tolist() and paced.value == plain.value


def captures(env, seconds, moves):
    """In how many of its turns `strong` takes a piece, against a player who never does."""
    agent, count = ready("strong", env, seconds=seconds), 0
    for _ in range(moves):
        count += (action := agent.act(env)) == env.capture()
        env.step(action)
        env.step((env.capture() + 1) % 4)
    return count


@pytest.mark.filterwarnings("ignore:This env is so slow")
def test_material_guides_a_game_whose_end_no_playout_reaches():
    assert captures(Siege(300), 200, 12) >= 10


class SiegeWithHistory(Siege):
    """It shows its last four boards, of which none is there before the first move."""

    def start(self):
        super().start()
        self.past = [[0, 0]] * 4

    def move(self, mover, action):
        gain = super().move(mover, action)
        self.past = [self.pieces[:], *self.past[:3]]
        return gain

    def board(self):
        return (np.arange(400)[:, None] < np.ravel(self.past)).astype(np.int8).reshape(20, 20, 8)


@pytest.mark.filterwarnings("ignore:This env is so slow")
def test_planes_of_history_are_no_material():
    agent = ready("strong", env := SiegeWithHistory(300), seconds=400)
    assert agent.decide(env).planner.game.pace.estimate.weights.tolist() == [1, -1] + [0] * 6


def test_material_is_not_trusted_where_the_results_go_against_it():
    agent = ready("strong", env := Siege(4, prize=-1), seconds=400)
    paces = [agent.decide(env).planner.game.pace for _ in range(12)]
    assert paces[-1].estimate is None and paces[-1].horizon is None


@pytest.mark.parametrize("budget", [{"seconds": 60}, {"playouts": 12}])
def test_a_loss_that_every_playout_meets_is_put_off(budget):
    agent = ready("strong", env := Cliff(), **budget)
    assert not any(env.step(agent.act(env))[2] for _ in range(25))


def test_among_few_playouts_the_evidence_counts_and_not_the_visits():
    direct = Estimate(np.array([0.0, 1.0, -1.0, np.nan]), np.array([2, 1, 1, 0]))
    amaf = Estimate(np.array([0.0, 0.0, -1.0, 1.0]), np.array([2, 4, 2, 3]))
    assert best_by_evidence(direct, amaf, np.arange(4)) == 3
    assert best_by_evidence(direct, amaf, np.array([0, 2])) == 0


class Ambush(Race):
    """After any first move but one, the opponent's move 7 wins. Otherwise it goes on and on."""

    size = 20

    def start(self):
        self.total, self.is_exposed = 0, False

    def legal(self):
        return [*range(self.size)]

    def move(self, mover, action):
        self.total += 1
        self.is_exposed |= self.total == 1 and action != self.goal
        return 1 if self.is_exposed and (self.total, action) == (2, 7) else None


@pytest.mark.filterwarnings("ignore:This env is so slow")
@pytest.mark.parametrize("safe", [0, 5, 11, 19])
def test_the_only_safe_move_is_found_before_playouts_take_the_time(safe):
    assert ready("strong", env := Ambush(safe), seconds=300).act(env) == safe


def test_wins_are_found_without_max_return_but_not_called_proofs():
    agent = ready("strong", env := Race(6), seconds=500)
    agent.act(env)
    result = agent.search(env)
    assert result.action == 1 and result.seconds < 400  # it leaves four, and stops early
    assert not result.proven and np.isnan(result.proven_values).all()


class Jackpot(Race):
    """Only a game of twelve single steps pays more than 1."""

    def start(self):
        self.total = self.moves = 0

    def move(self, mover, action):
        self.moves += 1
        return (gain := super().move(mover, action)) and gain * (5 if self.moves == 12 else 1)


def test_a_larger_win_than_any_before_is_no_error():
    agent = ready("strong", env := Jackpot(12), seconds=300)
    for _ in range(11):
        agent.act(env)
        env.step(0)
    assert agent.search(env).value == 5
