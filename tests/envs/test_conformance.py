"""What every game must do."""

import copy
import dataclasses
import functools
import pickle
import random

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, render_test, seed_test

import mcps_envs
from tests.envs.playing import GAMES, is_over, legal, midgame, play_on, start, view

pytestmark = pytest.mark.parametrize("game", GAMES)


def restored(env):
    other = mcps_envs.make(env.name, **env.settings)
    other.restore_state(pickle.loads(pickle.dumps(env.clone_state())))
    return other


def pickled(env):
    return pickle.loads(pickle.dumps(env))


every_copy = pytest.mark.parametrize("clone", [restored, pickled, copy.deepcopy, copy.copy])


# api_test warns of any observation that is a dict, unless the env is one of PettingZoo's own.
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pettingzoo_api(game):
    api_test(mcps_envs.make(game), num_cycles=200)


def test_pettingzoo_seeds(game):
    seed_test(functools.partial(mcps_envs.make, game), num_cycles=50)


def test_pettingzoo_rendering(game, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    render_test(functools.partial(mcps_envs.make, game))


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="PettingZoo has no registry yet")
def test_pettingzoo_registry(game):
    env = pettingzoo.make("aec", f"mcps/{game}-v0", board_size=7)
    assert (type(env), env.board_size) == (mcps_envs.GAMES[game], 7)


def test_default_size(game):
    assert mcps_envs.make(game).board_size == (11 if game == "hex" else 9)


def test_each_player_sees_their_own_side_and_only_the_mover_has_moves(game):
    env = midgame(game)
    first, second = (env.observe(agent) for agent in env.agents)
    assert np.array_equal(first["observation"][..., :2], second["observation"][..., 1::-1])
    assert env.agent_selection == "player_1"
    assert not first["action_mask"].any()
    for agent in env.agents:
        assert env.observation_space(agent).contains(env.observe(agent))
        assert np.array_equal(env.infos[agent]["action_mask"], env.observe(agent)["action_mask"])


def test_writing_into_an_observation_changes_nothing(game):
    env, untouched = midgame(game), midgame(game)
    observation, *_, info = env.last()
    for array in (*observation.values(), info["action_mask"]):
        array[:] = 1
    assert view(play_on(env, 3)) == view(play_on(untouched, 3))


def test_both_agents_collect_the_result_and_leave(game):
    env, collected = play_on(start(game)), {}
    for agent in env.agent_iter():
        observation, collected[agent], terminated, truncated, _ = env.last()
        assert terminated and not truncated and not observation["action_mask"].any()
        env.step(None)
    assert sorted(collected.values()) == [-1, 1] and env.agents == []


@every_copy
def test_a_copy_plays_the_same_game_by_itself(game, clone):
    env = midgame(game)
    other, before, moves = clone(env), view(env), env.moves
    assert view(other) == before
    play_on(other)
    assert (view(env), env.moves) == (before, moves)
    assert (view(play_on(env)), env.moves) == (view(other), other.moves)


@every_copy
@pytest.mark.parametrize("forfeit", [False, True])
def test_a_finished_game_is_copied_at_each_stage_of_leaving(game, clone, forfeit):
    env = midgame(game)
    if forfeit:
        env.step(illegal_action(env))
    play_on(env)
    for _ in env.agent_iter():
        assert view(clone(env)) == view(env)
        env.step(None)
    assert clone(env).agents == []


@pytest.mark.parametrize("clone", [pickled, copy.deepcopy])
def test_a_copy_keeps_options_and_works_before_reset_and_after_rendering(game, clone):
    env = clone(mcps_envs.make(game, board_size=7, render_mode="rgb_array"))
    env.reset()
    picture = play_on(env, 5).render()
    assert np.array_equal(clone(env).render(), picture)


def test_a_state_is_immutable_and_can_be_restored_again_and_again(game):
    env = midgame(game)
    state, before = env.clone_state(), view(env)
    for seed in range(3):
        play_on(env, seed=seed).restore_state(state)
        assert view(env) == before
    assert {state, env.clone_state()} == {state}
    with pytest.raises(dataclasses.FrozenInstanceError):
        state.moves = ()


def test_an_observation_holds_the_whole_position(game):
    options = {"hex": {"swap": True}, "go": {"ko": "simple"}}.get(game, {})
    env = start(game, board_size=7, **options)
    other, generator = mcps_envs.make(game, **env.settings), random.Random(0)
    while not is_over(env):
        other.load_observation(env.last()[0])
        assert view(other) == view(env) == view(pickled(other))
        action = generator.choice(legal(env))
        env.step(action)
        other.step(action)
        assert view(other) == view(env)


def test_notation_is_reversible_in_any_case(game):
    env = mcps_envs.make(game, board_size=19)
    for action in range(env.action_space("player_0").n):
        text = env.action_to_text(action)
        assert env.text_to_action(text.upper()) == action
        assert env.text_to_action(f" {text.lower()}\r\n") == action


def test_the_last_move_is_drawn_where_the_action_goes(game):
    env = midgame(game)
    scene = env.scene()
    assert scene.last_move == env.action_cell(env.moves[-1])
    assert scene.pieces[scene.last_move].player == 0


def illegal_action(env):
    return int(np.argmin(env.last()[0]["action_mask"]))


@pytest.mark.parametrize("moves", [3, 4])
def test_an_illegal_move_loses_and_the_next_game_is_normal(game, moves):
    env = play_on(start(game), moves)
    mover, other = env.agents[moves % 2], env.agents[1 - moves % 2]
    env.step(illegal_action(env))
    assert env.rewards == {mover: -1, other: 1} and all(env.terminations.values())
    env.reset()
    assert view(play_on(env)) == view(play_on(start(game)))


def test_an_illegal_move_can_raise_instead(game):
    env = midgame(game, illegal_action="raise")
    before, action = view(env), illegal_action(env)
    with pytest.raises(ValueError, match=f"{env.action_to_text(action)} .* illegal"):
        env.step(action)
    assert view(env) == before


@pytest.mark.parametrize("kind", [np.int32, np.uint16, np.array])
def test_numpy_integers_are_actions(game, kind):
    env = start(game)
    action = legal(env)[-1]
    env.step(kind(action))
    assert env.moves == (action,) and type(env.moves[0]) is int
