"""Hanabi's twin against the stock env, its redraw, and the search over its blueprint."""

import numpy as np
import pytest

from mcps_adapters.hidden import cards
from mcps_adapters.twins import hanabi
from mcps_adapters.twins.hanabi.rules import PER_COLOUR, RANK_OF
from mcps_agents import RandomAgent, make_agent
from mcps_envs import GAME_OVER
from mcps_envs.native.random import Random
from mcps_envs.rules import new_flags
from tests.adapters.toys import is_over, stock


def kinds(numbers):
    """As OpenSpiel numbers cards."""
    return numbers // PER_COLOUR * 5 + RANK_OF[numbers]


def dealt(env):
    history = env.unwrapped.hanabi_env.game_state.full_history()
    return [move.action for move in history if move.player < 0]


@pytest.mark.parametrize("options", [{}, {"colors": 3, "hand_size": 3, "max_life_tokens": 9}])
def test_the_twin_plays_whole_games_as_the_stock_env_does(options):
    env, rng, endings = stock("hanabi", **options), np.random.default_rng(0), set()
    players = make_agent("strong:playouts=1"), RandomAgent(seed=0)
    for seed in range(6):
        env.reset(seed=seed)
        state, steps = hanabi.read(env.unwrapped, False).state, []
        while not is_over(env):
            env.step(action := players[int(rng.random() < seed % 3 * 0.4)].act(env))
            steps.append((action, env.rewards["player_0"], is_over(env), env.last()[0]))
        spiel, mask = env.unwrapped.hanabi_env.game_state, new_flags(20)
        endings.add((spiel.is_terminal(), spiel.returns()[0] > 0))
        state.deck[: len(dealt(env))] = hanabi._numbered(dealt(env), set())
        for action, reward, over, seen in steps:
            size = len(seen["action_mask"])
            hanabi.RULES.advance(state.base, Random(), mask, size, action)
            assert (state.rewards.tolist(), state.player == GAME_OVER) == ([reward] * 2, over)
            assert over or np.array_equal(mask[:size], seen["action_mask"])
    # A finished game, or else one with no life left and one that PettingZoo cut short
    assert endings >= ({(True, True)} if options else {(True, False), (False, True)})


def test_the_twin_holds_nothing_of_the_movers_cards_and_redraws_them_within_the_hints():
    env, agent, rng = stock("hanabi"), make_agent("strong:playouts=1"), np.random.default_rng(0)
    spiel = env.unwrapped.hanabi_env
    for _ in range(50):
        real, state = spiel.game_state, hanabi.read(env.unwrapped, False).state
        cards.redeal_hanabi(env.unwrapped, rng)
        other = hanabi.read(env.unwrapped, False).state
        assert all(np.array_equal(state[name], other[name]) for name in state.dtype.names)
        spiel.game_state, mover = real, int(state.player)
        hanabi.RULES.redraw(state.base, mover, Random(state=np.uint64(rng.integers(2**60))))
        assert sorted(state.deck) == [*range(50)]
        world, deck = real.get_game().new_initial_state(), iter(kinds(state.deck).tolist())
        for move in real.full_history():
            world.apply_action(next(deck) if move.player < 0 else move.action)
        assert world.observation_string(mover) == real.observation_string(mover)
        env.step(agent.act(env))


def test_a_partners_hint_makes_a_playable_card_likelier_than_the_hint_alone_says():
    env, agent, rng = stock("hanabi"), make_agent("strong:playouts=1"), np.random.default_rng(0)
    spiel, believed, plain = env.unwrapped.hanabi_env, [], []
    for _ in range(40):
        env.step(agent.act(env))
        real, state = spiel.game_state, hanabi.read(env.unwrapped, False).state
        places = state.hands[state.player]
        truth = np.array(dealt(env))[places]
        believed.append(np.mean(kinds(state.likely) == truth))
        for _ in range(20):
            cards.redeal_hanabi(env.unwrapped, rng)
            plain.append(np.mean(np.array(dealt(env))[places] == truth))
        spiel.game_state = real
    assert np.mean(believed) > np.mean(plain) + 0.02


@pytest.mark.kernels
def test_the_search_scores_more_than_its_blueprint():
    env, scores = stock("hanabi"), {1: 0.0, 500: 0.0}
    for playouts in scores:
        agent = make_agent("strong", playouts=playouts, seed=0)
        for seed in range(5):
            env.reset(seed=seed)
            while not is_over(env):
                env.step((found := agent.search(env)).action)
                scores[playouts] += env.rewards["player_0"] / 5
            assert found.planner == "blueprint search" and 0 < found.playouts <= playouts
    assert scores[500] > scores[1] + 1 > 16
