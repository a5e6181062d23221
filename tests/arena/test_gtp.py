"""Outside engines as players."""

import os
import shlex
import shutil
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest

import mcps_envs
from mcps_adapters.reading.moves import legal_actions
from mcps_agents.gtp.client import COLOURS, Engine, GTPAgent
from tests.arena.gtp_tools import GNUGO, GNUGO_COMMAND, needs_gnugo, scripted_engine
from tests.arena.players import Pick, fake_engine
from tests.arena.tools import HEX, MCPS_COMMAND, eventually, is_gone, logged_games, play

# On 5x5, Black has the left three columns and White the rest. White's stone on A3 is dead.
WALLS = "C1 D1 C2 D2 C3 D3 C4 D4 C5 D5 pass A3"


def play_out(command, env, opening, replies=()):
    """The engine moves next, against the replies and then passes. Returns its agent."""
    env.reset()
    for move in opening.split():
        env.step(env.text_to_action(move))
    seat, replies = env.agent_selection, iter(replies)
    with closing(GTPAgent(command, timeout=60)) as agent:
        agent.prepare(env)
        while not any(env.terminations.values()):
            is_to_move = env.agent_selection == seat
            env.step(agent.act(env) if is_to_move else env.text_to_action(next(replies, "pass")))
    return agent


def small_go(komi=0.5, **options):
    return mcps_envs.make("go", board_size=5, komi=komi, **options)


def moves_after(opening, env):
    return " ".join(map(env.action_to_text, env.moves[len(opening.split()) :]))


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


@pytest.mark.skipif(not shutil.which("timeout"), reason="timeout is not installed")
def test_a_hung_engine_in_a_process_group_of_its_own_forfeits_and_is_killed(tmp_path):
    engine = fake_engine("hang", tmp_path / "ids").replace("gtp:", "gtp:timeout 600 ")
    start = time.monotonic()
    assert "did not answer 'genmove black'" in str(play(HEX, engine, games=1, engine_timeout=1))
    assert time.monotonic() - start < 30
    eventually(lambda: all(map(is_gone, (tmp_path / "ids").read_text().split())), 10)


def test_the_deadline_holds_while_a_process_out_of_reach_keeps_the_pipe_open(tmp_path):
    start = time.monotonic()
    result = play(HEX, fake_engine("escape", tmp_path / "ids"), games=1, engine_timeout=1)
    os.kill(int((tmp_path / "ids").read_text().split()[1]), 9)
    assert "did not answer 'genmove black' in 1 s" in str(result)
    assert time.monotonic() - start < 30


def test_endless_chatter_is_no_answer():
    result = play(HEX, fake_engine("chatter"), games=1, engine_timeout=1)
    assert "did not answer 'genmove black' in 1 s" in str(result)


def test_our_swap_is_sent_as_the_mirrored_stone(tmp_path):
    env = mcps_envs.make("hex", board_size=2, swap=True)
    play_out(scripted_engine(tmp_path / "sent", "genmove=b1,a1"), env, "", ["swap", "b2"])
    assert (tmp_path / "sent").read_text().splitlines() == [
        "param_game allow_swap 1",
        *["boardsize 2", "clear_board", "genmove black"],
        *["boardsize 2", "clear_board", "play white a2", "genmove black"],
        "quit",
    ]


@pytest.mark.parametrize("swap", ["swap-pieces", "swap-sides", "SWAP"])
def test_an_engine_that_swaps_is_shown_the_mirrored_stone(swap, tmp_path):
    env = mcps_envs.make("hex", board_size=2, swap=True)
    play_out(scripted_engine(tmp_path / "sent", f"genmove={swap},b2"), env, "b1", ["a1"])
    sent = (tmp_path / "sent").read_text().splitlines()
    assert sent[-5:-1] == ["clear_board", "play white a2", "play black a1", "genmove white"]
    assert env.rewards["player_1"] == 1


def test_an_engine_that_lets_only_black_begin_is_sent_the_swap_itself(tmp_path):
    env = mcps_envs.make("hex", board_size=2, swap=True)
    engine = scripted_engine(tmp_path / "sent", "play white a2=?", "genmove=a1")
    play_out(engine, env, "b1 swap", ["b2"])
    sent = (tmp_path / "sent").read_text().splitlines()
    assert sent[-5:-2] == ["play white a2", "play black b1", "play white swap-pieces"]


@pytest.mark.parametrize(
    ("script", "moves"),
    [
        (["final_status_list=A3", "kgs-=B3,A2,A4"], "B3 pass A2 pass A4 pass pass"),
        (["kgs-=B3,A2,A4"], "B3 pass A2 pass A4 pass pass"),
        (["final_status_list=A3"], "A4 pass B3 pass A2 pass pass"),
        (["final_status_list=a3", "kgs-=pass"], "A4 pass B3 pass A2 pass pass"),
        (["final_status_list=A3", "kgs-=resign"], "A4 pass B3 pass A2 pass pass"),
    ],
)
def test_an_engine_that_passes_over_dead_stones_still_wins(script, moves, tmp_path):
    env = small_go()
    agent = play_out(scripted_engine(tmp_path / "sent", "genmove=pass", *script), env, WALLS)
    assert (moves_after(WALLS, env), env.score(), agent.remark) == (moves, 4.5, None)


def test_a_resignation_while_capturing_dead_stones_does_not_lose_a_won_game(tmp_path):
    env, script = small_go(), ["genmove=pass,resign", "final_status_list=A3", "kgs-=B3,A2,A4"]
    play_out(scripted_engine(tmp_path / "sent", *script), env, WALLS)
    assert env.score() == 4.5


def test_dead_stones_are_settled_for_white_too(tmp_path):
    env, opening = small_go(), f"pass {WALLS}"
    engine = scripted_engine(tmp_path / "sent", "genmove=pass", "final_status_list=A3")
    play_out(engine, env, opening)
    assert env.score() == -5.5


@pytest.mark.parametrize("komi", [-6.5, 5.5])
def test_dead_stones_stay_if_the_winner_is_the_same(komi, tmp_path):
    env = small_go(komi)
    engine = scripted_engine(tmp_path / "sent", "genmove=pass", "final_status_list=A3")
    agent = play_out(engine, env, WALLS)
    assert (moves_after(WALLS, env), agent.remark) == ("pass pass", None)


@pytest.mark.parametrize("listed", ["?", "banana", "B2"])
def test_an_engine_that_names_no_dead_stones_still_wins(listed, tmp_path):
    engine = scripted_engine(tmp_path / "sent", "genmove=pass", f"final_status_list={listed}")
    agent = play_out(engine, env := small_go(), f"{WALLS} B5 pass B1 pass")
    assert (env.score(), agent.remark) == (4.5, None)
    # With room for White's stone to live, only the engine could say that it is dead.
    assert "does not name dead stones" in play_out(engine, small_go(), WALLS).remark


def test_dead_stones_that_cannot_be_captured_get_a_remark(tmp_path):
    engine = scripted_engine(tmp_path / "sent", "genmove=pass", "final_status_list=A3")
    assert play_out(engine, small_go(max_moves=15), WALLS).remark.endswith("alive: A3.")

    two_eyes = "pass A2 pass B2 pass B1 pass C2 pass D2 pass D1 E5 pass"
    engine = scripted_engine(
        tmp_path / "sent", "genmove=pass", "final_status_list=A2 B2 C2 D2 B1 D1"
    )
    assert play_out(engine, small_go(10.5), two_eyes).remark.endswith("alive: A2 B2 C2 D2 B1 D1.")


@needs_gnugo
def test_gnu_go_with_its_defaults_wins_over_dead_stones():
    env = small_go()
    agent = play_out(f"{GNUGO} --mode gtp --level 1 --seed 1", env, f"{WALLS} B5 pass B1 pass")
    assert (env.rewards["player_0"], agent.remark) == (1, None)
