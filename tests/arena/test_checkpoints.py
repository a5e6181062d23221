"""Networks in files as players and evaluators, and the rule for copying a player."""

import base64
import functools
import json
import os
import pickle
import weakref
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

import mcps_envs
from mcps_agents import (
    BatchPolicy,
    Checkpoint,
    League,
    OpponentEnv,
    OpponentVectorEnv,
    make_agent,
    play_tournament,
    rate,
    read_results,
    review,
)
from mcps_agents.cli import main
from mcps_agents.models.checkpoints import cache
from mcps_agents.models.checkpoints import network as files
from tests.arena.tools import logged_games, play
from tests.envs.playing import start
from tests.rl.test_vector import assert_same, run

HEX = "hex:board_size=5"
WEIGHTS = np.random.default_rng(0).normal(size=(75, 25)).astype(np.float32)


def linear(observations, masks):
    return np.where(masks, observations.reshape(len(masks), -1) @ WEIGHTS, -np.inf).argmax(axis=1)


def write_onnx(path, weights=WEIGHTS, batch="batch", last="Identity", **saving):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    make, kind = onnx.helper, onnx.TensorProto.FLOAT
    graph = make.make_graph(
        [make.make_node("MatMul", ["x", "w"], ["h"]), make.make_node(last, ["h"], ["y"])],
        "linear",
        [make.make_tensor_value_info("x", kind, [batch, len(weights)])],
        [make.make_tensor_value_info("y", kind, [batch, weights.shape[1]])],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, path, save_as_external_data=bool(saving), **saving)
    return path


@pytest.fixture
def onnx_file(tmp_path):
    return write_onnx(tmp_path / "net.onnx")


@functools.cache
def torch_network():
    """One with the usual layers, a mask and a value, and its checkpoint."""
    torch = pytest.importorskip("torch")

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.convolve, self.norm = torch.nn.Conv2d(3, 4, 3, padding=1), torch.nn.BatchNorm2d(4)
            self.head, self.scale = torch.nn.Linear(100, 26), torch.full((1,), 3.0)

        def forward(self, observations, masks):
            planes = self.norm(self.convolve(observations.permute(0, 3, 1, 2))).relu_()
            logits, values = self.head(planes.reshape(len(masks), -1)).split([25, 1], 1)
            return (logits * self.scale).masked_fill(~masks, -torch.inf), values.tanh()

    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = Network()
    return network, Checkpoint.freeze(network, HEX, temperature=0)


@functools.cache
def sb3_model():
    contrib, torch = pytest.importorskip("sb3_contrib"), pytest.importorskip("torch")
    options = {"net_arch": [16], "activation_fn": torch.nn.ReLU}
    envs = OpponentVectorEnv(HEX, 1, opponent="random").as_sb3()
    return contrib.MaskablePPO("MlpPolicy", envs, n_steps=64, policy_kwargs=options, seed=0)


def positions():
    envs = OpponentVectorEnv(HEX, 7, opponent="random", opening_moves=6)
    return envs.reset(seed=0)[0], envs.action_masks()


def games(result):
    return [row["actions"] for row in result.rows()]


def rewrite(path, suffix, edit):
    """Replace a member of a zip archive by what `edit` makes of its bytes."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, edit(content) if name.endswith(suffix) else content)


class Touches:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    "options", [{}, {"batch": 3}, {"last": "Softmax"}, {"location": "net.onnx.data"}]
)
def test_an_onnx_file_plays_as_its_function_does(tmp_path, options):
    path = write_onnx(tmp_path / "net.onnx", **options)
    wanted = games(play(HEX, BatchPolicy(linear), games=8))
    assert games(play(HEX, path, games=8)) == games(play(HEX, str(path), games=8)) == wanted
    envs = (OpponentVectorEnv(HEX, 5, opponent=each) for each in (path, BatchPolicy(linear)))
    assert_same(*([step[:-1] for step in run(each, 20)] for each in envs))
    logits = np.where((seen := positions())[1], seen[0].reshape(7, -1) @ WEIGHTS, -np.inf)
    odds = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    assert np.allclose(Checkpoint(path)(*seen)[0], odds, atol=1e-5)


def test_an_exported_program_answers_as_the_network_did_when_it_was_frozen(tmp_path):
    (network, frozen), torch, (seen, masks) = torch_network(), __import__("torch"), positions()
    assert network.training and not frozen.trusted
    with torch.no_grad():
        logits, values = network.eval()(torch.tensor(seen).float(), torch.tensor(masks))
        network.train().head.weight.neg_()
    path = frozen.save(tmp_path / "net.pt2")
    for each in frozen, Checkpoint(path), Checkpoint(path, trusted=True):
        priors, found = each(seen, masks)
        assert np.allclose(priors, logits.softmax(1), atol=1e-6)
        assert np.allclose(found, values, atol=1e-6)


def test_a_model_of_stable_baselines_plays_as_it_predicts(tmp_path):
    model, (seen, masks) = sb3_model(), positions()
    model.save(path := tmp_path / "model.zip")
    wanted = model.predict(seen, action_masks=masks, deterministic=True)[0]
    values = model.policy.predict_values(model.policy.obs_to_tensor(seen)[0]).detach()
    for each in Checkpoint(path), Checkpoint(path, trusted=True):
        assert np.array_equal(each.policy(seen, masks), wanted)
        assert np.allclose(each(seen, masks)[1], values)
    assert not Checkpoint.freeze(model, HEX).trusted


@pytest.mark.parametrize("trusted", [False, True])
def test_a_program_that_was_exported_with_its_dropout_on_is_refused(tmp_path, trusted):
    torch = pytest.importorskip("torch")
    program = torch.export.export(torch.nn.Dropout(), (torch.zeros(2, 3),))
    torch.export.save(program, path := tmp_path / "net.pt2")
    with pytest.raises(ValueError, match="exported for training"):
        Checkpoint(path, trusted=trusted)


def test_no_pickle_in_an_exported_program_runs(tmp_path):
    path, mark = torch_network()[1].save(tmp_path / "net.pt2"), tmp_path / "mark"
    rewrite(path, "sample_inputs/model.pt", lambda _: pickle.dumps(Touches(mark)))
    assert play(HEX, path).games == 4
    for suffix, old, new in [
        ("model.json", b"aten.tanh.default", b"aten.from_file.default"),
        ("weights_config.json", b'"use_pickle": false', b'"use_pickle": true'),
    ]:
        path = torch_network()[1].save(tmp_path / f"{suffix}.pt2")
        rewrite(path, suffix, lambda content, old=old, new=new: content.replace(old, new))
        with pytest.raises(ValueError, match="pass trusted=true"):
            Checkpoint(path)
    assert not mark.exists()


@pytest.mark.parametrize(
    "key", ["lr_schedule", "observation_space", "policy_class", "policy_kwargs"]
)
def test_no_pickle_in_a_model_of_stable_baselines_runs(tmp_path, key):
    def plant(content):
        data = json.loads(content)
        data[key][":serialized:"] = base64.b64encode(cloudpickle.dumps(Touches(mark))).decode()
        return json.dumps(data)

    sb3_model().save(path := tmp_path / "model.zip")
    mark = tmp_path / "mark"
    rewrite(path, "data", plant)
    if key.startswith("policy"):
        with pytest.raises(ValueError, match="pass trusted=true"):
            Checkpoint(path)
    else:
        assert play(HEX, path).games == 4
    assert not mark.exists()


def test_an_onnx_file_gets_no_other_file_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="no checkpoint that can be played"):
        Checkpoint(write_onnx(Path("net.onnx"), location="private"))


def test_a_file_is_loaded_once_and_its_calls_are_batched(tmp_path, monkeypatch):
    path, module = write_onnx(tmp_path / "net.onnx", WEIGHTS / 2), files.format_module(".onnx")
    batches, loads, load = [], [], module.load

    def counting(*arguments):
        loads.append(runtime := load(*arguments))
        return runtime._replace(run=lambda rows: batches.append(len(rows[0])) or runtime.run(rows))

    monkeypatch.setattr(module, "load", counting)
    together = play(HEX, text := f"{path}:temperature=1", games=64, out=tmp_path / "log")
    assert max(batches) == 64 and len(batches) < 20 and together.distinct_games == 64
    assert together.players[0].seconds > 0
    with ThreadPoolExecutor(1) as executor:  # which gets them one at a time
        alone = play(HEX, text, games=64, executor=executor, workers=64)
    assert games(alone) == games(together)
    play(HEX, f"puct:playouts=4,evaluator={path}")
    assert len(loads) == 1

    for name in "_SOURCES", "_LOADED", "_NAMED":
        monkeypatch.setattr(files, name, cache.Cache())
    assert read_results(tmp_path / "log")[0].games == 64
    review(tmp_path / "log", games=1, agent="mcps:playouts=10", workers=0)
    assert len(loads) == 1
    write_onnx(path, -WEIGHTS)
    with pytest.raises(ValueError, match="other weights"):
        play(HEX, text, games=66, out=tmp_path / "log")


def test_a_long_run_keeps_only_the_latest_files_and_those_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", WEIGHTS.nbytes)
    held, parts = Checkpoint(write_onnx(tmp_path / "held.onnx")), []
    for step in range(12):
        network = files.load(write_onnx(tmp_path / f"{step}.onnx", WEIGHTS + step + 1))
        parts.append([weakref.ref(part) for part in (network.source, network._loaded)])
    assert [sum(part() is not None for part in each) for each in parts] == [0] * 8 + [2] * 4
    assert pickle.loads(pickle.dumps(held))._loaded is held._loaded


def test_another_file_of_the_same_size_and_time_is_read_anew(tmp_path):
    path, other = write_onnx(tmp_path / "best.onnx", -WEIGHTS), write_onnx(tmp_path / "next.onnx")
    for each in path, other:
        os.utime(each, (1e9, 1e9))  # as when both come out of one archive
    Checkpoint(path)
    other.replace(path)
    assert np.array_equal(Checkpoint(path).policy(*(seen := positions())), linear(*seen))


def test_values_of_a_wrong_shape_stop_a_search_before_the_first_game(onnx_file):
    model = (onnx := pytest.importorskip("onnx")).load(onnx_file)
    model.graph.output.append(model.graph.input[0])
    onnx.save(model, onnx_file)
    assert games(play(HEX, onnx_file)) == games(play(HEX, BatchPolicy(linear)))
    for agent in "strong", "puct":
        with pytest.raises(ValueError, match=r"values of shape \(75,\).*needs the shape \(2,\)"):
            play(HEX, f"{agent}:evaluator={onnx_file}")


def test_freezing_a_network_for_another_game_names_this_game_s_shape():
    with pytest.raises(ValueError, match=r"inputs, of shape \(7, 7, 3\) and \(49,\).*100x26"):
        Checkpoint.freeze(torch_network()[0], "hex:board_size=7")


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (np.ones((147, 25)), r"inputs of shape \(147,\), but this game gives \(5, 5, 3\)"),
        (np.ones((75, 49)), r"outputs of shape \(49,\).*needs the shape \(25,\)"),
    ],
)
def test_a_wrong_shape_is_an_error_before_the_first_game(tmp_path, weights, cause):
    path, log = write_onnx(tmp_path / "net.onnx", weights.astype(np.float32)), tmp_path / "log"
    for use in (
        lambda: play(HEX, path, out=log),
        lambda: play(HEX, f"strong:evaluator={path}", out=log),
        lambda: rate(path, HEX, out=log),
        lambda: OpponentEnv(mcps_envs.make("hex", board_size=5), ["random", path]),
        lambda: OpponentVectorEnv(HEX, 2, opponent=League([path])),
    ):
        with pytest.raises(ValueError, match=cause):
            use()
    assert not log.exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.onnx", "There is no checkpoint at"),
        ("missing.pt", "torch.export.save"),
        ("text.onnx", "no checkpoint that can be played"),
        ("text.zip", "no checkpoint that can be played"),
        ("text.pt", "torch.export.save"),
        ("net.onnx:temprature=1", "Did you mean"),
    ],
)
def test_the_command_line_names_what_is_wrong_with_a_file(onnx_file, monkeypatch, name, cause):
    monkeypatch.chdir(onnx_file.parent)
    if name.startswith("text"):
        pytest.importorskip("sb3_contrib")
        Path(name).write_text("no network")
    with pytest.raises(SystemExit, match=cause):
        main(["match", HEX, name, "random", "--workers", "0"])


def test_a_league_keeps_its_checkpoints_whatever_becomes_of_their_files(tmp_path):
    path = write_onnx(tmp_path / "net.onnx", location="net.onnx.data")
    league = League({"old": path, "torch": torch_network()[1]})
    (tmp_path / "net.onnx.data").unlink()
    league.add(f"{write_onnx(path, -WEIGHTS)}:temperature=2", "new")
    league.save(tmp_path / "run.league")
    path.unlink()
    restored, seen = League.load(tmp_path / "run.league"), positions()
    assert np.array_equal(restored["old"].player.policy(*seen), linear(*seen))
    assert_same(*(run(OpponentVectorEnv(HEX, 9, opponent=each), 20) for each in (league, restored)))


def test_a_file_and_its_checkpoint_are_the_same_evaluator(onnx_file):
    env, named = start("hex", board_size=5), make_agent(f"puct:playouts=30,evaluator={onnx_file}")
    given = make_agent(
        "puct:playouts=30", evaluator=pickle.loads(pickle.dumps(Checkpoint(onnx_file)))
    )
    named.reseed(0), given.reseed(0)
    assert np.array_equal(named.search(env).visits, given.search(env).visits)


class Counting:
    rows = calls = 0

    def __call__(self, observations, masks):
        self.rows, self.calls = self.rows + len(masks), self.calls + 1
        return (np.random.random(masks.shape) + masks).argmax(axis=1)


def test_a_batch_policy_is_never_copied_unless_other_processes_are_asked_for():
    policy = BatchPolicy(counter := Counting())
    result = play(HEX, "random", policy, games=20, workers=2)
    assert counter.rows == result.players[1].moves > 5 * counter.calls
    assert games(result) == games(play(HEX, "random", policy, games=20))
    counter.rows, players = 0, {"a": "random", "b": policy, "c": "level1"}
    first, _, last = play_tournament({"game": HEX, "players": players, "games": 6}, workers=0)
    assert counter.rows == first.players[1].moves + last.players[0].moves
    counter.rows = 0
    rating = rate(policy, "hex:board_size=7", max_games=4)
    assert counter.rows == rating.matches[0].players[0].moves
    counter.rows = 0
    with ThreadPoolExecutor(1) as executor:
        assert play(HEX, policy, executor=executor).players[0].moves > counter.rows == 0


def sampling(observations, masks):
    return (np.random.random(masks.shape) + masks).argmax(axis=1)


def test_a_match_of_a_batch_policy_that_draws_can_be_extended(tmp_path):
    for count in 6, 10, 70:
        assert play(HEX, BatchPolicy(sampling), games=count, out=tmp_path / "log").games == count
    assert len(logged_games(tmp_path / "log")) == 70


class SharedDice(type(mcps_envs.make("hex"))):
    def step(self, action):
        legal = np.flatnonzero(self.last()[0]["action_mask"])
        super().step(action if action is None else np.random.choice(legal))


@pytest.mark.parametrize(
    ("game", "other"),
    [(lambda: SharedDice(board_size=5), "random"), (HEX, lambda observation, mask: mask.argmax())],
)
def test_games_do_not_overlap_where_they_might_disturb_each_other(game, other):
    result = play(game, BatchPolicy(counter := Counting()), other)
    assert counter.calls == result.players[0].moves
