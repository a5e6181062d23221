"""Our agents as engines."""

import re
import subprocess
import time
from contextlib import closing

import pytest

from mcps_agents.gtp.client import Engine, GTPAgent
from tests.arena.gtp_tools import GNUGO_COMMAND, needs_gnugo, scripted_engine, session
from tests.arena.tools import MCPS_COMMAND


def drawn(send):
    """The rows of `showboard`, from the top."""
    rows = [line for line in send("showboard")[0].splitlines() if re.match(r"\s*\d", line)]
    return " ".join("".join(re.findall(r"[XO.]", row.replace("+", "."))) for row in rows)


def set_up(send, rows):
    for row, line in enumerate(reversed(rows.split()), 1):
        for column, stone in zip("ABCDEFG", line, strict=False):
            if stone != ".":
                assert send(f"play {'b' if stone == 'X' else 'w'} {column}{row}") == ["="]


class Passer:
    """Passes whenever it may, and notes whether it saw that the opponent had passed."""

    def __init__(self):
        self.saw_pass = []

    def act(self, env):
        observation = env.observe(env.agent_selection)
        self.saw_pass.append(bool(observation["observation"][0, 0, 4]))
        return int(observation["action_mask"].nonzero()[0][-1])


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
    assert drawn(send) == "....O ..... ..... ..... XXX.."
    assert send("undo; undo; undo; undo; undo") == ["="] * 5
    assert drawn(send) == "..... ..... ..... ..... X...."
    assert send("play w pass; play b pass; genmove w")[2].startswith("= ")


def test_hex_resigns_when_lost():
    send = session("hex", board_size=2)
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


def test_one_colour_may_generate_move_after_move():
    assert "= pass" not in session()("genmove b; genmove b; genmove b; genmove b")


@pytest.mark.parametrize(
    ("commands", "is_real"),
    [
        ("play b C3; genmove b", False),
        ("genmove w", False),
        ("play b pass; genmove b", False),
        ("play b C3; play b C3; genmove b", False),
        ("play b C3; play w pass; undo; genmove b", False),
        ("play b pass; play w pass; genmove b", False),
        ("play b C3; play w pass; genmove b", True),
        ("play b C3; play b pass; genmove w", True),
        ("play w pass; genmove b", True),
    ],
)
def test_the_agent_sees_only_real_passes(commands, is_real):
    send = session(agent=(agent := Passer()))
    send(commands)
    assert agent.saw_pass == [is_real]


def test_superko_is_remembered_across_moves_out_of_turn():
    send = session()
    set_up(send, "..... ..... .XO.. XO.O. .XO..")
    assert send("play b C2; play w pass; play b pass; play w B2")[-1] == "? illegal move"
    assert send("play w E5; play w B2") == ["=", "="]


def test_at_the_move_cap_only_passes_are_left():
    send = session(max_moves=2)
    send("play b A1; play w E5")
    assert send("play b C3; genmove b; play w pass") == ["? illegal move", "= pass", "="]
    send("undo; undo")
    assert drawn(send) == "....O ..... ..... ..... X...."


@pytest.mark.parametrize("game", ["hex", "atari_go", "nogo"])
def test_either_colour_may_move_in_every_game(game):
    send = session(game, "random:seed=0", board_size=5, **{"swap": True} if game == "hex" else {})
    assert send("clear_board; play white b3; play white d3; play b b3") == [
        *["="] * 3,
        "? illegal move",
    ]
    assert send("genmove w")[0].startswith("= ")
    assert (drawn(send).count("O"), drawn(send).count("X")) == (3, 0)
    send("undo; undo")
    assert drawn(send) == "..... ..... .O... ..... ....."


def test_hex_swaps_once_and_only_for_white():
    send = session("hex", board_size=3, swap=True)
    assert send("play b b1; play w swap-pieces") == ["=", "="]
    assert drawn(send) == "... O.. ..."
    assert send("clear_board; play w a2; play b swap-pieces")[2] == "? illegal move"


def test_a_won_hex_position_can_be_set_up_row_by_row():
    send = session("hex", board_size=2)
    assert send("play w a1; play w b1; play b a2; play b a2") == [*["="] * 3, "? illegal move"]
    assert (drawn(send), send("final_score")) == ("OO X.", ["= W+"])
    assert send("undo; undo; final_score")[2] == "? cannot score"


def test_no_komi_is_refused():
    send = session()
    assert send("komi 1234567.5; final_score") == ["=", "= W+1234567.5"]
    assert send("komi -2000; boardsize 3; play w B2; final_score")[3] == "= B+1991"
    assert send("komi 6.25; undo; final_score")[2] == "= W+6.25"


def test_dead_stones_are_listed_and_left_out_of_the_score():
    send = session(komi=0.5)
    set_up(send, ".XXO. X.XOO OXXO. ..XOO .XXO.")
    assert send("final_status_list dead; final_status_list seki") == ["= A3", "="]
    assert len(send("final_status_list ALIVE")[0].split()) == 1 + 16
    assert send("final_score; final_status_list odd") == ["= B+4.5", "? syntax error"]
    assert send("play b pass; play w pass; final_score")[2] == "= B+4.5"


def test_a_seki_is_not_dead():
    send = session(komi=0)
    set_up(send, "XX.OO XX.OO XXXOO XXOOO XXOOO")
    assert send("final_status_list dead; final_status_list alive") == ["=", "="]
    assert len(send("final_status_list seki")[0].split()) == 1 + 23


@pytest.mark.parametrize("agent", [Passer(), "mcps:playouts=50,seed=0"])
def test_cleanup_passes_only_when_the_dead_stones_are_gone(agent):
    send = session(agent=agent, komi=-10)
    set_up(send, ".XXO. X.XOO OXXO. ..XOO .XXO.")
    assert send("play w pass; genmove b")[1] == "= pass"
    # A search may first fill a point of its own, as every move wins.
    answers = [send("play w pass; kgs-genmove_cleanup b")[1] for _ in range(8)]
    assert "= A2" in answers[: answers.index("= pass")]


@pytest.mark.parametrize(
    ("size", "stones", "answer"),
    [
        (19, 2, "= D4 Q16"),
        (19, 5, "= D4 Q16 D16 Q4 K10"),
        (13, 7, "= D4 K10 D10 K4 D7 K7 G7"),
        (12, 3, "= C3 K10 C10"),
        (9, 9, "= C3 G7 C7 G3 C5 G5 E3 E7 E5"),
        *[(*case, "? invalid number of stones") for case in [(9, 1), (9, 10), (8, 5), (5, 2)]],
    ],
)
def test_fixed_handicap(size, stones, answer):
    assert session(agent=Passer(), board_size=size)(f"fixed_handicap {stones}") == [answer]


@needs_gnugo
def test_gnu_go_agrees_on_fixed_handicaps():
    send = session(agent=Passer())
    with closing(Engine(GNUGO_COMMAND, 60)) as engine:
        for stones in range(2, 10):
            engine.send("boardsize 9")
            theirs = engine.send(f"fixed_handicap {stones}").split()
            assert {"=", *theirs} == set(send(f"boardsize 9; fixed_handicap {stones}")[1].split())


@needs_gnugo
def test_gnu_go_agrees_on_what_white_gets_for_a_handicap():
    commands = "boardsize 9; fixed_handicap 4; komi 0.5; play w pass; play b pass; final_score"
    with closing(Engine(GNUGO_COMMAND, 60)) as engine:
        *_, theirs = map(engine.send, commands.split("; "))
    send = session(agent=Passer())
    assert send(commands)[-1] == f"= {theirs}" == "= B+76.5"
    assert send("clear_board; final_score")[1] == "= W+0.5"


def test_free_handicaps():
    send = session()
    for vertices in ("A1", "A1 a1", "A1 pass", "A1 Z9", ""):
        assert send(f"set_free_handicap {vertices}") == ["? bad vertex list"]
    assert send("set_free_handicap A1 c3; undo") == ["=", "? cannot undo"]
    assert drawn(send) == "..... ..... ..X.. ..... X...."
    assert send("place_free_handicap 2; set_free_handicap B1 B2") == ["? board not empty"] * 2
    assert send("clear_board; place_free_handicap 25")[1] == "? invalid number of stones"
    assert len(set(send("place_free_handicap 24")[0].split())) == 1 + 24
    assert drawn(send).count("X") == 24


def test_only_go_lists_the_commands_for_handicaps_and_dead_stones():
    asking = "known_command kgs-genmove_cleanup; known_command fixed_handicap"
    assert (session()(asking), session("hex")(asking)) == (["= true"] * 2, ["= false"] * 2)


RECORD = "(;GM[1]SZ[5]KM[2.5]HA[2]AB[aa:ba];W[cc];B[];W[dd](;B[ee];AE[aa]AW[ea])(;B[ae]))"


@pytest.mark.parametrize(
    ("before", "rows"),
    [
        ("1", "XX... ..... ..... ..... ....."),
        ("4", "XX... ..... ..O.. ...O. ....."),
        ("", ".X..O ..... ..O.. ...O. ....X"),
        ("99", ".X..O ..... ..O.. ...O. ....X"),
    ],
)
def test_loadsgf_sets_the_main_line_up_before_a_move(before, rows, tmp_path):
    (tmp_path / "game.sgf").write_text(RECORD)
    send = session(board_size=3)
    assert send(f"loadsgf {tmp_path}/game.sgf {before}") == ["="]
    assert drawn(send) == rows
    assert send("clear_board; final_score")[1] == "= W+2.5"


def test_loadsgf_reads_hex_and_its_moves_can_be_undone(tmp_path):
    (tmp_path / "game.sgf").write_text("(;GM[11]SZ[3];B[b1];W[swap-pieces];B[c3];W[resign])")
    send = session("hex", swap=True)
    assert (send(f"loadsgf {tmp_path}/game.sgf"), drawn(send)) == (["="], "... O.. ..X")
    assert (send("undo; undo"), drawn(send)) == (["=", "="], ".X. ... ...")


@pytest.mark.parametrize("swap", ["swap-sides", "swap-pieces", "SWAP"])
def test_a_swap_after_which_white_moves_again_leaves_the_stone(swap, tmp_path):
    (tmp_path / "game.sgf").write_text(f"(;GM[11]SZ[3];B[b1];W[{swap}];W[a2])")
    send = session("hex")
    assert (send(f"loadsgf {tmp_path}/game.sgf"), drawn(send)) == (["="], ".X. O.. ...")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (None, "is no file"),
        ("", "no SGF data"),
        ("(;SZ[5];B[aa]", "unexpected end"),
        ("(;GM[11]SZ[5])", "GM[11]"),
        ("(;SZ[21])", "board_size"),
        ("(;SZ[5]KM[6,5])", "KM[6,5]"),
        ("(;SZ[5];B[aa];W[aa])", "move 2, W[aa]: illegal move"),
        ("(;SZ[5];B[gg])", "move 1, B[gg]: no such point"),
        ("(;SZ[5]AB[aa]AW[ab][ba])", "no liberty"),
    ],
)
def test_a_bad_record_is_explained_and_leaves_the_board(record, cause, tmp_path):
    if record is not None:
        (tmp_path / "game.sgf").write_text(record)
    send = session(board_size=2)
    response = send(f"play b A1; loadsgf {tmp_path}/game.sgf")[1]
    assert response.startswith("? cannot load file: ") and cause in response
    assert drawn(send) == ".. X."


def test_an_agents_fault_is_an_error_response():
    class Faulty:
        def act(self, env):
            if env.moves:
                return 0
            raise RuntimeError("no\n\nweights")

    assert session(agent=Faulty())("genmove b; play b A5; genmove w") == [
        r"? RuntimeError('no\n\nweights')",
        "=",
        "? the agent chose A5, which is illegal",
    ]


def test_an_engine_as_the_agent_follows_undo_and_moves_out_of_turn(tmp_path):
    engine = scripted_engine(tmp_path / "sent", "genmove=B2,C3,resign")
    with closing(GTPAgent(engine, timeout=60)) as agent:
        responses = session(agent=agent)("genmove b; undo; genmove b; genmove b")
    assert responses == ["= B2", "=", "= C3", "= resign"]
    new_game = ["boardsize 5", "clear_board", "komi 7.5"]
    assert (tmp_path / "sent").read_text().splitlines() == [
        *[*new_game, "genmove black"] * 2,
        *["genmove black", "quit"],
    ]


def test_the_command_prepares_and_closes_its_agent(tmp_path):
    engine = "gtp:" + scripted_engine(tmp_path / "sent", "genmove=a1")
    command = [*MCPS_COMMAND, "gtp", "hex:board_size=4", "--agent", engine]
    served = subprocess.run(command, input=b"\xff\ngenmove b\n", capture_output=True, check=True)
    assert served.stdout.split() == b"? unknown command = a1".split()
    assert (tmp_path / "sent").read_text().splitlines()[-2:] == ["genmove black", "quit"]
