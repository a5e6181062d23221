"""Learning games that bring nothing for its sake."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mcps_envs
from benchmarks.new_games import Breakthrough, Gomoku
from mcps_agents import learn, make_agent, play_match
from mcps_agents.learning.survey import survey
from mcps_agents.models import weights as files
from mcps_agents.play.games import make_game
from tests.adapters.test_own_compiled_game import DiceEnv
from tests.adapters.toys import begun
from tests.cli.conftest import mcps  # noqa: F401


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


@pytest.mark.parametrize(
    ("game", "reason"),
    [("CartPole-v1", "compiled game"), ("leduc_holdem_v4", "hides"), (DiceEnv, "two players")],
)
def test_a_game_that_it_cannot_serve_is_told_why(tmp_path, game, reason):
    with pytest.raises(ValueError, match=reason):
        learn(game, out=tmp_path / "weights.npz")
    assert not list(tmp_path.iterdir())


def test_it_learns_a_game_whose_planes_are_python(tmp_path, monkeypatch):
    def planes(env, state, player, draw=Gomoku.planes):
        assert player in (0, 1)
        return draw(env, state, player)

    monkeypatch.setattr(Gomoku, "planes", planes)
    out = tmp_path / "gomoku.npz"
    options = {"out": out, "games": 0, "workers": 1}
    with ThreadPoolExecutor(1) as executor:
        assert learn(Gomoku, minutes=0.001, executor=executor, **options) is None
        first = files.load(out)
        learn(Gomoku, minutes=first.seconds / 60 + 0.01, executor=executor, **options)
    second = files.load(out)
    assert second.positions > first.positions > 0
    assert not np.array_equal(second.layers[0], first.layers[0])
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
    assert make_agent("strong:weights=w.npz").search(begun(mcps_envs.make("hex"))).playouts
