"""What a release stored opens whole, and plays on.

Each folder here was written by the commit that it is named for. Never edit one.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import mcps_agents
import mcps_envs
from mcps_adapters import legal_actions
from mcps_agents import make_agent, play_tournament, read_results
from mcps_agents.cli import main
from mcps_agents.models import weights
from tests.released import objects, record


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


def assert_plays_as(opened, new):
    assert type(opened) is type(new)
    objects.next_moves(opened)  # with the generators that it was stored with
    for agent in opened, new:
        agent.reseed(5)
    assert objects.next_moves(opened) == objects.next_moves(new)


def test_named_agents_play_on_with_their_options(release, monkeypatch, subtests):
    monkeypatch.chdir(release)
    for spec, opened in read(release / "agents.pickle").items():
        with subtests.test(spec):
            # A stored agent keeps its release's defaults, and that of `policy` has changed.
            has_changed = (release.name, spec) == ("f59f4b7", "policy:weights=hex.npz")
            old = {"temperature": 0.25} if has_changed else {}
            assert_plays_as(opened, make_agent(spec, **old))


def stored_objects(names):
    files = [file for name in names for file in stored(f"objects/{name.replace(' ', '_')}.pickle")]
    cases = [(file, file.stem.replace("_", " ")) for file in files]
    ids = [f"{file.parents[1].name}-{file.stem}" for file in files]
    return pytest.mark.parametrize(("file", "name"), cases, ids=ids)


@stored_objects(objects.AGENTS)
def test_an_agent_made_in_python_plays_on(file, name):
    opened = read(file)
    if name == "subclass":
        assert (opened.label, opened.moves_made) == ("mine", 6)
    assert_plays_as(opened, objects.AGENTS[name]())


def episode(env):
    seen = [objects.step(env)]
    while not seen[-1][1]:
        seen.append(objects.step(env))
    return objects.plain(seen)


@stored_objects(objects.ENVS)
def test_an_env_goes_on_from_the_middle_of_its_game(file, name):
    opened, new = read(file), objects.ENVS[name]()
    assert objects.position(opened) == read(file.parents[1] / "objects.json")[name]
    if name in ("RememberMask", "Replayable", "OpenSpiel"):  # which are made to be searched
        assert make_agent("mcps:playouts=9").act(opened) in legal_actions(opened)
    episode(opened)
    for seed in range(4):  # its options and opponents are those of a new one
        for env in opened, new:
            env.reset(seed=seed)
        assert episode(opened) == episode(new)


@stored_objects(objects.RESULTS)
def test_a_result_says_what_it_said(file, name):
    opened, said = read(file), read(file.parents[1] / "objects.json")[name]
    assert type(opened) is getattr(mcps_agents, name)
    assert holds(objects.fields(opened, said), said)
    assert str(opened)


# Version 1 also held a table that was fitted to the network. `policy` plays the network itself.
PATTERNS = "depth", "planes", "signs", "by_pattern", "by_place", "by_extra"


@pytest.mark.parametrize("file", stored("*.npz"), ids=named)
def test_weights_open_whole_and_play(file, tmp_path):
    weights.load(file).save(tmp_path / "again.npz")
    with np.load(file) as before, np.load(tmp_path / "again.npz") as after:
        for name in before.keys() - {"version", *PATTERNS}:
            array = after[name]
            if name.startswith("layer") and before["version"] == 1:  # it gains rows of zeros
                array, added = (
                    np.delete(array, rows := slice(len(before[name]) - 1, -1), 0),
                    array[rows],
                )
                assert not added.any()
            assert np.array_equal(before[name], array)
    env = objects.begun(file.stem, 4)
    assert env.last()[0]["action_mask"][make_agent("policy", weights=file).act(env)]


def holds(result, expected):
    """Whether a result still says all that it said. It may have gained fields."""
    if isinstance(expected, dict):
        return all(holds(result[k], v) for k, v in expected.items())
    if isinstance(expected, list):
        return all(holds(a, b) for a, b in zip(result, expected, strict=True))
    return result == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("log", stored("*.jsonl"), ids=named)
def test_a_log_reports(log, capsys):
    results, expected = read_results(log), read(log.with_name("results.json"))[log.stem]
    assert holds([result.to_dict() for result in results], expected)
    with pytest.raises(SystemExit) as ending:
        main(["report", str(log)])
    assert not ending.value.code and results[0].players[0].name in capsys.readouterr().out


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
