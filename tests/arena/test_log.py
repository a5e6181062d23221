import json
import os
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
        (lambda text: text + "[" * 100_000 + "\n", "line 7 is damaged"),
        (lambda text: text.replace('"returns"', '"x"'), "line 3 is damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_left_as_it_is(log, damage, message):
    play(out=log)
    log.write_text(content := damage(log.read_text()))
    with pytest.raises(ValueError, match=message):
        play(out=log)
    assert log.read_text() == content


def edit(log, number, path, value):
    """Set one field of one line, and return the lines. The last has no line end."""
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    holder = entries[number - 1]
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return "\n".join(map(json.dumps, entries))


@pytest.mark.parametrize(
    ("number", "path", "value", "message"),
    [
        (3, ["score"], -1, "score must be 0 or 0.5 or 1, not -1"),
        (6, ["score"], 0.75, "score must be"),
        (3, ["score"], True, r"Expected `float`, got `bool` - at `\$.score`"),
        (4, ["first"], 0, "first in game 1 must be 1, not 0"),
        (3, ["match"], 1, "match must be from 0 to 0"),
        (3, ["index"], 0.0, "Expected `int`, got `float` - at .*index"),
        (3, ["ending"], "time", "Invalid enum value 'time' - at .*ending"),
        (3, ["ending"], "forfeit", "reason must be text"),
        (3, ["type"], "Game", "The type of a game must be 'game', not 'Game'"),
        (3, ["remark"], 7, "Expected `str . null`, got `int` - at .*remark"),
        (3, ["efforts", 0, "seconds"], float("nan"), "Expected `float` >= 0.0 - at .*seconds"),
        (2, ["games"], [4, 4], "games must be a list of 1"),
        (1, ["matches"], [], "Expected `array` of length >= 1 - at .*matches"),
        (1, ["matches", 0, "names"], ["one"], "Expected `array` of length 2.* - at .*names"),
        (1, ["matches", 0, "sprt"], {"elo0": 0}, "Object missing required field `elo1`"),
    ],
)
def test_a_wrong_value_is_named_with_its_line(log, number, path, value, message):
    play(out=log)
    log.write_text(edit(log, number, path, value))
    with pytest.raises(ValueError, match=f"line {number} is damaged. {message}"):
        read_results(log)


def test_any_value_in_any_field_is_read_or_refused_by_its_line(log, tmp_path):
    def paths(value, path=()):
        inner = enumerate(value[:2]) if isinstance(value, list) else ()
        for key, item in value.items() if isinstance(value, dict) else inner:
            yield (*path, key)
            yield from paths(item, (*path, key))

    play(out=log, games=2, sprt=(0, 10))
    values, edited = [None, True, -1, 0.3, 10**400, float("nan"), "x", [], [[]], {}], tmp_path / "x"
    for number, line in enumerate(log.read_text().splitlines()[:3], 1):
        for path in paths(json.loads(line)):
            for value in values:
                edited.write_text(edit(log, number, path, value))
                try:
                    (result,) = read_results(edited)
                except ValueError as error:
                    assert f"line {number}" in str(error) or path == ("version",)
                else:
                    assert result.wins + result.draws + result.losses == result.games
                    assert json.dumps(result.to_dict(), allow_nan=False)


def test_reading_a_log_in_the_writing_process_leaves_it_locked(log, tmp_path):
    def meddler(observation, mask):
        read_results(log)
        (link := tmp_path / "link").symlink_to(log)
        command = [*MCPS_COMMAND, "match", HEX, "random", "random", "--workers=0", "--out", link]
        raise RuntimeError(subprocess.run(command, capture_output=True, text=True).stderr)

    assert "Another run is writing" in str(play(first=meddler, games=1, out=log))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", log.name]


def test_a_log_may_be_thrown_away():
    assert play(out=os.devnull).games == 4


def test_line_ends_and_blank_unknown_or_repeated_lines_change_nothing(log):
    result = play(out=log)
    content = (
        log.read_bytes() + b'\n{"type": "later"}\n' + log.read_bytes().splitlines(keepends=True)[-1]
    )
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
