import os
import shlex
import shutil
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest

import mcps_envs
from mcps_adapters.reading import legal_actions
from mcps_agents import make_agent
from mcps_agents.gtp.client import COLOURS, Engine
from mcps_agents.gtp.server import Server
from tests.arena.players import Pick, fake_engine
from tests.arena.tools import HEX, MCPS_COMMAND, eventually, is_gone, logged_games, play

GNUGO = shutil.which("gnugo", path=os.pathsep.join([*os.get_exec_path(), "/usr/games"]))
GNUGO_COMMAND = (
    f"{GNUGO} --mode gtp --level 1 --chinese-rules --capture-all-dead --positional-superko"
)
needs_gnugo = pytest.mark.skipif(not GNUGO, reason="GNU Go is not installed")


def session(game="go", agent="mcps:playouts=50", **options):
    """A function that sends commands, separated by semicolons, and returns the responses."""
    server = Server(game, {"board_size": 5} | options, make_agent(agent))
    return lambda commands: [response.strip() for response in server.serve(commands.split(";"))]


@needs_gnugo
def test_whole_games_against_gnu_go(tmp_path):
    engine = f"gtp:{GNUGO_COMMAND} --never-resign"
    play("go:board_size=5", "mcps:playouts=100", engine, games=2, out=tmp_path / "log")
    for game in logged_games(tmp_path / "log"):
        assert game["ending"] == "rules"
        assert game["moves"].endswith("pass pass")


@needs_gnugo
def test_gnu_go_agrees_on_every_legal_move():
    env, rng = mcps_envs.make("go", board_size=5), np.random.default_rng(0)
    with closing(Engine(GNUGO_COMMAND, 60)) as engine:
        for _ in range(5):
            env.reset()
            engine.send("boardsize 5")
            engine.send("clear_board")
            while not any(env.terminations.values()):
                colour, legal = COLOURS[len(env.moves) % 2], legal_actions(env)
                theirs = engine.send(f"all_legal {colour}").split()
                assert {*theirs, "pass"} == set(map(env.action_to_text, legal))
                env.step(action := rng.choice(legal))
                engine.send(f"play {colour} {env.action_to_text(action)}")


@pytest.mark.parametrize("game", ["go:board_size=5,komi=0.5", "hex:board_size=4,swap=true"])
def test_our_client_plays_our_server(game, tmp_path):
    engine = "gtp:" + shlex.join([*MCPS_COMMAND, "gtp", game, "--agent", "mcps:playouts=200"])
    opening = ["b2 swap" if "swap" in game else "C3 pass"]
    play(game, engine, "random", games=1, openings=opening, out=tmp_path / "log")
    assert logged_games(tmp_path / "log")[0]["ending"] == "rules"


@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [
        ("die", "The engine died on 'genmove white'. out of memory"),
        ("refuse", "The engine refused 'play black d4': illegal move"),
        ("d4", "The move d4 is illegal."),
        ("banana", "The engine played 'banana'"),
    ],
)
def test_a_faulty_engine_forfeits(behaviour, reason):
    result = play(HEX, Pick(place=-1), fake_engine(behaviour), games=1)
    assert reason in next(iter(result.players[1].forfeit_reasons))


def test_resigning_is_a_loss_but_no_forfeit():
    result = play(HEX, "random", fake_engine("resign"), games=2)
    assert (result.wins, result.players[1].forfeits) == (2, 0)


def test_a_hung_engine_forfeits_and_is_killed_with_its_children(tmp_path):
    result = play(HEX, fake_engine("hang", tmp_path / "ids"), games=1, engine_timeout=2)
    assert "did not answer 'genmove black' in 2 s" in str(result)
    eventually(lambda: all(map(is_gone, (tmp_path / "ids").read_text().split()[:2])), 10)


@pytest.mark.parametrize("signal", [2, 9])
def test_no_engine_or_worker_outlives_a_killed_match(signal, tmp_path):
    ids = tmp_path / "ids"
    command = [*MCPS_COMMAND, "match", HEX, fake_engine("hang", ids), "random", "--workers=1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as match:
        eventually(lambda: ids.exists() and ids.read_text())
        match.send_signal(signal)
        eventually(lambda: all(map(is_gone, ids.read_text().split())), 10)
        assert "Traceback" not in match.stderr.read()


def test_engine_commands_see_no_shell(tmp_path):
    play(HEX, f"{fake_engine('resign')} ; touch {tmp_path}/a > {tmp_path}/b", games=1)
    assert not list(tmp_path.iterdir())


def test_the_protocols_framing_and_required_commands():
    send = session()
    assert send("7 protocol_version\r\n; # note; \tname # who?") == ["=7 2", "= MCPS"]
    required = "protocol_version name version known_command list_commands quit boardsize"
    required += " clear_board komi play genmove undo time_settings time_left"
    assert set(required.split()) <= set(send("list_commands")[0].split())
    assert send("known_command undo; known_command fly") == ["= true", "= false"]
    assert send("3 fly; 4") == ["?3 unknown command", "?4 unknown command"]
    assert send("play b; play red A1; komi x; boardsize nan") == ["? syntax error"] * 4
    assert send("boardsize 25; boardsize 5 7; boardsize 5.5") == ["? unacceptable size"] * 3
    assert send("quit; name") == ["="]


def test_play_undo_and_score():
    send = session()
    assert send("undo; play B c3; play w C3; play w Z9") == [
        "? cannot undo",
        "=",
        *["? illegal move"] * 2,
    ]
    assert send("komi 0.5; final_score; undo; final_score") == ["=", "= B+24.5", "=", "= W+0.5"]


def test_go_takes_handicap_stones_and_plays_on_after_two_passes():
    send = session(komi=0)
    moves = "play b A1; play b pass; play b B1; play w pass; play b pass; play b C1; play w E5"
    assert send(moves) == ["="] * 7
    assert send("final_score; undo; undo; undo; undo; undo; final_score")[::6] == [
        "= B+2",
        "= B+25",
    ]
    assert send("play w pass; play b pass; genmove w")[2].startswith("= ")


def test_hex_refuses_a_move_out_of_turn_and_resigns_when_lost():
    send = session("hex", board_size=2)
    assert send("play w a1") == ["? illegal move: it is black's turn"]
    assert send("play b a1; play w b1; play b a2; genmove w; final_score")[3:] == [
        "= resign",
        "= B+",
    ]


def test_time_settings_replace_the_agents_budget():
    send = session(agent="mcps:playouts=1000000000")
    send("clear_board; time_settings 600 0 0; time_left b 3 10")
    start = time.perf_counter()
    send("genmove b")
    assert 0.2 < time.perf_counter() - start < 3
