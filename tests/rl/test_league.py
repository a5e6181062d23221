"""The league, its file, and self-play in the vector env."""

import json
import pickle
import zipfile
from collections import Counter

import gymnasium
import numpy as np
import pytest

from mcps_agents import LEVELS, BatchPolicy, League, OpponentEnv, OpponentVectorEnv, OpponentWrapper
from tests.adapters.test_boards import GAMES
from tests.rl.test_vector import HEX, assert_same, at_random, run
from tests.rl.toys import Gifts, episode


def lowest():
    return BatchPolicy(lambda observations, masks: masks.argmax(axis=1))


def endings(envs, steps):
    """The opponent's name and the learner's reward, for each episode that ends."""
    for _, rewards, over, _, info in run(envs, steps, blunders=0.02)[1:]:
        yield from zip(info["opponent_name"][over], rewards[over], strict=True)


@pytest.mark.filterwarnings("ignore:OpponentVectorEnv steps")
@pytest.mark.parametrize("other", ["level1", lambda observation, mask: mask.argmax()])
def test_the_scores_are_those_of_the_episodes_and_the_draws_follow_the_weights(other):
    league = League({"one": "random"})
    league.add(other, "two", weight=3)
    league.add("level2", weight=0)
    ended = list(endings(OpponentVectorEnv(HEX, 40, opponent=league), 100))
    games, wins = Counter(n for n, _ in ended), Counter(n for n, reward in ended if reward > 0)
    assert {m.name: m.games for m in league} == {**games, "level2": 0}
    assert [m.score for m in league] == [*(wins[n] / games[n] for n in ("one", "two")), None]
    assert games["two"] / len(ended) == pytest.approx(0.75, abs=0.08)
    assert f"{league['two'].score:.1%}" in str(league)


def test_an_ordinary_env_and_a_wrapper_keep_score_too():
    env = OpponentEnv(GAMES["hex"](), league := League("random"))
    rewards = [episode(env, seed)[1][-1] for seed in range(30)]
    assert league["random"].score == rewards.count(1) / 30
    env = OpponentWrapper(Gifts(), league := League("random"), seats="c")
    env.reset(seed=0)
    for _ in env.agent_iter():
        env.step(None if env.last()[2] else 1)
    assert (league["random"].games, league["random"].score) == (1, 0)  # as b leaves early


def test_an_episode_keeps_its_name_and_counts_there_after_the_pool_has_changed():
    old, new = League({"old": "random"}), League({"new": "random"})
    envs = OpponentVectorEnv(HEX, 2, opponent=old, seat="first", autoreset_mode="SameStep")
    envs.reset(seed=0)
    envs.set_opponent(new)
    envs.step([0, 0])
    info = envs.step([0, envs.action_masks()[1].argmax()])[-1]  # the first one forfeits
    assert info["final_info"]["opponent_name"][0] == "old"
    assert info["opponent_name"].tolist() == ["new", "old"]
    assert (old["old"].games, old["old"].score, new["new"].games) == (1, 0, 0)
    envs.set_opponent(["level1", one := lowest(), lowest(), one])
    infos = (envs.reset()[1] for _ in range(40))
    names = {(info["opponent"][0], info["opponent_name"][0]) for info in infos}
    assert names == {(0, "level1"), (1, "BatchPolicy"), (2, "BatchPolicy (2)"), (3, "BatchPolicy")}


def test_members_join_and_leave_while_the_env_runs():
    envs = OpponentVectorEnv(HEX, 50, opponent=(league := League("random")))
    assert set(envs.reset(seed=0)[1]["opponent_name"]) == {"random"}
    league.add(lowest(), "mine")
    assert set(envs.reset()[1]["opponent_name"]) == {"random", "mine"}
    league["random"].weight = 0
    assert set(envs.reset()[1]["opponent_name"]) == {"mine"}
    league.remove("mine")
    with pytest.raises(ValueError, match="no member with a weight"):
        envs.step(envs.action_masks().argmax(axis=1))
    league["random"].weight = 1
    assert set(envs.step(envs.action_masks().argmax(axis=1))[-1]["opponent_name"]) == {"mine"}


def test_those_that_the_learner_loses_to_are_drawn_more_and_none_is_forgotten():
    league = League({"beaten": "random", "even": "random", "hard": "random"}, prioritize=2)
    for _ in range(5_000):
        for name, score in ("beaten", 1), ("even", 0.5), ("hard", 0):
            league[name].record(score)
    wanted = 0.9 * np.array([0, 0.2, 0.8]) + 0.1 / 3
    assert np.allclose(league.chances(), wanted, atol=1e-3)
    drawn = OpponentVectorEnv(HEX, 4_000, opponent=league).reset(seed=0)[1]["opponent"]
    assert np.allclose(np.bincount(drawn) / 4_000, wanted, atol=0.02)


def test_the_ladder_promotes_after_enough_games_at_the_score():
    league = League(ladder=["random", "level1", "level2"], promote_at=0.7, window=10)
    for _ in range(10):
        assert league.rung == "random"
        league["random"].record(1)
    assert [member.name for member in league] == ["random", "level1"]
    for _ in range(50):
        league["level1"].record(0.5)
    assert "level2" not in league
    for _ in range(5):  # 1 - 0.5 * 0.9 ** 5 is 0.705
        assert league.rung == "level1"
        league["level1"].record(1)
    assert league.rung == "level2"


def test_no_player_of_a_ladder_is_lost_to_another_of_its_name():
    easy, hard = lowest(), lowest()
    for mistake in (
        lambda: League(ladder=[easy, hard]),
        lambda: League([easy], ladder=[hard]),
        lambda: League(ladder=["random", "level1"]).add(hard, "level1"),
    ):
        with pytest.raises(ValueError, match="another name"):
            mistake()
    league = League(ladder={"easy": easy, "hard": hard}, window=1)
    league["easy"].record(1)
    assert league[league.rung].player is hard
    assert League("random", ladder=["random", "level1"]).rung == "random"


@pytest.mark.parametrize("option", ["members", "ladder"])
def test_a_league_of_the_levels_is_restored_from_its_file_alone(tmp_path, option):
    (league := League(**{option: LEVELS})).save(path := tmp_path / "run.league")
    assert League.load(path).rows() == league.rows() and league["level1"].player == "level1"


def saved(path):
    league = League({"mine": lowest()}, prioritize=1, ladder=["random", "level1"], window=150)
    league.add("level2:seed=1", "two", weight=0.5)
    run(OpponentVectorEnv(HEX, 20, opponent=league), 40)
    league.save(path)
    return league


def test_a_restored_league_goes_on_as_the_saved_one_does(tmp_path):
    league = saved(path := tmp_path / "run.league")
    league.save(path)
    with pytest.raises(ValueError, match=r"Pass players=\{'mine'"):
        League.load(path)
    leagues = league, League.load(path, {"mine": lowest()})
    assert league.rows() == leagues[1].rows() and league["two"].games
    assert_same(*(run(OpponentVectorEnv(HEX, 20, opponent=each), 30) for each in leagues))
    for each in leagues:
        for _ in range(300):
            each["random"].record(1)
    assert league.rows() == leagues[1].rows() and leagues[1].rung == "level1"
    env = pickle.loads(pickle.dumps(OpponentEnv(GAMES["hex"](), League("random"))))
    episode(env, 0)
    assert env.opponent["random"].games == 1


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"version": 2}, "format 2: update"),
        ({"window": 0}, "damaged.*window"),
        ({"points": 1e9}, "more points than games"),
        ({"weight": -1}, "weight must"),
        ({"agent": "gtp:no-such-program"}, "Pass players="),
        ({"agent": "no_such_module:player"}, "Pass players="),
        ({"agent": "net.onnx"}, "Pass players="),
        ({"agent": "strong:evaluator=net.onnx"}, "Pass players="),
        ({"agent": "policy:weights=net.npz"}, "Pass players="),
    ],
)
def test_a_file_can_name_no_code_and_no_other_file(tmp_path, edit, cause):
    League("random").save(path := tmp_path / "run.league")
    document = json.loads(zipfile.ZipFile(path).read("league.json"))
    (document if edit.keys() <= document.keys() else document["members"][0]).update(edit)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("league.json", json.dumps(document))
    with pytest.raises(ValueError, match=cause):
        League.load(path)


def test_mistakes_are_refused_at_once_and_no_other_file_is_replaced(tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    for mistake, cause in [
        (lambda: League(["random", "random"]), "another name"),
        (lambda: League(ladder=["level1", "levl2"]), "Did you mean"),
        (lambda: League("random").remove("level1"), "Unknown member"),
        (lambda: OpponentEnv(Gifts(), League()), "no member"),
        (lambda: League("random").save(path), "no league"),
        (lambda: League.load(path), "no league"),
    ]:
        with pytest.raises(ValueError, match=cause):
            mistake()
    assert path.read_text() == "mine"


def test_make_vec_gives_our_vector_env_with_the_league_itself():
    league, name = League("random"), "mcps_agents:mcps/Hex-v0"
    envs = gymnasium.make_vec(name, 8, board_size=5, opponent=league, seat="second")
    assert_same(
        run(envs, 15), run(OpponentVectorEnv(HEX, 8, opponent=League("random"), seat=1), 15)
    )
    assert type(envs) is OpponentVectorEnv and league["random"].games
    with pytest.raises(ValueError, match="Did you mean 'threads'"):
        gymnasium.make_vec(name, 2, thread=2)


class PythonHex(type(GAMES["hex"]())):
    def step(self, action):
        super().step(action)


@pytest.mark.filterwarnings("ignore:OpponentVectorEnv steps")
@pytest.mark.parametrize(
    "game", [GAMES["hex"], GAMES["tictactoe"], lambda: PythonHex(board_size=5), Gifts]
)
def test_with_all_seats_each_step_is_one_move_of_the_env(game):
    envs, env, rng = OpponentVectorEnv(game, 1, seat="all"), game(), np.random.default_rng(0)
    first, seats, over = envs.single_action_space.start, env.possible_agents, True
    seen, info = envs.reset(seed=0)
    for _ in range(150):
        if over:
            env.reset()
            mover = env.agent_selection
        wanted = env.observe(mover)
        assert np.array_equal(seen[0], wanted["observation"] if type(wanted) is dict else wanted)
        assert seats[info["seat"][0]] == mover
        actions = first + at_random(info["action_mask"] | (rng.random() < 0.05), rng)
        seen, rewards, terminated, truncated, info = envs.step(actions)
        env.step(int(actions[0]))
        assert info["rewards"][0].tolist() == [env.rewards.get(seat, 0) for seat in seats]
        assert rewards[0] == env.rewards[mover]
        over = terminated[0] or truncated[0]
        assert over == all(env.terminations.values())
        if over:
            assert seats[info["seat"][0]] == mover
            seen, *_, info = envs.step(actions)
        else:
            while env.terminations[env.agent_selection]:
                env.step(None)
            mover = env.agent_selection


def test_all_seats_leave_none_for_an_opponent():
    with pytest.raises(ValueError, match="makes every move"):
        OpponentVectorEnv(HEX, 1, seat="all", opponent="random")
    with pytest.raises(ValueError, match="makes every move"):
        OpponentVectorEnv(HEX, 1, seat="all").set_opponent("random")
