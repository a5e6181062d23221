"""The file of weights, and the agents that play by it."""

import pickle
import zipfile

import numpy as np
import pytest

from mcps_agents import OpponentVectorEnv, learn, make_agent, play_match
from mcps_agents.models import weights as files
from mcps_envs.games import tunings
from tests.adapters.toys import gym, stock
from tests.envs.playing import GAMES, legal, midgame, start

HEX = tunings.HEX["weights"]


def changed(folder, **arrays):
    stored = {
        name: value for name, value in (dict(np.load(HEX)) | arrays).items() if value is not None
    }
    np.savez(folder / "changed.npz", **stored)
    return folder / "changed.npz"


def test_the_shipped_weights_are_small_and_name_their_games():
    paths = {game: HEX.with_stem(game) for game in GAMES}
    assert [files.load(path).game for path in paths.values()] == GAMES
    assert sum(path.stat().st_size for path in paths.values()) < 9_000_000


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"version": 3}, "format 3: update"),
        ({"version": None}, "lacks an array.*version"),
        ({"layer1": np.full((321, 32), np.nan)}, "layer1 holds a NaN"),
        ({"quick_head": np.full((65, 16), np.inf)}, "quick_head holds a NaN, or a number larger"),
        ({"quick_head": np.zeros((65, 32))}, "layers do not fit"),
        ({"layer2": np.zeros((288, 32))}, "layers do not fit"),
        ({"layer2": None}, "layers do not fit"),
        ({"ranges": np.zeros(13)}, "ranges"),
        ({"kinds": 20}, "do not fit"),
        ({"order": "by luck"}, "order"),
        ({"game": np.array([print], object)}, "allow_pickle"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, arrays, cause):
    with pytest.raises(ValueError, match=cause):
        make_agent("strong", weights=changed(tmp_path, **arrays))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("items", lambda items: items + 1, "items must hold whole numbers from 0 to 17"),
        ("strides", lambda strides: -strides, "strides must hold"),
        ("strides", lambda strides: strides[1:], "do not fit"),
        ("starts", lambda starts: starts * 0.5, "starts must hold"),
        ("lows", lambda lows: lows[1:], "do not fit"),
        ("entries", lambda entries: entries[:1], "do not fit"),
        ("value_hidden", lambda layer: layer[..., 1:], "do not fit"),
        ("policy_output", lambda layer: layer[:, 1:], "do not fit"),
        ("value_output", lambda layer: layer * np.nan, "holds a NaN"),
        ("model", lambda name: "forest", "forest"),
        ("search", lambda name: "luck", "luck"),
    ],
)
def test_damaged_tuples_are_refused_with_the_cause(tmp_path, tuples_file, name, change, cause):
    arrays = dict(np.load(tuples_file))
    np.savez(tmp_path / "changed.npz", **arrays | {name: change(arrays[name])})
    with pytest.raises(ValueError, match=cause):
        files.load(tmp_path / "changed.npz")


@pytest.fixture(scope="module")
def tuples_file(tmp_path_factory):
    out = tmp_path_factory.mktemp("tuples") / "tictactoe.npz"
    learn("tictactoe_v3", out=out, minutes=0.001, games=0, workers=0)
    return out


def test_tuples_play_as_the_opponent_of_a_vector_env(tuples_file):
    for player in "policy", "strong:playouts=20":
        envs = OpponentVectorEnv(
            "tictactoe_v3", 4, opponent=make_agent(player, weights=tuples_file)
        )
        masks, ends = envs.reset(seed=0)[1]["action_mask"], 0
        for _ in range(6):
            _, _, ended, _, info = envs.step(masks.argmax(1))
            masks, ends = info["action_mask"], ends + ended
        assert ends.all()


def test_what_is_no_such_file_is_refused(tmp_path):
    path = tmp_path / "some.npz"
    with pytest.raises(FileNotFoundError, match="mcps learn"):
        make_agent(f"strong:weights={path}")
    for content in (
        b"",
        b"text",
        HEX.read_bytes()[:-200],
        HEX.read_bytes().replace(b"\1\2", b"ab"),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is damaged, or is no file of weights"):
            make_agent("policy", weights=path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("version.npy", bytes(files.MAX_BYTES + 1))
    with pytest.raises(ValueError, match="holds more than"):
        make_agent("strong", weights=path)


@pytest.mark.parametrize("agent", ["strong", "policy"])
def test_another_games_weights_are_refused(agent):
    with pytest.raises(ValueError, match="for nogo, not for atari_go"):
        make_agent(agent, weights=tunings.NOGO["weights"]).act(start("atari_go"))
    with pytest.raises(ValueError, match="for nogo, not for atari_go"):
        OpponentVectorEnv(
            "atari_go", 2, opponent=make_agent(agent, weights=tunings.NOGO["weights"])
        )
    with pytest.raises(ValueError, match="weights are for hex"):
        make_agent(agent, weights=HEX).act(start("go"))
    with pytest.raises(ValueError, match="for hex, not for FrozenLake"):
        make_agent(agent, weights=HEX).act(gym("FrozenLake"))


@pytest.mark.parametrize("game", GAMES)
def test_the_weights_beat_their_absence_on_another_board_size(game):
    players = "strong:playouts=50", "strong:playouts=50,weights=false"
    assert play_match(f"{game}:board_size=7", *players, games=20, workers=0).score > 0.6


@pytest.mark.parametrize(
    "options", ["threads=2,parallel=tree", "max_memory=1100000", "root_noise=0.3"]
)
def test_weights_combine_with_other_options(options):
    env = midgame("hex", swap=True)
    found = make_agent(f"strong:playouts=2000,{options}").search(env)
    assert found.action in legal(env) and found.playouts > 1000


def test_connect_four_comes_with_weights_that_know_its_solution():
    """Only the middle column wins (Allis, 1988)."""
    result = make_agent("strong:playouts=20000,seed=0").search(stock("connect_four"))
    assert result.planner == "best-first search" and result.action == 3 and result.value > 0
    assert play_match("connect_four_v3", "policy", "random", games=40, workers=0).score > 0.85


def test_a_swap_that_was_never_learned_is_taken_when_it_pays():
    for opening, swaps in ("d4", True), ("a1", False):
        env = start("hex", opening, board_size=7, swap=True)
        assert (make_agent("strong:playouts=3000,seed=0").act(env) == 49) == swaps


@pytest.mark.parametrize("game", GAMES)
def test_the_policy_beats_random_in_the_vector_env(game):
    envs, rng, rewards = (
        OpponentVectorEnv(game, 64, opponent="policy"),
        np.random.default_rng(0),
        [],
    )
    masks = envs.reset(seed=0)[1]["action_mask"]
    while len(rewards) < 200:
        _, paid, ended, _, info = envs.step((masks * (1 + rng.random(masks.shape))).argmax(1))
        masks, rewards = info["action_mask"], [*rewards, *paid[ended]]
    assert np.mean(rewards) < -0.5


def test_a_pickled_policy_goes_on_alike_and_an_unlearned_game_is_told_so():
    agent, env = make_agent("policy:seed=3,temperature=2"), start("hex")
    twin = pickle.loads(pickle.dumps(agent))
    moves = [agent.act(env) for _ in range(20)]
    assert moves == [twin.act(env) for _ in range(20)] and len(set(moves)) > 5
    with pytest.raises(ValueError, match="mcps learn"):
        agent.act(stock("tictactoe"))
