"""Our players in OpenSpiel's own game loops."""

import pickle

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms.evaluate_bots import evaluate_bots

from mcps_agents import TextPlayer, make_bot


def test_a_search_wins_in_openspiels_loop_and_takes_up_any_state():
    game = pyspiel.load_game("tic_tac_toe")
    bots = [make_bot("mcps:playouts=300", 0, seed=0), pyspiel.make_uniform_random_bot(1, 0)]
    assert isinstance(bots[0], pyspiel.Bot)
    assert sum(pyspiel.evaluate_bots(game.new_initial_state(), bots, n)[0] for n in range(5)) >= 4
    state = game.new_initial_state()
    for action in (0, 3, 1, 4):
        state.apply_action(action)
    assert pickle.loads(pickle.dumps(bots[0])).step(state) == 2 and len(state.history()) == 4
    assert pyspiel.evaluate_bots(state, bots, 0) == [1, -1]


def test_each_bot_moves_for_its_own_seat_when_all_move_at_once():
    def by_seat(prompt):
        return "Paper" if "You are the second player" in prompt else "Rock"

    bots = [make_bot(TextPlayer(by_seat), seat) for seat in (0, 1)]
    state = pyspiel.load_game("matrix_rps").new_initial_state()
    with pytest.raises(TypeError, match="move at once"):
        make_bot("random").step(state)
    assert evaluate_bots(state, bots, np.random.default_rng(0)) == [-1, 1]


def test_a_policy_sees_only_its_own_card():
    seen = []

    def bet(observation, mask):
        seen.append(observation.tolist())
        return 1

    state = pyspiel.load_game("kuhn_poker").new_initial_state().child(2).child(0)
    expected = [state.observation_tensor(0), state.child(1).observation_tensor(1)]
    assert pyspiel.evaluate_bots(state, [make_bot(bet), make_bot(bet)], 0) == [2, -2]
    assert seen == expected
