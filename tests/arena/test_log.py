import resource
import signal
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from mcps_agents import MCPSAgent, read_results
from tests.arena.players import Pick
from tests.arena.tools import HEX, MCPS_COMMAND, eventually, logged_games, play


class Loaded(Pick):
    def __init__(self, weights):
        super().__init__()
        self.weights = weights


def lake(**options):
    return gymnasium.make("FrozenLake-v1", **options)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "match.jsonl"


def test_the_log_rebuilds_the_result(log):
    assert [play(first="mcps:playouts=20", out=log)] == read_results(log)
    assert '"numba":"' in log.read_text()


def test_a_log_cut_anywhere_resumes_to_the_same_games(log):
    play(out=log)
    whole, games = log.read_bytes(), logged_games(log)
    line_ends = [place for place, byte in enumerate(whole) if byte == ord("\n")]
    for size in [0, *(end + offset for end in line_ends for offset in (-20, 0, 1))]:
        log.write_bytes(whole[:size])
        assert play(out=log).games == 4
        assert logged_games(log) == games
        assert log.read_bytes().startswith(whole[: whole.rfind(b"\n", 0, size) + 1])


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ({}, {"seed": 1}, "seed was 0 and is now 1"),
        ({"first": Pick(place=0)}, {"first": Pick(place=-1)}, "players was"),
        ({"first": Loaded(Path("100.pt"))}, {"first": Loaded(Path("200.pt"))}, "players was"),
        ({"first": Loaded([np.eye(2)])}, {"first": Loaded([-np.eye(2)])}, "players was"),
        ({"first": lambda o, m: m.argmax()}, {"first": lambda o, m: +m.argmax()}, "players was"),
        ({"game": lake(is_slippery=True)}, {"game": lake(is_slippery=False)}, "game was"),
        ({}, {"game": "hex:board_size=5"}, "game was"),
        ({"openings": ["a1"]}, {"openings": ["a2"]}, "openings was"),
        ({"first": lambda: Pick(place=0)}, {"first": lambda: Pick(place=-1)}, "players was"),
        ({"first": Pick()}, {"first": Pick(place=-1)}, "place=-1"),
        ({"first": MCPSAgent(playouts=5)}, {"first": MCPSAgent(playouts=6)}, "players was"),
    ],
)
def test_other_settings_are_refused(log, before, after, message):
    play(out=log, **before)
    content = log.read_bytes()
    with pytest.raises(ValueError, match=f"other settings.*{message}"):
        play(out=log, **after)
    assert log.read_bytes() == content


def test_a_match_can_be_made_longer(log, tmp_path, capsys):
    play(out=log)
    assert [play(out=log, games=8)] == read_results(log)
    assert "holds 4 of the games" in capsys.readouterr().err
    play(out=tmp_path / "whole", games=8)
    assert logged_games(log) == logged_games(tmp_path / "whole")
    assert (play(out=log, games=2).games, read_results(log)[0].games) == (2, 8)


def test_an_equal_agent_object_resumes(log):
    first, again = (play(first=MCPSAgent(playouts=5), out=log) for _ in range(2))
    assert first == again


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "my notes", "not a match log"),
        (lambda text: text.replace('"version":1', '"version":2'), "version 2"),
        (lambda text: text.replace('"index":1,', '"index":1'), "line 4 is damaged"),
        (lambda text: text.replace('"index":1,', '"index":9,'), "line 4 is damaged"),
        (lambda text: text.replace('"returns"', '"x"'), "line 3 is damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_left_as_it_is(log, damage, message):
    play(out=log)
    log.write_text(content := damage(log.read_text()))
    with pytest.raises(ValueError, match=message):
        play(out=log)
    assert log.read_text() == content


def test_line_ends_blank_lines_and_repeated_lines_change_nothing(log):
    result = play(out=log)
    content = log.read_bytes() + b"\n" + log.read_bytes().splitlines(keepends=True)[-1]
    log.write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    assert read_results(log) == [result] == [play(out=log)]


def test_a_full_disk_is_named_and_loses_no_game(log, tmp_path):
    def fill_at_2000_bytes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    play(games=20, out=tmp_path / "whole")
    command = [*MCPS_COMMAND, "match", HEX, "random", "random", "--games=20", "--workers=0"]
    done = subprocess.run(
        [*command, "--out", log], preexec_fn=fill_at_2000_bytes, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert f"Cannot write to {log}" in done.stderr
    assert "Traceback" not in done.stderr
    assert 0 < read_results(log)[0].games < 20
    play(games=20, out=log)
    assert logged_games(log) == logged_games(tmp_path / "whole")


def test_a_run_has_its_log_to_itself_and_resumes_after_kill_9(log, tmp_path):
    command = [*MCPS_COMMAND, "match", HEX, "random", "random", "--games=600", "--workers=1"]
    with subprocess.Popen([*command, "--out", log]) as run:
        eventually(lambda: log.exists() and log.stat().st_size > 5000)
        run.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(ValueError, match="Another run"):
                play(games=600, out=log)
        finally:
            run.kill()
    assert 0 < read_results(log)[0].games < 600
    play(games=600, out=log)
    play(games=600, out=tmp_path / "whole")
    assert logged_games(log) == logged_games(tmp_path / "whole")
