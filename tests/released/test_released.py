"""The two promises: programs written against a release keep working, and what it stored opens.

Each folder here was written by the commit that it is named for. Never edit one.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import mcps_envs
from mcps_agents import make_agent, play_tournament, read_results
from mcps_agents.cli import main
from mcps_agents.models import weights
from tests.released import record


def stored(pattern):
    return sorted(Path(__file__).parent.glob(f"*/{pattern}"))


def named(path):
    return f"{path.parent.name}-{path.stem}"


@pytest.fixture(params=[path.parent for path in stored("games.json")], ids=lambda f: f.name)
def release(request):
    return request.param


def read(path):
    return (pickle.loads if path.suffix == ".pickle" else json.loads)(path.read_bytes())


def test_saved_states_and_pickled_envs_open(release):
    states, envs = read(release / "states.pickle"), read(release / "envs.pickle")
    for game, expected in read(release / "games.json").items():
        restored = mcps_envs.make(game, board_size=7)
        restored.restore_state(states[game])
        assert record.shown(restored) == record.shown(envs[game]) == expected
        assert envs[game].render_mode == "ansi"


@pytest.mark.parametrize("spec", record.AGENTS)
def test_a_pickled_agent_plays_on_with_its_options(release, spec):
    opened, new = read(release / "agents.pickle")[spec], make_agent(spec, seed=5)
    assert type(opened) is type(new)
    opened.reseed(5)
    assert record.next_moves(opened) == record.next_moves(new)


@pytest.mark.parametrize("file", stored("*.npz"), ids=named)
def test_weights_open_whole_and_play(file, tmp_path):
    weights.load(file).save(tmp_path / "again.npz")
    with np.load(file) as before, np.load(tmp_path / "again.npz") as after:
        assert all(np.array_equal(before[n], after[n]) for n in before if n != "version")
    env = record.begun(file.stem, 4)
    assert env.last()[0]["action_mask"][make_agent("policy", weights=file).act(env)]


def holds(result, expected):
    """Whether a result still says all that it said. It may have gained fields."""
    if isinstance(expected, dict):
        return all(holds(result[k], v) for k, v in expected.items())
    if isinstance(expected, list):
        return all(holds(a, b) for a, b in zip(result, expected, strict=True))
    return result == pytest.approx(expected)


@pytest.mark.parametrize("log", stored("*.jsonl"), ids=named)
def test_a_log_reports(log, capsys):
    results, expected = read_results(log), read(log.with_name("results.json"))[log.stem]
    assert holds([result.to_dict() for result in results], expected)
    with pytest.raises(SystemExit) as ending:
        main(["report", str(log)])
    assert not ending.value.code and results[0].players[1].name in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["match", "tournament"])
def test_a_log_that_was_cut_short_resumes(release, kind, tmp_path):
    lines = (release / f"{kind}.jsonl").read_bytes().splitlines(keepends=True)
    log, begun = tmp_path / "log.jsonl", b"".join(lines[:-2])
    log.write_bytes(begun)
    if kind == "match":
        results = [record.play_a_match(log)]
    else:
        plan = shutil.copy(release / "tournament.toml", tmp_path)
        results = play_tournament(plan, out=log, workers=0)
    assert log.read_bytes().startswith(begun)
    assert log.read_bytes().removeprefix(begun).count(b'"type":"game"') == 2
    assert [r.to_dict()["games"] for r in results] == [
        r["games"] for r in read(release / "results.json")[kind]
    ]
