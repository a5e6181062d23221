"""A user's game on the same base: three players, chance, and rewards along the way."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.test import api_test, seed_test

from mcps_envs import GAME_OVER, GameEnv, Rules, below, new_state
from tests.envs.playing import play_on, view


def legal_moves(state, mask):
    mask[0] = mask[1] = 1


def play(state, action, rng):
    state.face = below(rng, 6) + action
    state.rewards[state.player] = state.face / 2
    state.turn += 1
    state.player = state.turn % 3 if state.turn < 9 else GAME_OVER


RULES = Rules(legal_moves=legal_moves, play=play, chance=True)


class Dice(GameEnv):
    name = "dice"

    def __init__(self, **options):
        start = new_state(3, turn=np.int64, face=np.int64)
        super().__init__(RULES, start, 3, spaces.Box(0, 9, (2,), np.int8), {}, **options)

    def planes(self, state, player):
        return np.array([state.turn, state.face], np.int8)


def after(moves):
    env = Dice()
    env.reset(seed=1)
    return play_on(env, moves)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pettingzoo_accepts_it():
    api_test(Dice())
    seed_test(Dice)


def test_a_reward_waits_for_its_players_next_turn():
    earned = after(1).rewards["player_0"]
    assert earned > 0 and after(3).last()[1] == earned


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_has_the_same_dice_behind_and_ahead(clone):
    assert view(play_on(clone(after(4)))) == view(play_on(after(4)))


def test_a_state_has_the_same_dice_behind_and_ahead():
    env = Dice()
    env.restore_state(after(4).clone_state())
    assert view(play_on(env)) == view(play_on(after(4)))
    with pytest.raises(ValueError, match="damaged"):
        env.restore_state(dataclasses.replace(env.clone_state(), draws=()))


def test_the_others_share_a_forfeit():
    env = after(1)
    env.step(2)
    assert list(env.rewards.values()) == [0.5, -1, 0.5]


class Dealt(Dice):
    def deal(self, state, rng):
        state.face = rng.integers(9)


def test_a_dealt_start_follows_the_seed_and_is_kept_by_copies():
    env, other, faces = Dealt(), Dealt(), []
    for seed in [*range(8), 0]:
        env.reset(seed=seed)
        other.restore_state(env.clone_state())
        assert view(other) == view(copy.deepcopy(env)) == view(env)
        faces.append(env.last()[0]["observation"][1])
    assert len(set(faces)) > 3 and faces[0] == faces[-1]


def test_a_field_that_numpy_would_hide_is_refused():
    with pytest.raises(ValueError, match="'round'"):
        new_state(2, round=np.int64)


def test_python_cannot_call_a_kernel():
    with pytest.raises(TypeError, match="Only compiled code can call below"):
        below(None, 6)
