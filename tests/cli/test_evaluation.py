import json
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image

from tests.arena.tools import HEX, play

AGENT = "--agent mcps:playouts=200"
RECORD = "(;GM[11]SZ[4]PB[A]PW[D]RE[W+];B[a1];W[d1];B[a2];W[d2];B[a3];W[d3];B[b1];W[a4])"


def test_ratings_gather_in_a_log_and_are_drawn(mcps):
    line = "rate hex:board_size=7 --max-games 4 --workers 0 --out log"
    assert "Nearest level: random" in mcps(f"{line} level1")
    text = mcps(f"{line} random --name $new^^$ --plot plot.png")
    assert "level1 " in text and "$new^^$" in text and mcps("report log") == text
    assert [r["games"] for r in json.loads(mcps("report log --json"))["ratings"]] == [4, 4]
    assert Image.open("plot.png").width > 500


def test_checkpoints_are_drawn_by_their_steps_with_a_band_across_runs(mcps, monkeypatch):
    line = "rate hex:board_size=7 random random random --max-games 8 --workers 0 --out log"
    mcps(f"{line} --run a --step 0 --step 10 --step 1e3")
    text = mcps(f"{line} --run b --step 2000 --step 5 --step 500 --seed 1")
    assert "random, run b, step 2,000" in text
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    ratings = json.loads(mcps("report log --json --plot plot.png"))["ratings"]
    elo = {rating["step"]: rating["elo"] for rating in ratings}
    axes = figures[0].axes[0]
    curves = {tuple(line.get_xdata()): line.get_ydata() for line in axes.lines}
    assert list(curves[5, 500, 2000]) == [elo[5], elo[500], elo[2000]]
    at_5 = (elo[0] + elo[10]) / 2, elo[5]
    assert curves[5, 10, 500, 1000][0] == pytest.approx(sum(at_5) / 2)
    band = axes.collections[0].get_paths()[0].vertices
    assert sorted({y for x, y in band if x == 5}) == pytest.approx(sorted(set(at_5)))


def test_ratings_of_two_games_share_no_table_and_no_mean(mcps, monkeypatch):
    for size in 5, 7:
        checkpoints = f"random random --step 0 --step 1 --run on{size}"
        mcps(f"rate hex:board_size={size} {checkpoints} --max-games 2 --workers 0 --out log{size}")
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    small, large = mcps("report log5 log7 --plot plot.png").split("hex:board_size=7")
    assert "on5" in small and "on7" not in small and "on5" not in large
    assert "different games" in large
    keys = [[key.get_text() for key in axes.get_legend().texts] for axes in figures[0].axes]
    assert keys == [["on5"], ["on7"]]


def test_a_report_takes_an_anchor(mcps):
    play(names=["a", "b"], out="one")
    play(names=["b", "c"], out="two", seed=1)
    rated = json.loads(mcps("report one two --anchor c --json"))["standings"]
    assert [row["elo"] for row in rated if row["name"] == "c"] == [0]


def test_a_log_its_sgf_and_its_moves_get_one_review(mcps):
    (game,) = play(games=1, out="log").rows()
    mcps("replay log --sgf g.sgf")
    sources = "log", "g.sgf --html page.html", f"{HEX} --moves '{game['moves']}'"
    found = [json.loads(mcps(f"review {source} {AGENT} --workers 0 --json")) for source in sources]
    first, *others = ([move["played_value"] for move in each["moves"]] for each in found)
    assert len(first) == game["length"] and others == [first, first]
    assert Path("page.html").read_text("utf-8").startswith("<!doctype html>")
    names, rules, *boards, _ = mcps("replay g.sgf").splitlines()
    assert rules == "Read as hex 4x4" and [names, *boards] == mcps("replay log").splitlines()[:-1]


@pytest.mark.parametrize("moves", ["1. a1 d1 2.a2", "['a1', 'd1', 'a2']", "\ufeffA1,d1;\r\na2 "])
def test_moves_are_read_as_people_paste_them(mcps, moves):
    found = json.loads(mcps(f'review {HEX} --moves "{moves}" {AGENT} --workers 0 --json'))
    assert [row["move"] for row in found["moves"]] == ["a1", "d1", "a2"]


def test_analyze_shows_a_policy_beside_the_planner_in_an_sgf_file(mcps):
    Path("g.sgf").write_text(RECORD)
    line = f"analyze g.sgf --before 7 {AGENT},solver=true --policy script:b1"
    found = json.loads(mcps(f"{line} --json"))
    assert (found["move"], found["policy"]["move"], found["policy"]["best_value"]) == (
        "a4",
        "b1",
        1,
    )
    assert "The policy plays b1" in mcps(line)


@pytest.mark.parametrize("command", ["replay", f"analyze {AGENT}", f"review {AGENT} --workers 0"])
def test_a_records_komi_is_shown_and_can_be_replaced(mcps, command):
    Path("g.sgf").write_bytes("(;SZ[5]KM[375]RU[Chinese]PB[柯洁];B[cc])".encode("gbk"))
    assert "--encoding" in mcps(f"{command} g.sgf")
    assert "Read as go 5x5, komi 7.5\n" in mcps(f"{command} g.sgf --encoding gbk")
    assert "Read as go 5x5, komi 0.5\n" in mcps(f"{command} g.sgf --encoding gbk --komi 0.5")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("analyze missing.sgf", "is no file"),
        ("analyze g.sgf --before 12", "--before"),
        ("analyze hex --before 2", "need a file"),
        (f"analyze g.sgf {AGENT} --policy script:a1", "a1 is illegal"),
        ("replay g.sgf --index 1", "has no game 1"),
        ("review g.sgf --html g.sgf", "would overwrite"),
        ("review g.sgf --html no/page.html", "Cannot write"),
        ("rate hex random level1 --name a", "--name"),
        ("rate hex random level1 --step 1", "--step"),
        ("rate hex random random --step 1 --step 1.0", "each player once"),
    ],
)
def test_mistakes_get_a_message(mcps, line, message):
    Path("g.sgf").write_text(RECORD)
    assert message in mcps(line)
