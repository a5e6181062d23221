"""The command, and the convolutional network's learning."""

import json
import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mcps_envs
from benchmarks.new_games import Breakthrough, Gomoku
from mcps_agents import learn, make_agent, play_match
from mcps_agents.learning.convolutions import examples, growth
from mcps_agents.learning.convolutions.examples import ILLEGAL, examples_of
from mcps_agents.learning.convolutions.growth import untrained
from mcps_agents.learning.convolutions.learner import ConvolutionLearner
from mcps_agents.learning.convolutions.survey import survey
from mcps_agents.models import weights as files
from mcps_agents.models.convolutions.network import Network
from mcps_agents.play.entrants import freeze
from mcps_agents.play.games import make_game
from tests.adapters.toys import begun
from tests.cli.conftest import mcps  # noqa: F401
from tests.learning.test_network import plain_forward
from tests.search.brute_force import move_values, random_positions


@pytest.mark.parametrize(
    ("game", "layout", "symmetries"),
    [
        (Breakthrough, (True, "by kind", 3, 0), 1),
        ("connect_four_v3", (False, "by column", 1, 0), 2),
        ("wargame", (False, "by cell", 5, 0), 1),
        ("go:board_size=5", (False, "by cell", 1, 1), 8),
    ],
)
def test_it_finds_how_a_game_lies_on_its_grid(game, layout, symmetries):
    found = survey(make_game(game))
    assert found.board.layout == layout and len(found.symmetries) == symmetries


def test_it_learns_a_game_whose_planes_are_python(tmp_path, monkeypatch):
    def planes(env, state, player, draw=Gomoku.planes):
        assert player in (0, 1)
        return draw(env, state, player)

    monkeypatch.setattr(Gomoku, "planes", planes)
    out = tmp_path / "gomoku.npz"
    options = {"out": out, "games": 0, "workers": 1, "model": "convolutions"}
    with ThreadPoolExecutor(1) as executor:
        assert learn(Gomoku, minutes=0.001, executor=executor, **options) is None
        first = files.load(out)
        learn(Gomoku, minutes=first.seconds / 60 + 0.01, executor=executor, **options)
    second = files.load(out)
    assert second.positions > first.positions > 0
    assert not np.array_equal(second.model.layers[0], first.model.layers[0])
    result = play_match(Gomoku, f"policy:weights={out}", "random", games=2, workers=0)
    assert not result.players[0].forfeits
    assert make_agent(f"strong:weights={out},playouts=50").search(begun(Gomoku())).compiled


def test_the_command_resumes_keeps_other_files_and_reports(mcps, tmp_path):  # noqa: F811
    command = "learn hex:board_size=4 --out w.npz --workers 0 --minutes 0.01"
    report = mcps(f"{command} --games 2")
    assert "no clear gain" in report and "unlearned" in report
    stored = (tmp_path / "w.npz").read_bytes()
    assert json.loads(mcps(f"{command} --games 0 --json"))["match"] is None
    assert "for hex, not for go" in mcps("learn go --out w.npz")
    assert "another form of hex" in mcps("learn hex:board_size=5 --out w.npz")
    assert (tmp_path / "w.npz").read_bytes() == stored
    (tmp_path / "notes.txt").write_text("mine")
    assert "no file of weights" in mcps("learn hex --out notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert "holds n-tuples, not convolutions" in mcps(f"{command} --model convolutions")
    with pytest.raises(
        ValueError, match="with 2 players and 16 actions, and this one has 2 and 121"
    ):
        make_agent("strong:weights=w.npz").search(begun(mcps_envs.make("hex")))


def test_what_it_learns_is_true(tmp_path, monkeypatch):
    """The network must come to agree with a brute-force solver of Hex 4."""
    out, options = tmp_path / "hex.npz", {"games": 0, "workers": 0, "model": "convolutions"}
    learn("hex:board_size=4", out=tmp_path / "first.npz", minutes=0.001, **options)  # compiles
    make_agent("strong:playouts=160").prepare(begun(mcps_envs.make("hex", board_size=4)))
    monkeypatch.setattr(time, "monotonic", time.thread_time)  # a busy machine learns as much
    learn("hex:board_size=4", out=out, minutes=0.15, **options)
    monkeypatch.undo()
    judged, by_network, by_chance = [], [], []
    for env, referee in random_positions("hex", 4, 120, 7, 9):
        position, values = env.compiled_position(), move_values(referee)
        network = Network(files.load(out).model, position, 1)
        network.states[0], network.movers[0] = position.state.base.view("u1"), position.state.player
        network.masks[0, :16] = position.mask
        network.evaluate(1)
        judged.append(np.sign(network.values[0, 0]) == max(values.values()))
        if len(set(values.values())) > 1:
            by_network.append(values[network.priors[0].argmax()] > 0)
            by_chance.append(np.mean([value > 0 for value in values.values()]))
    assert np.mean(judged) > 0.7 and np.mean(by_network) > np.mean(by_chance) + 0.3


@pytest.mark.parametrize(("is_cut", "first_move"), [(False, 1), (True, 1), (False, 0)])
def test_a_value_is_the_lambda_return_up_to_a_move_that_only_explores(is_cut, first_move):
    game = {
        "observations": np.zeros((2, 1, 1)),
        "masks": np.array([[True, True], [False, True]]),
        "policies": np.array([[0.125, 0.875], [0, 1]]),
        "actions": np.array([first_move, 1]),
        "values": np.array([0.5, 1.0]),
        "players": np.array([0, 1]),
        "rewards": np.array([[0, 0], [0, 0] if is_cut else [-2, 2]]),
        "truncated": np.full(2, is_cut),
    }
    found = examples_of(game, np.ones((2, 1)), max_return=2)
    last = 0.5 if is_cut else 0.1 * 0.5 + 0.9
    assert found.values == pytest.approx([0.1 * 0.25 - 0.9 * last if first_move else 0.25, last])
    assert found.policies.tolist() == [[0.125, 0.875], [ILLEGAL, 1]]
    assert found.owners.tolist() == [[127], [-127]]


def test_it_learns_on_several_sizes_and_deepens_as_its_examples_grow(monkeypatch):
    monkeypatch.setattr(growth, "_DEPTHS", {50: 7})
    first, *others = (f"hex:board_size={size}" for size in (4, 3, 5))
    learner, cells = ConvolutionLearner(make_game(first), None, 0, np.random.default_rng(0)), []
    for game in others:
        learner.add_form(make_game(game), freeze(game))
    for seed in range(40):
        learner.add(played := learner.job(freeze(first), 0)(seed))
        learner.train(1, 0, math.inf)
        cells += [game.owners.shape[1] for game in played[1] for _ in game.values]
    model = learner.model()
    assert set(cells) == {9, 16, 25} and 0.35 < 16 * cells.count(16) / sum(cells) < 0.65
    assert (len(model.layers), len(model.for_policy.layers)) == (8, 6)
    assert not np.array_equal(model.layers[-1], model.quick_head)


def test_the_scales_make_room_for_the_numbers_of_every_form():
    small, large = "wargame:board_size=7", "wargame:board_size=8"
    learner = ConvolutionLearner(make_game(small), None, 0, np.random.default_rng(0))
    learner.add_form(make_game(large), freeze(large))
    seen = (env := begun(make_game(large))).observe("player_0")["observation"].reshape(64, -1)
    network = Network(learner.model(), position := env.compiled_position(), 1)
    assert network.inputs(position) * learner.model().ranges == pytest.approx(seen)


def test_a_rescaled_network_answers_as_before():
    rng, found = np.random.default_rng(0), survey(make_game("wargame:board_size=7"))
    before = untrained(found, rng)
    after = growth.rescaled(before, found._replace(ranges=np.full(7, 20, "f"), max_return=4))
    assert after.max_return == 4 and after.ranges.tolist() == [20] * 6 + [48]
    planes = rng.random((2, 2, 7)) * before.ranges
    old, new = (plain_forward(each.layers, planes / each.ranges) for each in (before, after))
    assert new[..., 1:] == pytest.approx(old[..., 1:], abs=1e-6)
    assert 4 * new[..., 0] == pytest.approx(old[..., 0], abs=1e-6)


def test_a_grid_that_is_too_large_is_refused_as_such(monkeypatch):
    monkeypatch.setattr("mcps_agents.models.convolutions.layout.MAX_CELLS", 20)
    with pytest.raises(ValueError, match="its grid seems to exceed 20 cells"):
        survey(make_game("wargame"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"also": "hex:board_size=5"}, "must be a list"),
        ({"also": ["nogo"]}, "forms of hex, not nogo"),
        ({"also": ["hex:swap=true"]}, "its planes or actions are not those of the weights"),
        ({"also": ["hex"], "model": "n-tuples"}, "n-tuples learn only one form"),
    ],
)
def test_other_forms_that_do_not_fit_are_refused_before_a_file_is_written(tmp_path, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        learn("hex:board_size=4", out=tmp_path / "hex.npz", workers=0, **options)
    assert not (tmp_path / "hex.npz").exists()


def test_a_game_is_cut_short_once_the_searches_agree_on_its_winner(monkeypatch):
    env, games = begun(mcps_envs.make("hex", board_size=5)), []
    model = untrained(survey(env), np.random.default_rng(0))
    weights = files.Weights(game="hex", settings="", model=model)
    monkeypatch.setattr(examples, "examples_of", lambda game, *_: games.append(game))
    while len(games) < 20:
        examples.play(freeze("hex:board_size=5"), weights, 0.2, len(games))
    cut = [game for game in games if game["truncated"][0]]
    assert 0 < len(cut) < len(games)
    for game in cut:
        for_first_player = (game["values"] * (1 - 2 * game["players"]))[-4:]
        assert len(for_first_player) == 4 and abs(for_first_player.mean()) > 0.9


def test_a_second_run_on_the_same_file_is_refused(tmp_path):
    out, refusals = tmp_path / "hex.npz", []

    class Meddling(ThreadPoolExecutor):
        def submit(self, *job):
            with pytest.raises(ValueError, match="Another run is writing to") as refusal:
                learn("hex:board_size=4", out=out, minutes=1, games=0, workers=0)
            refusals.append(refusal)
            return super().submit(*job)

    with Meddling(1) as executor:
        learn("hex:board_size=4", out=out, minutes=0.001, games=0, workers=1, executor=executor)
    assert refusals and [path.name for path in tmp_path.iterdir()] == ["hex.npz"]
