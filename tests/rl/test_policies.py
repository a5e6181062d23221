from dataclasses import astuple

import numpy as np
import pytest

import mcps_envs
from mcps_agents import (
    LEVELS,
    AgentPolicy,
    BatchPolicy,
    OpponentEnv,
    PolicyAgent,
    make_agent,
    play_match,
    self_play,
)
from tests.rl.toys import Gifts, first_legal


@pytest.mark.parametrize("name", ["hex", "go", "atari_go", "nogo", "wargame"])
def test_the_planner_wins_from_observations_alone(name):
    game = mcps_envs.make(name, board_size=7)
    policy = AgentPolicy(make_agent("level5", seed=0), game)
    result = play_match(game, PolicyAgent(policy), "random", games=6, workers=0, progress=False)
    assert result.wins >= 5 and result.players[0].forfeits == 0


def test_a_policy_sees_what_the_learner_sees():
    env, given = OpponentEnv(mcps_envs.make("go", board_size=5), seat="second"), []
    observation, _ = env.reset(seed=0)
    PolicyAgent(lambda *seen: given.extend(seen) or first_legal(*seen)).act(env.game)
    assert np.array_equal(given[0], observation)
    assert given[1].dtype == bool and np.array_equal(given[1], env.action_masks())


@pytest.mark.parametrize("choice", [-1, 0, 9, 1.0, (1, None), None])
def test_a_bad_choice_is_refused(choice):
    env = mcps_envs.make("hex", board_size=3)
    env.reset()
    env.step(0)
    with pytest.raises((TypeError, ValueError), match="policy"):
        PolicyAgent(lambda *_: choice).act(env)


def test_other_envs_cannot_be_played_from_observations():
    with pytest.raises(TypeError, match="mcps_envs"):
        AgentPolicy("level1", Gifts())


def test_the_levels_never_change():
    assert [(name, astuple(level)) for name, level in LEVELS.items()][:7] == [
        ("level1", (10, 0.8)),
        ("level2", (25, 0.6)),
        ("level3", (50, 0.35)),
        ("level4", (100, 0.15)),
        ("level5", (250, 0)),
        ("level6", (1_500, 0)),
        ("level7", (10_000, 0)),
    ]
    with pytest.raises(ValueError, match="option 'playouts'"):
        make_agent("level3:playouts=5")


def test_self_play_records_the_games_that_its_actions_replay():
    env = mcps_envs.make("hex", board_size=4)
    data, again = (self_play(env, "mcps:playouts=50,temperature=1", games=3, seed=0) for _ in "12")
    assert np.array_equal(data.actions, again.actions)
    assert np.allclose(data.policies.sum(axis=1), 1) and not data.policies[~data.masks].any()
    for game in range(3):
        env.reset()
        rows = np.flatnonzero(data.games == game)
        for row in rows:
            seen = env.last()[0]
            assert np.array_equal(data.observations[row], seen["observation"])
            assert np.array_equal(data.masks[row], seen["action_mask"])
            env.step(data.actions[row])
        assert list(data.outcomes[rows]) == [env.rewards[f"player_{p}"] for p in data.players[rows]]


def test_the_teacher_finds_the_winning_openings_of_hex_3():
    data = self_play(mcps_envs.make("hex", board_size=3), "level7", seed=0)
    assert data.policies[0, [2, 3, 4, 5, 6]].sum() > 0.9
    assert data.outcomes[0] == 1 and data.values[0] > 0.5


def test_outcomes_count_rewards_from_each_move_on():
    data = self_play(Gifts(), "mcps:playouts=5", seed=0)
    leaves_after = {0: 7, 1: 5, 2: 8}
    expected = [data.actions[i : leaves_after[p]].sum() for i, p in enumerate(data.players)]
    assert list(data.outcomes) == expected


def test_a_teacher_must_search():
    with pytest.raises(TypeError, match="search"):
        self_play(mcps_envs.make("hex"), "random")


def test_a_batch_policy_plays_one_position_as_a_batch_of_one():
    def last_legal(observations, masks):
        assert (observations.shape, masks.shape, masks.dtype) == ((1, 5, 5, 3), (1, 25), bool)
        return 24 - masks[:, ::-1].argmax(axis=1)

    env = mcps_envs.make("hex", board_size=5)
    env.reset()
    env.step(24)
    assert BatchPolicy(last_legal).act(env) == 23
    for answer, cause in (3, "shape"), ([3.0], "integers"), ([24], "forbids"):
        with pytest.raises((TypeError, ValueError), match=cause):
            BatchPolicy(lambda observations, masks, answer=answer: answer).act(env)
