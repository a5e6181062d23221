import json
import os
import pty
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from PIL import Image
from sgfmill import sgf, sgf_moves

from mcps_agents.cli import app
from tests.arena.players import Bids
from tests.arena.test_tournament import ROUND_ROBIN
from tests.arena.tools import HEX, MCPS_COMMAND, logged_games, play

MATCH = f"match {HEX} mcps:playouts=50 random --games 4 --workers 0"


def test_match_and_report_say_the_same(mcps):
    text = mcps(f"{MATCH} --out log --names [bold]new old")
    assert re.search(r"Score [\d.]+%, 95% interval [\d.]+% to [\d.]+%", text)
    assert text.startswith("[bold]new against old")
    assert mcps("report log") == text
    data = json.loads(mcps("report log --json"))
    assert data["games"] == data["wins"] + data["draws"] + data["losses"] == 4
    assert f"Score {data['score']:.1%}" in text


def test_a_module_in_the_working_directory_plays_and_its_prints_spoil_no_json(tmp_path):
    (tmp_path / "mine.py").write_text("def policy(_, mask):\n  print('hm')\n  return mask.argmax()")
    command = [*MCPS_COMMAND, *f"match {HEX} mine:policy random --games 2 --json".split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["players"][0]["forfeits"] == 0
    assert "\x1b" not in done.stderr


def test_a_terminal_is_shown_the_progress():
    ours, theirs = pty.openpty()
    shown, terminal = b"", os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*MCPS_COMMAND, *MATCH.split()], stderr=theirs, env=terminal):
        os.close(theirs)
        with suppress(OSError), open(ours, "rb", buffering=0) as screen:
            while more := screen.read(4096):
                shown += more
    assert b"4/4" in shown


def test_help_lists_every_command_and_imports_no_numba():
    command = [sys.executable, "-Ximporttime", "-c", "import mcps_cli; mcps_cli.main()", "--help"]
    ran = subprocess.run(command, text=True, capture_output=True, check=True)
    assert {each.name for each in app.registered_commands} <= set(ran.stdout.split())
    assert "typer" in ran.stderr and "numba" not in ran.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("match hx mcps grave", "Did you mean 'hex'?"),
        ("match hex mcps grav", "Did you mean 'grave'?"),
        ("match hex mcps:second=1 grave", "Did you mean 'seconds'?"),
        (f"{MATCH} --sprt fast", "--sprt takes numbers"),
        (f"{MATCH} --openings missing.txt", "missing.txt"),
        ("tournament missing.toml --plot plot.pgn", "Did you mean '.png'?"),
        ("report missing.jsonl", "missing.jsonl"),
        ("analyze hex --moves 'a1 A1'", "The move A1 is illegal"),
        ("analyze hex --agent random", "no search agent"),
        ("gtp chess", "Unknown GTP game"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(mcps, line, message):
    assert message in mcps(line)


def test_tournament_gives_tables_json_and_a_plot(mcps):
    Path("t.toml").write_text(ROUND_ROBIN.replace("low =", "'$low^^$' ="))
    text = mcps("tournament t.toml --workers 0 --out log --plot plot.png")
    assert re.search(r"\| middle +\| +\+0 \+- \d+ \| +20 \| +0.0% \| +- \| +100.0% \|", text)
    assert Image.open("plot.png").width > 500
    data = json.loads(mcps("report log --json"))
    assert [match["score"] for match in data["matches"]] == [0, 0, 1]
    assert data["standings"] == data["cells"][0]["standings"]


def test_replay_to_the_terminal_and_a_gif(mcps):
    play(HEX, "script:a1 a2 a3 a4", "script:d1 d2 d3 d4", names=["A", "D"], out="log")
    text = mcps("replay log --index 1")
    assert re.findall(r"Move \d: (..)", text) == ["d1", "a1", "d2", "a2", "d3", "a3", "d4"]
    assert text.startswith("D against A")
    assert text.endswith("D won.\n")
    mcps("replay log --gif game.gif")
    assert Image.open("game.gif").n_frames == 8
    assert "has no game 4" in mcps("replay log --index 4")


def test_replay_does_not_overwrite_its_log(mcps):
    play(out="log")
    assert "would overwrite" in mcps("replay log --sgf ./log")
    assert json.loads(mcps("report log ./log --json"))["games"] == 4


def test_copies_of_a_log_count_once_and_another_run_counts(mcps):
    play(Bids, out="log")
    shutil.copy("log", "earlier")
    play(Bids, out="log", games=8)
    shutil.copy("log", "copy")
    for logs in ("log copy", "earlier log", "log earlier copy"):
        assert mcps(f"report {logs}") == mcps("report log")
    play(Bids, out="same", games=8)
    assert json.loads(mcps("report log same --json"))["games"] == 8
    play(Bids, out="again", games=8, seed=1)
    assert json.loads(mcps("report log again --json"))["standings"][0]["games"] == 16


def test_names_and_reasons_cannot_break_a_report(mcps):
    nasty = "two\nlines\r\x1b[2J\x9b\u202e\ud800|" + "x" * 60_000 + "end"

    def fails(observation, mask):
        raise RuntimeError(nasty)

    result = play(first=fails, names=[nasty, "plain"], out="log")
    assert result.players[0].name == nasty
    play(names=[nasty, "other"], out="other")
    lines = "report log", "report log other --plot plot.png", "replay log"
    for text in (str(result), *map(mcps, lines)):
        assert r"two lines \x1b[2J\x9b\u202e\ud800" in text
        assert "xxxend" in text
        assert all(line.isprintable() and len(line) < 700 for line in text.split("\n"))
    assert Path("log").stat().st_size < 70_000  # the name once, and no reason at its full length


@pytest.mark.parametrize("command", ["", "match", "play"])
def test_help_shows_that_a_flag_takes_no_value(mcps, command):
    text = mcps(f"{command} --help")
    assert re.search(r"--(version|json|second)  +[A-Z][a-z]", text)
    assert "bool" not in text


def test_analyze_is_repeatable(mcps):
    line = "analyze hex --agent level1 --seed 1 --json"
    first, second = (json.loads(mcps(line)) for _ in range(2))
    assert first["moves"] == second["moves"]
    assert first["move"] == first["principal_variation"][0]


def test_replay_imports_nothing_that_only_the_log_names(mcps):
    game = "tests.arena.players:Bids"
    play(game, [2], [2], out="log")
    assert "--env" in mcps("replay log")
    assert mcps(f"replay log --env {game}").endswith("A draw.\n")


def test_sgfmill_reads_our_sgf(mcps):
    names = ["a]b\\c [é] 囲碁", "(;B[aa]): \\"]
    play("go:board_size=5", names=names, out="log")
    mcps("replay log --index 1 --sgf game.sgf")
    game = sgf.Sgf_game.from_bytes(Path("game.sgf").read_bytes())
    assert [game.get_player_name(colour) for colour in "wb"] == names
    board, plays = sgf_moves.get_setup_and_moves(game)
    vertices = [f"{'ABCDE'[point[1]]}{point[0] + 1}" if point else "pass" for _, point in plays]
    assert vertices == logged_games(Path("log"))[1]["moves"].split()
    for colour, point in plays:
        if point:
            board.play(*point, colour)
    lead = board.area_score() - game.get_komi()
    assert game.get_root().get("RE") == f"{'B' if lead > 0 else 'W'}+{abs(lead)}"


def test_hex_sgf_uses_hex_coordinates(mcps):
    play("hex:board_size=4,swap=true", "script:b1", "script:swap", out="log")
    mcps("replay log --sgf game.sgf")
    root, *moves = sgf.Sgf_game.from_bytes(Path("game.sgf").read_bytes()).get_main_sequence()
    assert (root.get("GM"), root.get("RE")) == (11, "W+F")
    assert [node.get_raw_move() for node in moves] == [("b", b"b1"), ("w", b"swap-pieces")]


def test_analyze_finds_the_winning_move(mcps):
    line = f"analyze {HEX} --moves 'a1 d1 a2 d2 a3 b4' --agent mcps:playouts=500,seed=0 --top 3"
    data = json.loads(mcps(f"{line} --json"))
    assert data["move"] == data["moves"][0]["move"]
    assert data["value"] > 0.9
    assert len(data["moves"]) == 3
    text = mcps(f"{line} --image heat.png")
    assert all(word in text for word in ("Direct", "AMAF", "Permutation", "Visits by cell"))
    assert Image.open("heat.png").mode == "RGB"


def test_analyze_says_when_its_value_is_proven(mcps):
    line = "analyze hex:board_size=3 --agent mcps:playouts=99999,solver="
    assert "proven +1.000" in mcps(line + "true")
    assert json.loads(mcps(line + "false --json"))["proven"] is False


def test_a_stock_game_without_a_text_picture_is_drawn(mcps):
    shown = mcps("play tictactoe_v3 --agent script:b2", typed="a3\nquit\n")
    assert "3  X . .  3\n2  . O .  2\n" in shown


def test_a_person_plays_a_game(mcps):
    line = "play hex:board_size=2 --agent script:b1"
    text = mcps(line, typed="z9\nA1\na1\nmoves\na2\n")
    assert all(part in text for part in ("'z9' is no move", "a1 is illegal", "a2 b2\n", "You win."))
    assert "plays b1" in mcps(f"{line} --second", typed="")


def test_a_person_takes_a_move_back(mcps):
    text = mcps("play hex:board_size=2 --agent 'script:b1 a1'", typed="undo\na1\nundo\nb1\nb2\n")
    assert "no move to undo" in text and text.endswith("You win.\n")


def test_a_move_that_the_seed_cannot_undo_stands(mcps):
    text = mcps("play tests.arena.players:UnseededDice --agent random", typed="0\n1\nundo\n")
    assert "does not follow the seed" in text and text.count("is to move") == 3


def test_a_person_is_not_shown_the_agents_secrets(mcps):
    text = mcps("play rps_v2:max_cycles=1 --second --agent script:2", typed="0\n")
    before, after = text.split("Your move:")
    assert "2" not in before.replace("script:2", "") and "scissors" not in before
    assert "The moves were scissors rock" in after


def test_a_person_plays_a_policy_in_an_env_for_one(mcps):
    line = "play FrozenLake-v1:is_slippery=false --agent tests.arena.players:first_legal"
    assert mcps(line, typed="1\n1\n2\n1\n2\n2\n").endswith("You win.\n")
