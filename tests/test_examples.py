"""The examples that need no other trainer run. `tests/rl/trainers.py` has the others."""

import re

import pytest

from examples import puct_network
from mcps_agents import League


def test_a_network_trained_on_self_play_helps_puct(capsys):
    puct_network.main(training_games=150, match_games=30)
    score = re.search(r"scores ([\d.]+)% .* against puct", capsys.readouterr().out)
    assert float(score[1]) > 65


def test_a_torch_network_goes_from_a_league_to_a_search(tmp_path, capfd):
    torch = pytest.importorskip("torch")
    from examples import league as example

    threads, folder = torch.get_num_threads(), tmp_path / "run"
    example.main(folder, rounds=2, seconds=0.01, games=2, precision=300)
    torch.set_num_threads(threads)
    printed = capfd.readouterr().out
    ratings = re.findall(r"([\d,]+ steps): Elo", printed)
    assert ratings == ["8,192 steps", "16,384 steps"] and "Inside a search" in printed
    league = League.load(folder / "run.league")
    assert all(name in league for name in ratings) and league["sparring"].games > 0
    assert {path.suffix for path in folder.iterdir()} >= {".png", ".html", ".pt2"}
