"""Many games in arrays, against one ordinary env for each."""

import numpy as np
import pytest
from pettingzoo.utils import wrappers

import mcps_envs
from mcps_adapters.compiled.boards import Boards
from mcps_agents import PUCTAgent
from mcps_envs import GAME_OVER
from mcps_envs.games.hex import HexEnv
from tests.adapters.test_cards import CoinEnv
from tests.adapters.test_own_compiled_game import ROLL, DiceEnv
from tests.adapters.toys import begun, is_over, stock, twin_position, wander

GAMES = {
    "hex": lambda: mcps_envs.make("hex", board_size=5),
    "go": lambda: mcps_envs.make("go", board_size=2, max_moves=60),  # where superko often bites
    "tictactoe": lambda: stock("tictactoe"),
    "go_twin": lambda: stock("go", board_size=3),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.kernels] * (name == "go")) for name in GAMES]
)
def test_each_slot_plays_as_an_env_does(name):
    envs, rng = [begun(GAMES[name]()) for _ in range(6)], np.random.default_rng(0)
    boards, longest = Boards.of(GAMES[name](), len(envs)), 0
    boards.reset(range(len(envs)), 0)
    for _ in range(150):
        actions, seen = np.full(len(envs), -1), boards.observe()
        for slot, env in enumerate(envs):
            planes, mask = env.last()[0].values()
            position = boards.position(slot)
            assert env.possible_agents[boards.players[slot]] == env.agent_selection
            assert seen.dtype == planes.dtype
            assert np.array_equal(seen[slot], planes)
            assert np.array_equal(position.mask, mask)
            for each in position, twin_position(env.unwrapped, observes=True) or position:
                assert np.array_equal(each.planes(each.state, boards.players[slot]), planes)
            if rng.random() < 0.9:
                legal = np.flatnonzero(mask)
                is_endless = name == "go_twin" and slot == 0 and len(legal) > 1  # seldom passes
                actions[slot] = rng.choice(legal[:-1] if is_endless else legal)
                env.step(actions[slot])
        boards.step(actions)
        longest = max(longest, boards.turns.max())
        for slot, env in enumerate(envs):
            assert boards.rewards[slot].tolist() == list(env.rewards.values())
            assert (boards.players[slot] == GAME_OVER) == is_over(env)
            if is_over(env):
                assert not boards.masks[slot].any()
                env.reset()
                boards.reset([slot], [0])
    assert name != "go_twin" or longest > 4 * 3**2  # a playout's cap


def test_the_connect_four_twin_starts_and_looks_as_the_stock_env_does():
    env = stock("connect_four")
    assert Boards.of(env, 1).first.state == twin_position(env.unwrapped).state
    for seed in range(6):
        position = twin_position(wander(env, 1, seed).unwrapped)
        for player, agent in enumerate(env.possible_agents):
            seen = position.planes(position.state, player)
            np.testing.assert_array_equal(seen, env.observe(agent)["observation"], strict=True)


def test_an_evaluator_sees_through_a_twin_what_the_stock_env_shows():
    def evaluate(observations, masks):
        seen.extend(observations)
        return None, np.zeros(len(masks))

    env, seen = stock("tictactoe", [4]), []
    assert PUCTAgent(playouts=4, evaluator=evaluate).search(env).route == "twin"
    assert np.array_equal(seen[0], env.last()[0]["observation"])


class LoadedDice(DiceEnv):
    def deal(self, state, rng):
        state.player = rng.integers(2)


def test_a_seed_decides_the_deal_and_the_chance_of_its_slot():
    boards = Boards.of(LoadedDice(), 64)
    boards.reset(range(64), [*range(32)] * 2)
    assert set(boards.players) == {0, 1}
    boards.step([ROLL] * 64)
    assert set(boards.observe()[:, 0]) == {0, 1, 2, 3}
    assert np.array_equal(boards.states[:32], boards.states[32:])


def test_an_illegal_action_moves_no_game():
    boards = Boards.of(GAMES["hex"](), 2)
    boards.reset([0], [0])
    for actions in [0, 0], [25, -1], [0]:
        with pytest.raises(ValueError, match="action"):
            boards.step(actions)
    assert not boards.turns.any()


def test_a_subclass_s_planes_replace_the_compiled_ones():
    class Doubled(HexEnv):
        num_planes = 4

        def planes(self, state, player):
            return 2 * super().planes(state, player)

    boards = Boards.of(Doubled(board_size=5), 1)
    boards.reset([0], [0])
    boards.step([0])
    assert boards.observer is None
    assert boards.observe()[0, 0, 0].tolist() == [0, 2, 2, 0]


def test_an_env_that_plays_or_starts_otherwise_has_no_boards():
    class Opened(HexEnv):
        def reset(self, seed=None, options=None):
            super().reset(seed, options)
            self.step(0)

    class Wrapped(wrappers.BaseWrapper):
        def step(self, action):
            super().step(0)

    class Undrawn(CoinEnv):  # a compiled search would see its hidden coin
        def planes(self, state, player):
            return super().planes(state, player)

    assert Boards.of(wrappers.OrderEnforcingWrapper(HexEnv()), 1)
    for env in Opened(), Undrawn(), Wrapped(HexEnv()), stock("go", board_size=21):
        assert Boards.of(env, 1) is None
