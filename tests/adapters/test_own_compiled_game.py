"""Games written against the public names of mcps_envs."""

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.test import api_test

from examples.reversi import ReversiEnv
from mcps_adapters import legal_actions
from mcps_agents import RandomAgent, StrongAgent
from mcps_envs import GAME_OVER, GameEnv, Rules, below, new_state
from tests.adapters.toys import begun, is_over

pytestmark = pytest.mark.kernels

SETTLE, ROLL, NO_ROLL = 0, 1, -1


def legal_moves(state, mask):
    for action in range(4):
        mask[action] = action < 2 if state.roll == NO_ROLL else action != (state.roll + 1) % 4


def play(state, action, rng):
    """Each in turn settles for 6, or pays 1 to roll a die and then names it for 10."""
    mover = state.player
    if state.roll == NO_ROLL and action == ROLL:
        state.roll, state.rewards[mover] = below(rng, 4), -1
        return
    state.rewards[mover] = 6 if state.roll == NO_ROLL else 10 * (action == state.roll)
    state.roll, state.player = NO_ROLL, mover + 1 if mover < 2 else GAME_OVER


RULES = Rules(legal_moves=legal_moves, play=play, chance=True)


class DiceEnv(GameEnv):
    name = "dice"

    def __init__(self, **options):
        start = new_state(3, roll=np.int64)
        start.roll = NO_ROLL
        super().__init__(RULES, start, 4, spaces.Box(-1, 3, (1,), np.int8), {}, **options)

    def planes(self, state, player):
        return np.int8([state.roll])


@pytest.mark.parametrize("route", ["compiled", "hooks", "snapshot"])
def test_three_players_with_chance_and_rewards_on_the_way(route):
    env, totals = begun(DiceEnv(illegal_action="raise")), np.zeros(3)
    agent = StrongAgent(playouts=1500, exploration=2, rho=2, seed=0, route=route)
    while not is_over(env):
        env.step(agent.act(env))
        totals += list(env.rewards.values())
    assert totals.tolist() == [9, 9, 9]


@pytest.mark.parametrize("route", ["compiled", "hooks", "snapshot"])
def test_its_dice_are_neither_foreseen_nor_consumed(route):
    env, found = DiceEnv(), set()
    for seed in range(4):
        env.reset(seed=seed)
        before = env.np_random.bit_generator.state
        result = StrongAgent(playouts=50, seed=0, route=route).search(env)
        found.add(result.direct.mean.tobytes())
        assert env.np_random.bit_generator.state == before
    assert len(found) == 1


def test_the_example_counts_reversi_openings_as_published():
    def count(env, depth):
        if depth == 0:
            return 1
        state, total = env.clone_state(), 0
        for action in legal_actions(env):
            env.step(action)
            total += count(env, depth - 1)
            env.restore_state(state)
        return total

    env = begun(ReversiEnv())
    assert [count(env, depth) for depth in range(1, 6)] == [4, 12, 56, 244, 1396]  # OEIS A124004


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_example_is_a_proper_env():
    api_test(ReversiEnv(), num_cycles=70)
    assert len(begun(ReversiEnv(render_mode="ansi")).render().splitlines()) > 8


def test_the_rules_observe_is_the_env_s_observation_and_has_index_checks():
    planes = begun(ReversiEnv()).observe("player_1")["observation"]
    assert np.argwhere(planes).tolist() == [[3, 3, 0], [3, 4, 1], [4, 3, 1], [4, 4, 0]]
    small = GameEnv.__new__(ReversiEnv)
    start = ReversiEnv().compiled_start()
    GameEnv.__init__(small, start.rules, start.state, 64, spaces.Box(0, 1, (8, 7, 2), np.int8), {})
    with pytest.raises(IndexError):
        begun(small).last()


def test_the_example_is_searched_compiled_and_beats_random():
    env, strong = begun(ReversiEnv(illegal_action="raise")), StrongAgent(playouts=100, seed=0)
    assert strong.search(env).route == "compiled"
    agents = {"player_0": RandomAgent(seed=0), "player_1": strong}
    while not is_over(env):
        env.step(agents[env.agent_selection].act(env))
    assert env.rewards["player_1"] == 1
