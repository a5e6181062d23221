"""Random games agree with OpenSpiel's. Moves cross over by name, so notation is compared too."""

import random

import pytest

from tests.envs.playing import SIZES, is_over, legal, start

pyspiel = pytest.importorskip("pyspiel")


def their_moves(env, state):
    """Our action for each of theirs. They name a Go move with its colour, as in "B a1"."""
    names = {action: state.action_to_string(action) for action in state.legal_actions()}
    return {env.text_to_action(name.split()[-1]): action for action, name in names.items()}


def step_both(env, state, action):
    moves = their_moves(env, state)
    assert env.agent_selection == f"player_{state.current_player()}"
    assert legal(env) == sorted(moves), env.moves
    env.step(action)
    state.apply_action(moves[action])


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("size", SIZES)
def test_hex(size, swap):
    game, generator = pyspiel.load_game("hex", {"board_size": size, "swap": swap}), random.Random(0)
    for _ in range(max(300 // size**2, 1)):
        env, state = start("hex", board_size=size, swap=swap), game.new_initial_state()
        while not state.is_terminal():
            swapping = swap and len(env.moves) == 1 and generator.random() < 0.9
            step_both(env, state, size**2 if swapping else generator.choice(legal(env)))
        assert is_over(env) and list(env.rewards.values()) == state.returns()


@pytest.mark.parametrize("size", SIZES)
def test_go(size):
    """OpenSpiel allows what simple ko does, and calls a draw where superko would bar the move."""
    rules = {"board_size": size, "komi": 0.5}
    game, generator = pyspiel.load_game("go", rules), random.Random(0)
    rules["max_moves"] = game.max_game_length()
    for _ in range(max(300 // size**2, 1)):
        env, superko = start("go", ko="simple", **rules), start("go", **rules)
        state, repeated = game.new_initial_state(), False
        while not state.is_terminal():
            assert not repeated
            action = generator.choice(legal(env))
            repeated = action not in legal(superko)
            step_both(env, state, action)
            superko.step(action)
        if repeated:
            assert state.returns() == [0, 0]
        else:
            assert is_over(env) and list(env.rewards.values()) == state.returns()
