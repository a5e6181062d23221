"""Learning every kind of env, judged by what is known to be best there."""

import copy
import dataclasses
import shutil
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from mcps_agents import learn, make_agent, play_match
from mcps_agents.learning import course, run, trials
from mcps_agents.learning.ntuples.games import Dealer
from mcps_agents.learning.ntuples.survey import first_model
from mcps_agents.models import weights as files
from mcps_agents.play.entrants import freeze
from mcps_agents.play.games import make_game
from mcps_envs.games import tunings
from tests.adapters.test_own_compiled_game import ROLL, DiceEnv
from tests.adapters.toys import Nim, begun, stock, tictactoe_values


@pytest.fixture
def learned(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "monotonic", time.thread_time)  # a busy machine learns as much

    def learned(game, seconds, **options):
        out = tmp_path / "weights.npz"
        learn(game, out=out, minutes=seconds / 60, games=0, workers=0, **options)
        return out

    return learned


class SeenNim(Nim):
    def observation_space(self, agent):
        return spaces.Dict(observation=spaces.Discrete(11), action_mask=spaces.MultiBinary(3))


class Corridor(gymnasium.Env):
    """Action 0 does nothing. 1 and 2 lead on, and earn a million if they match a lamp."""

    observation_space = spaces.Dict(lamp=spaces.MultiBinary(1), place=spaces.Discrete(5))
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.lamp = 0, int(self.np_random.integers(2))
        return self.seen(), {}

    def step(self, action):
        if action == 0:
            return self.seen(), 0.0, False, False, {}
        reward = 1e6 * (action == 1 + self.lamp) - 5e6 * (self.place == 3)  # the end is bitter
        self.place, self.lamp = self.place + 1, int(self.np_random.integers(2))
        return self.seen(), reward, self.place == 4, False, {}

    def seen(self):
        return {"place": self.place, "lamp": np.int8([self.lamp])}


def test_a_python_env_of_two_players(learned):
    out = learned(SeenNim, 2)
    for player in "policy:temperature=0", "strong:playouts=3", "alphabeta:depth=1":
        agent = make_agent(player, weights=out)
        assert [agent.act(begun(SeenNim(n))) for n in (1, 2, 3, 5, 6, 7)] == [1, 2, 3] * 2


class DearMasks(SeenNim):
    allow_side_effects, masks, seconds = True, 0, 0.002

    def observe(self, agent):
        if agent == self.agent_selection:
            DearMasks.masks += 1
            until = time.thread_time() + DearMasks.seconds
            while time.thread_time() < until:
                pass
        return super().observe(agent)


class Blinkered(DearMasks):
    def observe(self, agent):
        return super().observe(agent) | (
            {} if agent == self.agent_selection else {"observation": 0}
        )


def test_a_dear_mask_is_made_only_where_a_move_is_to_be_chosen(learned, monkeypatch):
    learned(DearMasks, 0.1)
    monkeypatch.setattr(DearMasks, "seconds", 0)  # the model is chosen, and now needs many games
    out = learned(DearMasks, 4)
    assert files.load(out).model.glances
    for player in "policy:temperature=0", "strong:playouts=3", "alphabeta:depth=1":
        agent = make_agent(player, weights=out)
        assert [agent.act(begun(DearMasks(n))) for n in (1, 2, 3, 5, 6, 7)] == [1, 2, 3] * 2
    agent, env = make_agent("strong:playouts=3", weights=out), begun(DearMasks(10))
    agent.act(env)
    DearMasks.masks = 0
    assert agent.search(env).playouts == 3 > DearMasks.masks


@pytest.mark.parametrize("kind", [SeenNim, Blinkered])
def test_a_glance_must_be_cheaper_and_tell_as_much(kind):
    assert not first_model(Dealer(kind()), np.random.default_rng(0)).glances


def test_a_gymnasium_env_with_chance_huge_rewards_and_an_idle_move(learned, tmp_path):
    out = learned(Corridor, 3, plot=tmp_path / "curve.png")
    assert files.load(out).model.has_idle_moves
    assert files.load(out).curve[-1].mean > -2.5e6  # chance gets -3e6, and the best play -1e6
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    for player in "policy:temperature=0", "strong:playouts=30":
        agent = make_agent(player, weights=out)
        result = play_match(Corridor, agent, "random", games=4, max_moves=9, workers=0)
        assert {row["return"] for row in result.rows()} == {-1e6}
    with pytest.raises(TypeError, match=r"agent.choose\(observation"):
        make_agent("policy", weights=out).act(begun(Corridor()))


def test_a_compiled_game_of_three_players_with_dice(learned):
    """To roll is worth 9, and to settle 6."""
    out, env = learned(DiceEnv, 1), begun(DiceEnv())
    result = make_agent("strong:playouts=300,seed=0", weights=out).search(env)
    assert result.planner == "best-first search" and result.action == ROLL and not result.proven
    assert result.direct.mean[:2] == pytest.approx([6, 9], abs=0.7)
    env.step(ROLL)
    [roll] = env.observe("player_0")["observation"]
    assert make_agent("policy:temperature=0", weights=out).act(env) == roll


def test_an_openspiel_game(learned):
    pyspiel = pytest.importorskip("pyspiel")
    out, state = learned("openspiel:tic_tac_toe", 4), pyspiel.load_game("tic_tac_toe")
    state = state.new_initial_state()
    for action in 0, 3, 1, 4:
        state.apply_action(action)
    policy = make_agent("policy", weights=out)
    assert policy.act(state) in state.legal_actions()
    assert play_match("openspiel:tic_tac_toe", policy, "random", games=300, workers=0).score > 0.6
    assert make_agent("strong:playouts=20", weights=out).search(state).proven
    with pytest.raises(ValueError, match="for openspiel:tic_tac_toe, not for openspiel:nim"):
        make_agent("strong", weights=out).act(begun(make_game("openspiel:nim")))


def test_its_values_come_to_agree_with_a_solver(learned):
    agent, rng = make_agent("alphabeta:depth=1", weights=learned("tictactoe_v3", 2)), np.random
    is_right = []
    for _ in range(100):
        env = stock("tictactoe", rng.default_rng().permutation(9)[:3].tolist())
        values = tictactoe_values(tuple(env.unwrapped.board.squares))
        is_right.append(values[agent.act(env)] == max(values.values()))
    assert np.mean(is_right) > 0.95


class Riddle(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.answer = int(self.np_random.integers(2))
        return 0, {}

    def step(self, action):
        return 0, float(action == self.answer), True, False, {}


class Wordy(Corridor):
    observation_space = spaces.Dict(lamp=spaces.Text(5), place=spaces.Discrete(5))


class Vast(Corridor):
    observation_space = spaces.Box(0, 255, (210, 160, 3), np.uint8)


class Noisy(Corridor):
    observation_space = spaces.Box(0, 255, (36, 36), np.uint8)

    def seen(self):
        return self.np_random.integers(256, size=(36, 36), dtype=np.uint8)


class Mistaken(Corridor):
    observation_space = spaces.Discrete(5)


@pytest.mark.parametrize(
    ("game", "options", "reason"),
    [
        ("leduc_holdem_v4", {"model": "n-tuples"}, "hides information"),
        ("Pendulum-v1", {}, "ontinuous"),
        (Wordy, {}, "of the kind Text"),
        (Vast, {}, "100,800 numbers"),
        (Noisy, {}, "more than 16,384 levels"),
        (Riddle, {"model": "n-tuples"}, "with n-tuples, as it hides information"),
        (Corridor, {"plot": "curve.xyz"}, "xyz"),
        (Mistaken, {}, "2 numbers, where its space has 1"),
        (DiceEnv, {"model": "convolutions"}, "with convolutions, as it is no game of two players"),
        (DiceEnv, {"model": "trees"}, "model"),
    ],
)
def test_a_game_that_it_cannot_learn_is_told_why(tmp_path, monkeypatch, game, options, reason):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((ValueError, TypeError), match=reason):
        learn(game, out=tmp_path / "weights.npz", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("model", "search"),
    [("convolutions", "mcps"), ("n-tuples", "mcps"), ("n-tuples", "best-first")],
)
def test_the_model_and_the_search_that_win_their_trials_are_kept(
    learned, monkeypatch, model, search
):
    def play(self, first, second, seconds, stops_early=True):
        if second is None:
            return trials.Score(4, 0.75)
        wins = first.model.name == model and (first.search == search or second.model.name != model)
        return trials.Score(20, float(wins))

    monkeypatch.setattr(trials.Trials, "play", play)
    monkeypatch.setattr(course, "_SHORTEST_RACE", 0.1)
    weights = files.load(learned("hex:board_size=4", 1))
    assert (weights.model.name, weights.search, weights.raced_for) == (model, search, 1)
    assert weights.curve and weights.curve[0][1:] == (4, 0.75)
    assert not course.is_race_due(weights, 4) and course.is_race_due(weights, 60)


def test_a_stored_model_is_not_given_up_for_a_narrow_loss(learned, monkeypatch):
    learned("hex:board_size=4", 0.1)
    monkeypatch.setattr(trials.Trials, "play", lambda *_, **__: trials.Score(20, 0.55))
    monkeypatch.setattr(course, "_SHORTEST_RACE", 0.1)
    seconds = 2.1 * files.load(learned("hex:board_size=4", 0.1)).seconds + 0.5
    weights = files.load(learned("hex:board_size=4", seconds))
    assert weights.model.name == "n-tuples" and weights.raced_for == pytest.approx(seconds)


@pytest.mark.parametrize(
    "games",
    [("FrozenLake-v1", "FrozenLake8x8-v1"), ("openspiel:pig(winscore=5)", "openspiel:pig")],
)
def test_only_the_same_form_of_a_game_learns_on_in_its_file(learned, games):
    if games[0].startswith("openspiel"):
        pytest.importorskip("pyspiel")
    before = files.load(learned(games[0], 0.1))
    assert files.load(learned(games[0], before.seconds + 0.1)).positions > before.positions
    with pytest.raises(ValueError, match="another form"):
        learned(games[1], 60)


def test_the_match_of_a_finished_file_is_sized_by_learned_games(learned, monkeypatch):
    class Ledge(Corridor):
        def step(self, action):
            self.place += 1
            return self.seen(), float(action == 1), action != 1 or self.place == 500, False, {}

        def seen(self):
            return {"place": 0, "lamp": np.int8([0])}

    out = learned(Ledge, 0.5)
    monkeypatch.setattr(run.match, "play_match", lambda *_, games, **__: games)
    assert learn(Ledge, out=out, minutes=0.001, workers=0) < 50


def test_each_random_game_has_its_own_chance():
    dealer, rng, lamps = Dealer(Corridor()), np.random.default_rng(0), set()
    for _ in range(20):
        dealer.deal(rng)
        with dealer.game.searching():
            dealer.game.restart()
            dealer.game.play(1)
            lamps.add(int(dealer.game.observe()["lamp"][0]))
    assert lamps == {0, 1}


def test_players_who_never_earn_anything_are_not_taken_for_opponents():
    class Unpaid(SeenNim):
        def step(self, action):
            super().step(action)
            self.rewards = dict.fromkeys(self.rewards, 0)

    def outputs(env):
        return first_model(Dealer(env), np.random.default_rng(0)).tables.entries.shape[1]

    assert (outputs(Unpaid()), outputs(SeenNim())) == (2, 1)


@pytest.mark.parametrize("weight", [np.nan, 2e3])
def test_a_model_that_has_diverged_does_not_replace_its_file(learned, weight):
    out = learned(SeenNim, 0.1)
    before, weights = out.read_bytes(), copy.deepcopy(files.load(out))
    weights.model.policy.hidden[0, 0, 0] = weight
    with pytest.raises(ValueError, match="not fit to be saved"):
        weights.save(out)
    assert out.read_bytes() == before


def test_a_trial_finds_the_stronger_side():
    game, weights = "hex:board_size=7", files.load(tunings.HEX["weights"])
    head = -weights.model.layers[-1]  # it prefers the worst moves
    model = dataclasses.replace(weights.model, layers=(*weights.model.layers[:-1], head))
    rng, pool = np.random.default_rng(0), trials.Pool(0)
    judge = trials.Trials(freeze(game), make_game(game), pool, 1, rng)
    judge.play(weights, None, 0.0)  # compiles
    score = judge.play(weights, dataclasses.replace(weights, model=model), 2, stops_early=False)
    assert score.games >= 10 and score.mean > 0.7


def test_weights_of_the_first_format_are_learned_further(learned, tmp_path):
    [stored] = Path(__file__).parents[1].glob("released/f59f4b7/*.npz")
    before = files.load(shutil.copy(stored, tmp_path / "weights.npz"))
    assert np.load(stored)["version"] == 1
    after = files.load(learned("hex", before.seconds + 0.5))
    assert after.model.name == "convolutions" and after.positions > before.positions
