"""`Knowledge.evaluate`, in a game whose estimates are as wrong as they can be."""

import dataclasses
import math

import numpy as np
import pytest
from gymnasium import spaces

from mcps_agents import UCTAgent
from mcps_envs import GAME_OVER, GameEnv, Knowledge, Rules, new_state
from tests.adapters.toys import begun, compiled_game


def legal_moves(state, mask):
    for action in range(min(state.stones, 3)):
        mask[action] = 1


def play(state, action):
    mover = state.player
    state.stones, state.player = state.stones - action - 1, 1 - mover
    state.rewards[0], state.tip = state.tip, 0
    if state.stones == 0:
        state.rewards[mover], state.rewards[1 - mover], state.player = 1, -1, GAME_OVER


def evaluate(state, values):
    """In truth, the mover loses with a multiple of four."""
    values[state.player] = state.claim if state.stones % 4 == 0 else -state.claim
    values[1 - state.player] = -values[state.player]


KNOWLEDGE = Knowledge(evaluate=evaluate, cutoff=2)
RULES = Rules(legal_moves=legal_moves, play=play, max_return=1, knowledge=KNOWLEDGE)


class Nim(GameEnv):
    name = "nim"

    def __init__(self, stones, claim=1.0, tip=0.0):
        start = new_state(2, stones=np.int64, claim=np.float64, tip=np.float64)
        start.stones, start.claim, start.tip = stones, claim, tip
        super().__init__(RULES, start, 3, spaces.Box(0, 1, (1,)), {})


def simulation(env, **settings):
    game = compiled_game(begun(env).compiled_position(), informed=True, **settings)
    game.restart()
    return game


def test_a_playout_stops_after_the_cutoff_and_counts_the_discounted_estimate():
    game = simulation(Nim(50, claim=0.5, tip=0.25), discount=0.5)
    game.play(0)
    game.playout()
    stones = game.state.view(game.root_record.dtype)[0].stones
    estimate = 0.5**3 * (0.5 if stones % 4 == 0 else -0.5)  # for player 1, who is to move
    assert game.moves == 3 and not game.frame.certain
    assert game.frame.returns.tolist() == [0.25 - estimate, estimate]


def test_the_horizon_is_a_cut_off_too_and_no_estimate_exceeds_max_return():
    game = simulation(Nim(50, tip=0.25), horizon=1)
    game.play(0)
    assert (game.frame.player, game.frame.certain) == (GAME_OVER, False)
    game.playout()
    assert game.frame.returns.tolist() == [1, -1]


def test_a_real_end_is_not_estimated():
    game = simulation(Nim(1, claim=math.nan), horizon=1)
    game.play(0)
    assert game.frame.certain and game.frame.returns.tolist() == [1, -1]


@pytest.mark.parametrize("horizon", [3, 100])
def test_wrong_estimates_make_no_proof_wrong(horizon):
    agent, proven = (
        UCTAgent(playouts=3_000, solver=True, knowledge=True, horizon=horizon, seed=0),
        0,
    )
    for stones in range(4, 14):
        values = agent.search(begun(Nim(stones))).proven_values
        for action in np.flatnonzero(~np.isnan(values)):
            assert values[action] == (1 if (stones - action - 1) % 4 == 0 else -1)
            proven += 1
    assert proven >= 4


@pytest.mark.parametrize("claim", [1.5, math.nan])
def test_an_estimate_out_of_range_is_refused(claim):
    game = simulation(Nim(50, claim))
    with pytest.raises(ValueError, match="within max_return"):
        game.playout()


def test_a_cutoff_needs_an_estimate():
    with pytest.raises(ValueError, match="needs evaluate"):
        Knowledge(cutoff=3)
    with pytest.raises(ValueError, match="cutoff must be from 0"):
        dataclasses.replace(KNOWLEDGE, cutoff=-1)
