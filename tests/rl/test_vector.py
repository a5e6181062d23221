"""The vector env, against Gymnasium's own vector of ordinary envs."""

import copy
import threading
import time

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers import vector as wrappers

from mcps_agents import BatchPolicy, OpponentEnv, OpponentVectorEnv, PolicyAgent, PUCTAgent
from tests.adapters.test_boards import GAMES, LoadedDice
from tests.adapters.test_own_compiled_game import SETTLE
from tests.rl.toys import Gifts, episode

pytestmark = pytest.mark.filterwarnings("error:OpponentVectorEnv steps")

HEX = "hex:board_size=5"
MODES = "NextStep", "SameStep", "Disabled"


def at_random(masks, rng):
    return (rng.random(masks.shape) + masks).argmax(axis=-1)


def by_the_board(observations, masks):
    """Depends on all that it sees, and on nothing else."""
    flat = observations.reshape(len(masks), -1)
    keys = flat @ np.arange(1, flat.shape[1] + 1)
    return (np.sin(np.outer(keys + 1, np.arange(1, masks.shape[1] + 1))) + 3 * masks).argmax(1)


def run(envs, steps, seed=0, blunders=0.0):
    """All that the envs return to a random learner."""
    rng, first = np.random.default_rng(0), envs.single_action_space.start
    returned = [envs.reset(seed=seed)]
    for _ in range(steps):
        masks = returned[-1][-1]["action_mask"] | (rng.random((envs.num_envs, 1)) < blunders)
        returned.append(envs.step(first + at_random(masks, rng)))
        over = returned[-1][2] | returned[-1][3]
        if envs.metadata["autoreset_mode"].value == "Disabled" and over.any():
            observations, info = envs.reset(options={"reset_mask": over})
            masks = np.where(over[:, None], info["action_mask"], returned[-1][-1]["action_mask"])
            returned.append((observations, info, {"action_mask": masks}))
    return returned


def flagged(info):
    """An info without the rows that it marks as absent."""
    if isinstance(info, dict):
        return {key: rows(value, info.get(f"_{key}", ...)) for key, value in info.items()}
    return info


def rows(value, present):
    return flagged(value) if isinstance(value, dict) else value[present]


def assert_same(ours, theirs):
    assert len(ours) == len(theirs)
    for one, other in zip(ours, theirs, strict=True):
        assert data_equivalence(tuple(map(flagged, one)), tuple(map(flagged, other)), exact=True)


def plain(game, count, mode="NextStep", **options):
    makers = [lambda: OpponentEnv(game(), **options)] * count
    return gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("name", "seat"),
    [
        ("hex", "first"),
        pytest.param("go", "second", marks=pytest.mark.kernels),
        ("tictactoe", "second"),
        ("go_twin", "first"),
    ],
)
def test_it_returns_what_a_vector_of_ordinary_envs_does(name, seat, mode):
    options = {"opponent": BatchPolicy(by_the_board), "seat": seat}
    ours = OpponentVectorEnv(GAMES[name], 5, autoreset_mode=mode, **options)
    theirs = plain(GAMES[name], 5, mode, **options)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert_same(run(ours, 40, blunders=0.1), run(theirs, 40, blunders=0.1))


class TalkativeGifts(Gifts):
    def step(self, action):
        super().step(action)
        self.infos = {agent: {"moves": len(self.moves)} for agent in self.agents}


@pytest.mark.parametrize("mode", MODES)
def test_a_python_env_is_looped_over_with_one_warning(mode):
    with pytest.warns(UserWarning, match="one by one, as the game") as caught:
        ours = OpponentVectorEnv(TalkativeGifts(), 3, opponent="level1", autoreset_mode=mode)
        ours.set_opponent("random")
    assert len(caught) == 1
    assert_same(run(ours, 12), run(plain(TalkativeGifts, 3, mode, opponent="random"), 12))


class ShiftedGifts(Gifts):
    def reset(self, seed=None, options=None):
        super().reset()
        self.board += (options or {}).get("shift", 0)


def test_the_options_of_a_reset_reach_only_the_envs_that_it_resets():
    with pytest.warns(UserWarning, match="one by one"):
        envs = OpponentVectorEnv(ShiftedGifts, 3, opponent="random", seat="first")
    assert envs.reset(options={"shift": 1})[0].ravel().tolist() == [1, 1, 1]
    some = np.array([False, True, False])
    seen, info = envs.reset(options={"reset_mask": some, "shift": 2})
    assert seen.ravel().tolist() == [1, 2, 1]
    assert info["_seat"].tolist() == info["_action_mask"].tolist() == some.tolist()


def test_a_twin_leaves_the_options_of_a_reset_to_its_env():
    envs = OpponentVectorEnv(GAMES["tictactoe"], 2, opponent="random", seat="first")
    with pytest.warns(UserWarning, match="options of its reset"):
        envs.reset(seed=0, options={"anything": 1})
    assert envs.step([4, 4])[-1]["action_mask"].sum() == 2 * 7


def test_a_seed_gives_the_same_episodes_on_any_threads_and_in_any_slot():
    def play(count, seed, threads):
        pool = ["random", "level2", "level5"]
        envs = OpponentVectorEnv(HEX, count, opponent=pool, opening_moves=1, threads=threads)
        seen, info = envs.reset(seed=seed)
        history = [seen]
        for _ in range(20):
            seen, *_, info = envs.step(by_the_board(seen, info["action_mask"]))
            history.append(seen)
        return np.array(history)

    one = play(40, 0, threads=1)
    assert np.array_equal(one, play(40, 0, threads=3))
    assert np.array_equal(one[:, [9, 7]], play(2, [9, 7], threads=2))
    assert not np.array_equal(one, play(40, None, threads=1))


@pytest.mark.parametrize("level", ["random", "level1", "level2"])
def test_a_level_is_as_strong_as_in_an_ordinary_env(level):
    rng, games = np.random.default_rng(0), 500
    env = OpponentEnv(GAMES["hex"](), level)
    theirs = [episode(env, seed, lambda _, m: at_random(m, rng))[1][-1] for seed in range(games)]
    steps = run(OpponentVectorEnv(HEX, 4_000, opponent=level), 13)[1:]
    rewards = np.array([step[1] for step in steps])
    ours = rewards[(rewards != 0).argmax(axis=0), range(4_000)]  # of each env's first episode
    assert abs(ours.mean() - np.mean(theirs)) < 3 * np.std(theirs) / games**0.5


def test_seats_pools_openings_and_random_moves_are_drawn_evenly():
    envs = OpponentVectorEnv(HEX, 10_000, opponent=["random"] * 4, opening_moves=2)
    seen, info = envs.reset(seed=0)
    assert np.array_equal(seen[..., :2].sum(axis=(1, 2, 3)), 2 + info["seat"])
    assert np.allclose(np.bincount(info["seat"]), 5_000, rtol=0.05)
    assert np.allclose(np.bincount(info["opponent"]), 2_500, rtol=0.07)
    assert np.allclose(seen[..., :2].sum(axis=(0, 3)), 1_000, rtol=0.12)


def test_a_level_in_go_passes_to_win_as_it_does_elsewhere():
    envs = OpponentVectorEnv("go:board_size=2,max_moves=60", 50, opponent="level1", seat="first")
    envs.reset(seed=0)
    assert envs.step([4] * 50)[1].tolist() == [-1] * 50


def test_a_network_is_called_once_a_step_with_all_its_positions():
    def network(observations, masks):
        batches.append(len(masks))
        return masks.argmax(axis=1)

    batches, policy = [], BatchPolicy(network)
    run(OpponentVectorEnv(HEX, 32, opponent=[policy, policy], seat="second"), 20)
    assert len(batches) == 21
    assert batches[:4] == [32] * 4


def test_a_search_s_evaluator_is_called_for_all_games_at_once():
    def network(observations, masks):
        batches.append(len(masks))
        return None, np.zeros(len(masks))

    batches, agent = [], PUCTAgent(playouts=4, evaluator=network)
    envs = OpponentVectorEnv(HEX, 8, opponent=agent, seat="first")
    envs.reset(seed=0)
    assert (envs.step(np.arange(8))[-1]["action_mask"].sum(axis=1) == 23).all()
    assert set(batches) == {8}


def test_a_new_opponent_takes_over_episode_by_episode_whatever_it_needs():
    def lowest(observations, masks):
        return masks.argmax(axis=1)

    def highest(observation, mask):
        return np.flatnonzero(mask)[-1]

    def replies(actions):
        before = envs.action_masks()
        before[[0, 1], actions] = False
        return (before & (envs.step(actions)[-1]["action_mask"] == 0)).argmax(axis=1).tolist()

    envs = OpponentVectorEnv(HEX, 2, opponent=BatchPolicy(lowest), seat="first")
    envs.reset(seed=0)
    with pytest.warns(UserWarning, match="PolicyAgent needs a Python env"):
        envs.opponent = PolicyAgent(highest)
    envs.reset(options={"reset_mask": np.array([False, True])})
    assert replies([10, 10]) == [0, 24]
    envs.set_opponent(BatchPolicy(lambda observations, masks: 5 + lowest(0, masks[:, 5:])))
    assert replies([11, 11]) == [1, 23]
    envs.reset(options={"reset_mask": np.array([False, True])})
    assert replies([12, 12]) == [2, 5]


def test_a_game_with_three_players_a_deal_and_python_planes():
    def rolls_and_names_it(observations, masks):
        return np.where(observations[:, 0] < 0, 1, observations[:, 0])

    envs = OpponentVectorEnv(LoadedDice, 64, opponent=BatchPolicy(rolls_and_names_it), seat=0)
    assert envs.reset(seed=0)[0].tolist() == [[-1]] * 64
    seen, rewards, over, *_ = envs.step([1] * 32 + [SETTLE] * 32)
    passed_over = rewards == 0  # as half of the deals do to seat 0
    assert 20 < passed_over.sum() < 44 and over[passed_over].all()
    assert np.array_equal(rewards, np.repeat([-1, 6], 32) * ~passed_over)
    assert np.array_equal(over, rewards != -1)
    assert set(seen[~over, 0]) == {0, 1, 2, 3}
    assert np.array_equal(envs.step(seen[:, 0].clip(0))[1], 10 * ~over)


def test_gymnasium_s_wrappers_work_on_it():
    def wrap(envs):
        envs = wrappers.FlattenObservation(wrappers.RecordEpisodeStatistics(envs))
        return wrappers.NormalizeReward(envs)

    options = {"opponent": BatchPolicy(by_the_board), "seat": "first"}
    ours = wrap(OpponentVectorEnv(HEX, 4, **options))
    theirs = wrap(plain(GAMES["hex"], 4, **options))
    assert_same(*([step[:-1] for step in run(envs, 30)] for envs in (ours, theirs)))
    assert ours.env.env.length_queue == theirs.env.env.length_queue
    keys = wrappers.DictInfoToList(ours).reset()[1][3].keys()
    assert keys == {"action_mask", "seat", "opponent", "opponent_name"}


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ([0], "shape"),
        ([[0], [0]], "shape"),
        ([0, [0]], "integers"),
        ([0.0, 1.0], "integers"),
        ([True, False], "integers"),
        (None, "integers"),
        ([1, 25], "env 1 must be from 0 to 24"),
        ([1, -1], "env 1 must be from 0 to 24"),
        (np.array([1, 2**63], np.uint64), "env 1 must be from 0 to 24"),
        ([1, 0], "illegal in env 1"),
    ],
)
def test_bad_actions_raise_before_any_game_has_moved(actions, cause):
    opponent = BatchPolicy(lambda observations, masks: masks.argmax(axis=1))
    envs = OpponentVectorEnv(f"{HEX},illegal_action=raise", 2, opponent=opponent, seat="second")
    envs.reset()
    with pytest.raises((TypeError, ValueError), match=cause):
        envs.step(actions)
    assert envs.step(np.int8([1, 1]))[-1]["action_mask"].sum() == 2 * 22


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"num_envs": 0}, "num_envs must"),
        ({"num_envs": 10**12}, r"the limit here is [\d,]+\. That is room for"),
        ({"threads": 0}, "threads must"),
        ({"autoreset_mode": "samestep"}, "SameStep"),
        ({"opponent": []}, "empty"),
        ({"opponent": "levl3"}, "Did you mean"),
        ({"seat": 2}, "seat must"),
        ({"game": gymnasium.make("CartPole-v1")}, "Expected a PettingZoo env"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises((TypeError, ValueError, MemoryError), match=cause):
        OpponentVectorEnv(**{"game": HEX, "num_envs": 2} | options)


def test_calls_out_of_order_are_refused():
    envs = OpponentVectorEnv(HEX, 2, opponent="random", autoreset_mode="Disabled")
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    with pytest.raises(ResetNeeded):
        envs.reset(options={"reset_mask": np.array([True, False])})
    envs.reset(seed=0)
    with pytest.raises(ResetNeeded, match="is over"):
        for _ in range(3):
            envs.step([0, 0])
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(envs)
    with pytest.raises(ValueError, match="ended before the learner's first move"):
        OpponentVectorEnv(HEX, 2, opening_moves=25).reset()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda envs: 1 / 0, "division"),
        (lambda envs: [7, 7], "forbids"),
        (lambda envs: [1, 25], "forbids"),
        (lambda envs: envs.reset(), "middle of another call"),
    ],
)
def test_after_an_opponent_fails_the_env_needs_a_reset_and_then_works(answer, cause):
    envs = OpponentVectorEnv(HEX, 2, opponent=BatchPolicy(lambda *_: answer(envs)), seat="first")
    envs.reset()
    with pytest.raises(Exception, match=cause):
        envs.step([7, 7])
    with pytest.raises(ResetNeeded):
        envs.step([8, 8])
    envs.set_opponent("random")
    assert_same(run(envs, 5), run(OpponentVectorEnv(HEX, 2, opponent="random", seat="first"), 5))


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_long_search(threads, press_ctrl_c):
    slow = "mcps:playouts=1000000000,max_memory=10000000"
    envs = OpponentVectorEnv(HEX, 2, opponent=slow, seat="first", threads=threads)
    envs.reset()
    running, start = threading.active_count(), time.perf_counter()
    with pytest.raises(KeyboardInterrupt):
        timer = press_ctrl_c(0.1)
        envs.step([0, 0])
    timer.join()
    assert time.perf_counter() - start < 5
    assert threading.active_count() == running
