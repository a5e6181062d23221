import pickle
import shlex
import sys
import tracemalloc

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.classic.tictactoe import tictactoe

import mcps_envs
from mcps_agents import LEVELS, MCPSAgent, OpponentEnv, PolicyAgent
from mcps_agents.gymnasium_ids import GYMNASIUM_IDS
from tests.rl.toys import Gifts, episode, first_legal


def hex_env(size=5, **options):
    return gymnasium.make("mcps_agents:mcps/Hex-v0", board_size=size, **options).unwrapped


def always(action):
    return PolicyAgent(lambda observation, mask: action)


def test_every_game_is_registered():
    assert set(GYMNASIUM_IDS.values()) == {"hex", "go", "atari_go", "nogo", "wargame"}


@pytest.mark.parametrize("name", GYMNASIUM_IDS)
def test_gymnasium_accepts_the_env(name):
    env = gymnasium.make(f"mcps_agents:{name}", board_size=7, opening_moves=2).unwrapped
    check_env(env)
    assert isinstance(env.observation_space, gymnasium.spaces.Box)


@pytest.mark.parametrize("name", GYMNASIUM_IDS)
def test_a_seed_fixes_every_later_episode(name):
    options = {"board_size": 7, "opponent": ["level2", "mcps:playouts=9,seed=1"]}
    used, fresh = (gymnasium.make(name, opening_moves=1, **options) for _ in range(2))
    other = episode(used, 2)
    played = [episode(used, 1), episode(used)]
    assert played == [episode(fresh, 1), episode(fresh)]
    assert other != played[0] != played[1]


@pytest.mark.parametrize("seat", ["first", "second"])
def test_the_learner_sees_its_wins_and_losses(seat):
    env = hex_env(opponent="level5", seat=seat)
    *before, last = episode(env, 0)[1]
    assert last == -1 and not any(before)
    assert not env.action_masks().any()
    env.set_opponent("random")
    expert = MCPSAgent(seed=0)
    assert episode(env, 0, lambda *_: expert.act(env.game))[1][-1] == 1


@pytest.mark.parametrize("seat", ["first", "second"])
def test_an_illegal_move_loses_and_leaves_no_trace(seat):
    env = hex_env(seat=seat)
    action = first_legal(None, env.reset(seed=0)[1]["action_mask"])
    env.step(action)
    assert env.step(action)[1:4] == (-1, True, False)
    assert episode(env, 3) == episode(hex_env(seat=seat), 3)


@pytest.mark.parametrize(
    ("seat", "rewards"), [("a", [7, 7, 1]), ("b", [3 + 7, 1]), (2, [6 + 7, 1 + 3, 1])]
)
def test_rewards_cover_every_reply_with_three_players(seat, rewards):
    env = OpponentEnv(Gifts(), always(3), seat=seat)
    assert episode(env, 0, lambda *_: 1)[1] == rewards


def test_observations_do_not_alias_the_game():
    env = OpponentEnv(Gifts(), "random", seat="first")
    assert [env.reset(seed=0)[0], env.step(1)[0]] == [0, 3]


def test_a_stock_env_gets_plain_observations_and_a_real_opponent():
    env = OpponentEnv(tictactoe.env(), "level5")
    assert env.observation_space.shape == (3, 3, 2)
    assert sum(episode(env, seed)[1][-1] for seed in range(10)) <= -8


def test_seats_pools_and_openings_are_drawn():
    env = hex_env(opponent=["random", "level1", "level2"], opening_moves=4)
    drawn = set()
    for seed in range(60):
        observation, info = env.reset(seed=seed)
        assert observation[..., :2].sum() == 4 + info["seat"]
        assert np.array_equal(info["action_mask"], env.action_masks())
        drawn.add((info["seat"], info["opponent"]))
    assert len(drawn) == 6


def test_a_new_opponent_waits_for_the_next_episode():
    env = hex_env(opponent=PolicyAgent(first_legal), seat="first")
    env.reset(seed=0)
    env.opponent = always(7)
    env.step(24)
    assert env.game.moves == (24, 0)
    env.reset()
    env.step(24)
    assert env.game.moves == (24, 7)


class FirstLegal:
    def prepare(self, env):
        self.game = env

    def act(self, env):
        return first_legal(None, self.game.last()[0]["action_mask"])


def engine(answer):
    """A GTP engine that gives one answer to every genmove."""
    reply = f"'= {answer}' if 'genmove' in line else '='"
    code = f"import sys\nfor line in sys.stdin: print({reply}, end='\\n\\n', flush=True)"
    return "gtp:" + shlex.join([sys.executable, "-S", "-c", code])


@pytest.mark.parametrize(
    "opponent",
    [
        first_legal,
        FirstLegal,
        lambda: PolicyAgent(first_legal),
        "tests.rl.toys:first_legal",
        "tests.rl.toys.first_legal",
        "script:a1",
        [["a1"]],
        pytest.param(engine("a1"), id="gtp"),
    ],
)
def test_the_opponent_is_spelled_as_in_a_match(opponent):
    with hex_env(opponent=opponent, seat="second") as env:
        for seed in range(2):
            env.reset(seed=seed)
            assert env.game.moves == (0,)


def test_an_engine_that_resigns_is_named():
    env = hex_env(opponent=engine("resign"), seat="second")
    with env, pytest.raises(ValueError, match="resigned"):
        env.reset(seed=0)


@pytest.mark.parametrize("seat", ["first", "second"])
def test_a_reward_that_stays_on_show_while_agents_leave_is_paid_once(seat):
    game = pytest.importorskip("shimmy").OpenSpielCompatibilityV0(game_name="connect_four")
    env = OpponentEnv(game, "random", seat=seat)
    assert {sum(episode(env, seed)[1]) for seed in range(20)} == {-1, 1}


@pytest.mark.parametrize(("mode", "kind"), [("rgb_array_list", np.ndarray), ("ansi_list", str)])
def test_frames_are_collected(mode, kind):
    env = gymnasium.make("mcps/Hex-v0", board_size=3, seat="first", render_mode=mode)
    env.reset(seed=0)
    env.step(0)
    assert [type(frame) for frame in env.render()] == [kind, kind]


@pytest.mark.skipif(not hasattr(gymnasium.vector, "AutoresetMode"), reason="from Gymnasium 1.1")
@pytest.mark.parametrize(("mode", "legal"), [("NextStep", 0), ("SameStep", 9)])
def test_the_mask_after_the_last_step_in_a_vector_env(mode, legal):
    envs = gymnasium.vector.SyncVectorEnv([lambda: hex_env(3, seat=0)], autoreset_mode=mode)
    envs.reset(seed=0)
    envs.step([0])
    *_, terminated, _, info = envs.step([0])
    assert terminated[0] and info["action_mask"].sum() == legal
    assert not info.get("final_info", info)["action_mask"].any()


def test_a_pickle_plays_on_alike():
    env = hex_env(7)
    env.reset(seed=0)
    twin = pickle.loads(pickle.dumps(env))
    for _ in range(4):
        action = first_legal(None, env.action_masks())
        assert np.array_equal(env.step(action)[0], twin.step(action)[0])


def test_a_refused_action_can_be_retried_but_a_failed_reply_ends_the_episode():
    env = hex_env(opponent=always(0), seat="first")
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    for action in (99, None):
        with pytest.raises((TypeError, ValueError), match="action"):
            env.step(action)
    with pytest.raises(ValueError, match="mask forbids"):
        env.step(0)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opponent": []}, "empty"),
        ({"opponent": "level0"}, "Unknown agent"),
        ({"opponent": 3}, "needs act"),
        ({"opponent": lambda observation: 0}, "observation, mask"),
        ({"opponent": "no_such.module"}, "Cannot import"),
        ({"opponent": "script:z9", "seat": 0}, "no move of this hex"),
        ({"seat": "frist"}, "Did you mean 'first'"),
        ({"seat": 2}, "from 0 to 1"),
        ({"opening_moves": -1}, "opening_moves"),
        ({"opening_moves": 4}, "before the learner's first move"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        OpponentEnv(mcps_envs.make("hex", board_size=2), **options).reset(seed=0)


def test_play_keeps_no_memory_and_allocates_nothing_like_a_window():
    env = hex_env(7, opponent="mcps:playouts=100")
    episode(env, 0)
    tracemalloc.start()
    for _ in range(100):
        episode(env)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


def test_gymnasium_make_hides_none_of_the_envs_methods():
    env = gymnasium.make("mcps/Hex-v0", board_size=3, seat="first")
    env.opponent = LEVELS["level1"]
    env.reset()
    assert env.unwrapped.opponent is LEVELS["level1"]
    assert env.action_masks().all()
    with pytest.raises(ValueError, match="Did you mean 'opponent'"):
        gymnasium.make("mcps/Hex-v0", oponent="level1")


@pytest.mark.parametrize("opponent", ["level3", "mcps:playouts=20,reuse=true"])
def test_a_planner_can_be_the_learner(opponent):
    env = OpponentEnv(mcps_envs.make("hex", board_size=5), opponent=opponent)
    mask = env.reset(seed=0)[1]["action_mask"]
    assert mask[MCPSAgent(playouts=3).act(env)]
