"""Each twin against its stock env, move by move."""

import numpy as np
import pettingzoo
import pytest

from mcps_agents import MCPSAgent, RandomAgent, StrongAgent
from mcps_envs import GAME_OVER
from tests.adapters.toys import compiled_game, is_over, stock, twin_position

pytestmark = pytest.mark.kernels


def started(env):
    game = compiled_game(twin_position(env.unwrapped))
    game.restart()
    return game


def mask(game):
    return game.frame.legal[: game.frame.num_actions]


def assert_alike(game, env):
    assert game.frame.returns.tolist() == [env.rewards[agent] for agent in env.possible_agents]
    if is_over(env):
        assert game.frame.player == GAME_OVER
    else:
        assert env.possible_agents[game.frame.player] == env.agent_selection
        assert np.array_equal(mask(game), env.last()[0]["action_mask"])


@pytest.mark.parametrize(
    ("name", "options", "games"),
    [
        ("tictactoe", {}, 60),
        ("connect_four", {}, 60),
        ("go", {"board_size": 2, "komi": 0}, 20),
        ("go", {"board_size": 3, "komi": 1}, 30),
        ("go", {"board_size": 5, "komi": -2.5}, 8),
        ("go", {"board_size": 9}, 1),
    ],
)
def test_a_twin_read_at_any_move_plays_on_like_the_stock_env(name, options, games):
    env, agent = stock(name, **options), RandomAgent(seed=0)
    for _ in range(games):
        env.reset()
        running = []
        while not is_over(env):
            running = [*running[-7:], started(env)]
            action = agent.act(env)
            env.step(action)
            for game in running:
                game.play(action)
                assert_alike(game, env)


def test_a_full_connect_four_board_is_a_draw():
    columns = [0, 1] * 3 + [1, 0] * 3 + [2, 3] * 3 + [3, 2] * 3 + [4, 5] * 3 + [6] * 6 + [5, 4] * 3
    env = stock("connect_four")
    game = started(env)
    for column in columns:
        game.play(column)
        env.step(column)
        assert_alike(game, env)
    assert is_over(env)
    assert not any(env.rewards.values())


def test_a_tie_in_go_is_scored_as_this_version_scores_it():
    env = stock("go", [9], board_size=3, komi=0)
    game = started(env)
    game.play(9)
    env.step(9)
    assert_alike(game, env)
    assert env.rewards["white_0"] == (env.metadata["name"] == "go_v5")


def test_the_go_twin_has_no_cap_on_the_length_of_a_game():
    env, agent, moves = stock("go", board_size=3), RandomAgent(seed=0), 0
    game = started(env)
    while moves < 60:
        action = agent.act(env)
        if action != 9 or env.last()[0]["action_mask"].sum() == 1:
            env.step(action)
            game.play(action)
            assert_alike(game, env)
            moves += 1


def test_a_connect_four_code_is_the_landing_cell():
    def codes(moves):
        return started(stock("connect_four", moves)).frame.codes[:7]

    assert len(set(codes([]))) == 7
    assert (codes([]) != codes([3])).tolist() == [column == 3 for column in range(7)]
    assert codes([3, 3])[3] not in {*codes([]), *codes([3])}


@pytest.mark.parametrize("name", ["tictactoe", "connect_four", "go"])
def test_stock_envs_get_their_twin(name):
    env = stock(name)
    for layer in env, env.unwrapped:
        result = StrongAgent(playouts=10).search(layer)
        assert (result.route, result.compiled) == ("twin", True)


def test_an_unknown_release_gets_a_snapshot_unless_the_twin_is_forced(monkeypatch):
    monkeypatch.setattr(pettingzoo, "__version__", "1.280.0")
    env = stock("tictactoe")
    assert MCPSAgent(playouts=2).search(env).route == "snapshot"
    assert MCPSAgent(playouts=2, route="twin").search(env).route == "twin"


def test_changed_lines_or_an_oversized_board_get_a_snapshot():
    env = stock("tictactoe")
    env.unwrapped.board.winning_combinations = [(0, 1, 3)]
    assert MCPSAgent(playouts=2).search(env).route == "snapshot"
    assert MCPSAgent(playouts=2, horizon=2).search(stock("go", board_size=21)).route == "snapshot"
