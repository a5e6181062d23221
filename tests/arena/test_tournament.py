import math
import time
from pathlib import Path

import pytest

from mcps_agents import MCPSAgent, play_tournament, read_results
from mcps_agents.arena.results import standings
from mcps_agents.arena.tournament import read_plan
from tests.arena.players import Bids
from tests.arena.tools import logged_games, play

ROUND_ROBIN = """\
game = "tests.arena.players:Bids"
games = 10

[players]
low = "script:1"
high = "script:3"
middle = "script:2"
"""
CELLS = """\
games = 2
gauntlet = "new"
openings = "book.txt"

[players]
old = "grave:rho=10"
new = "mcps"
fixed = "uct:playouts=7"
random = "random"

[[cells]]
game = "hex"
sizes = [4, 5]
budgets = ["playouts=10", "seconds=0.001,clock=cpu"]

[[cells]]
game = "go:komi=0.5"
sizes = 5
games = 6
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "book.txt").write_text("b2")
    return tmp_path / "tournament.toml"


def test_a_round_robin_is_rated_and_resumes(file, tmp_path):
    file.write_text(ROUND_ROBIN)
    results = play_tournament(file, workers=0, out=tmp_path / "log")
    high, middle, low = standings(results)
    assert (high["name"], middle["name"], low["name"]) == ("high", "middle", "low")
    assert (middle["against"], middle["games"]) == ({"low": 1, "high": 0}, 20)
    assert high["elo"] == pytest.approx(-low["elo"])
    assert results == read_results(tmp_path / "log")
    assert results == play_tournament(file, workers=0, out=tmp_path / "log")


def test_cells_multiply_out_and_budgets_go_to_those_who_take_them(file):
    file.write_text(CELLS)
    plans = [match.settings for match in read_plan(file)[0]]
    assert len(plans) == (2 * 2 + 1) * 3
    assert [list(plan.players) for plan in plans[:4]] == [
        ["mcps:playouts=10", "grave:rho=10,playouts=10"],
        ["mcps:playouts=10", "uct:playouts=7"],
        ["mcps:playouts=10", "random"],
        ["mcps:seconds=0.001,clock=cpu", "grave:rho=10,seconds=0.001,clock=cpu"],
    ]
    assert [(plan.game, plan.games, plan.openings) for plan in plans[::6]] == [
        ("hex:board_size=4", 2, [[5]]),
        ("hex:board_size=5", 2, [[6]]),
        ("go:komi=0.5,board_size=5", 6, [[16]]),
    ]


def test_the_example_in_the_docs_is_valid(file):
    page = Path(__file__).parents[2] / "docs" / "matches.md"
    file.write_text(page.read_text().split("```toml")[1].split("```")[0])
    assert len(read_plan(file)[0]) == 4 * 3 + 2 * 2


def test_a_file_as_windows_saves_it_reads_the_same(file):
    file.write_text(CELLS)
    clean = [match.settings for match in read_plan(file)[0]]
    file.write_text("# Notes\n\n" + CELLS, encoding="utf-8-sig", newline="\r\n")
    assert [match.settings for match in read_plan(file)[0]] == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gauntlet", "gantlet", "Unknown key 'gantlet'. Did you mean 'gauntlet'"),
        ("sizes = 5", "size = 5", "number 2: Unknown key 'size'. Did you mean 'sizes'"),
        ('= "new"', '= "neww"', "Did you mean 'new'"),
        ("games = 2", "games = two", "line 1"),
        ("games = 2", "games =\u00a02", r"line 1.*'games =\\xa02'"),
        pytest.param("[4, 5]", "[" * 5000, "nested too deeply", id="nesting"),
        ("games = 6", 'games = "6"', "number 2: games must be an integer"),
        ('game = "hex"\n', "", "number 1: The key 'game' is missing"),
        ('game = "hex"', 'game = "hx"', "Did you mean 'hex'"),
        ('"playouts=10"', "10", "budgets must be text"),
        ('"playouts=10"', '"playout=10"', "Did you mean 'playouts'"),
        ("[4, 5]", "[]", "sizes is empty"),
        ("[4, 5]", "[4, 4]", "twice"),
        ('random = "random"', "seed = 3", "Settings go above"),
        ('"mcps"', '"mpcs"', "'new' cannot start.*Did you mean 'mcps'"),
    ],
)
def test_a_bad_file_is_reported_by_line_or_name(file, old, new, message):
    file.write_text(CELLS.replace(old, new))
    with pytest.raises(ValueError, match=message):
        play_tournament(file, workers=0)


def test_the_game_is_made_for_each_player_and_not_for_each_pairing(file, tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(Bids, "close", lambda env: made.append(env))
    players = "\n".join(f"p{n} = 'script:1{' ' * n}'" for n in range(30))
    file.write_text(f'game = "tests.arena.players:Bids"\ngames = 1\n[players]\n{players}')
    assert len(play_tournament(file, workers=0)) == 435
    assert len(made) <= 1 + 30 + 435  # to read the file, to try the players, and to play


def test_a_hundred_players_are_read_quickly(file):
    players = "\n".join(f"p{n} = 'mcps:rho={n}'" for n in range(100))
    file.write_text(f'game = "hex"\nbudgets = "playouts=10"\n[players]\n{players}')
    start = time.process_time()
    assert len(read_plan(file)[0]) == 4950
    assert time.process_time() - start < 5  # comparing every two matches takes several times that


class Plain:
    def __init__(self, playouts=1):
        self.act = MCPSAgent(playouts=playouts).act


def test_a_budget_reaches_a_plain_class_and_must_reach_somebody(tmp_path):
    file = tmp_path / "file.toml"
    text = 'game = "hex"\nbudgets = "playouts=5"\nplayers = ["random", "{}"]'
    file.write_text(text.format("tests.arena.test_tournament:Plain"))
    assert read_plan(file)[0][0].settings.players[1].endswith(":playouts=5")
    file.write_text(text.format("level1"))
    with pytest.raises(ValueError, match="No player takes the budget"):
        read_plan(file)[0]


def test_cells_may_not_overlap(tmp_path):
    (file := tmp_path / "file.toml").write_text(ROUND_ROBIN + "[[cells]]\n[[cells]]\ngames = 2")
    with pytest.raises(ValueError, match="low against high stands twice"):
        read_plan(file)[0]


def bids(*amounts, **keys):
    players = {f"p{n}": (lambda observation, mask, n=n: n) for n in amounts}
    return {"game": Bids, "games": 4, "players": players} | keys


def test_a_dict_with_an_anchor_and_several_gauntlet_players():
    results = play_tournament(bids(0, 1, 2, 3, gauntlet=["p1", "p3"], anchor="p0"), workers=0)
    scores = [(row["player"], row["opponent"], row["score"]) for row in results.rows()]
    assert scores == [("p1", "p0", 1), ("p1", "p2", 0), ("p3", "p0", 1), ("p3", "p2", 1)]
    rated = {row["name"]: row for row in results.standings()}
    assert (rated["p0"]["elo"], rated["p0"]["margin"]) == (0, 0)
    for row in standings(results):
        assert row["elo"] - rated[row["name"]]["elo"] == pytest.approx(
            standings(results)[-1]["elo"]
        )
    with pytest.raises(ValueError, match="Unknown anchor 'p9'"):
        play_tournament(bids(0, 1, anchor="p9"))


def test_the_margin_against_an_anchor_is_that_of_a_difference():
    (other, _) = play_tournament(bids(0, 1, anchor="p0"), workers=0).standings()
    # The second pair repeats the first. That leaves 2.5 points in 3 games, with the added draw.
    assert other["elo"] == pytest.approx(400 * math.log10(5))
    assert other["margin"] == pytest.approx(1.96 * 173.72 / math.sqrt(3 * 5 / 6 / 6), rel=1e-3)


def test_new_players_join_an_old_log(tmp_path):
    log = tmp_path / "log"
    old = play_tournament(bids(1, 3), workers=0, out=log)
    before = log.read_bytes()
    results = play_tournament(bids(0, 1, 2, 3), workers=0, out=log)
    assert log.read_bytes().startswith(before)
    assert log.read_text().count('"type":"game"') == 6 * 4
    assert results[4] == old[0] and results[4].rows() == old[0].rows()
    assert sorted(map(str, read_results(log))) == sorted(map(str, results))
    assert play_tournament(bids(0, 1, 2, 3), workers=0, out=log) == results
    for plan, message in [(bids(1, 3), "has 6 matches"), (bids(0, 1, 2, 3, seed=1), "seed was")]:
        with pytest.raises(ValueError, match=message):
            play_tournament(plan, workers=0, out=log)
    log.write_text(log.read_text().replace('"version":2', '"version":3'))
    with pytest.raises(ValueError, match="version 3 log"):
        read_results(log)


def test_groups_that_never_met_are_rated_apart():
    results = play_tournament({"cells": [bids(0, 1), bids(2, 3)]}, workers=0)
    groups = [(row["name"], row["group"]) for row in results.standings()]
    assert groups == [("p1", 0), ("p0", 0), ("p3", 1), ("p2", 1)]
    assert "2 groups never met" in str(results)


def test_a_result_gives_the_games_that_it_counts(tmp_path, monkeypatch):
    kept, logged = (play(games=6, out=out) for out in (None, tmp_path / "log"))
    assert kept.rows() == logged.rows() == read_results(tmp_path / "log")[0].rows()
    in_log = [(game["score"], game["moves"]) for game in logged_games(tmp_path / "log")]
    assert [(row["score"], row["moves"]) for row in kept.rows()] == in_log
    assert play(games=2, out=tmp_path / "log").rows() == kept.rows()[:2]
    monkeypatch.setattr("mcps_agents.arena.match.MOST_STORED", 3)
    with pytest.raises(ValueError, match="Give it out="):
        play(games=4).rows()
