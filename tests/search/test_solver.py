"""Proofs, against brute force."""

import numpy as np
import pytest

from mcps_agents import make_agent
from tests.adapters.toys import Guess, Nim, begun, stock, tictactoe_values, wander
from tests.envs.playing import legal, start
from tests.envs.referees import referee_for
from tests.search.brute_force import after, maze_values, move_values, random_positions, wins_in_one
from tests.search.toys import Bandit, Maze

SMALL_GAMES = ["hex", "atari_go", "nogo"]
SOLVERS = [
    "mcps:solver=true",
    "uct:minimax_depth=2",
    "strong",
    "mcps:solver=true,threads=2",
    "grave:solver=true,threads=2,parallel=tree",
]


@pytest.mark.parametrize(
    ("game", "size", "winners"),
    [
        ("hex", 3, "c1 a2 b2 c2 a3"),
        ("hex", 4, "d1 c2 b3 a4"),
        ("atari_go", 3, "B1 A2 B2 C2 B3"),
        ("nogo", 3, "A1 B1 C1 A2 B2 C2 A3 B3 C3"),
    ],
)
def test_it_proves_every_first_move(game, size, winners):
    agent, found = make_agent("mcps:solver=true,playouts=2000000,seed=0"), set()
    for action in range(size * size):
        env = start(game, board_size=size)
        env.step(action)
        result = agent.search(env)
        assert result.proven and result.playouts < 2_000_000
        found |= {env.action_to_text(action)} if result.value == -1 else set()
    assert found == set(winners.split())


@pytest.mark.parametrize("game", [pytest.param("hex", marks=pytest.mark.kernels), *SMALL_GAMES[1:]])
@pytest.mark.parametrize("spec", SOLVERS)
def test_it_agrees_with_brute_force(game, spec):
    agent = make_agent(spec, playouts=200_000, seed=0)
    for env, referee in random_positions(game, 4, 25, 7, 10):
        result, truth = agent.search(env), move_values(referee)
        assert result.proven
        assert result.value == truth[result.action] == max(truth.values())
        proven = {a: v for a, v in enumerate(result.proven_values) if not np.isnan(v)}
        assert proven.items() <= truth.items()


@pytest.mark.parametrize("game", SMALL_GAMES)
@pytest.mark.parametrize("spec", SOLVERS)
def test_no_budget_is_too_small_to_see_a_win_or_a_loss_in_one(game, spec):
    agent, wins, traps = make_agent(spec, seed=0), 0, 0
    for number, (env, referee) in enumerate(random_positions(game, 4, 60, 6, 13)):
        action = agent.search(env, playouts=[1, 5, 300][number % 3]).action
        safe = {a for a in referee.legal() if not wins_in_one(after(referee, a))}
        winning = wins_in_one(referee)
        assert action in (winning or safe or referee.legal())
        wins, traps = (
            wins + bool(winning),
            traps + (not winning and 0 < len(safe) < len(legal(env))),
        )
    assert wins and traps


@pytest.mark.parametrize("players", [1, 2, 3])
@pytest.mark.kernels
def test_it_solves_games_of_any_number_of_players_and_any_rewards(players):
    for seed in range(3):
        maze = Maze(seed, players, actions=3, length=4, rewards=None)
        result = make_agent("uct:solver=true,playouts=5000,seed=0").search(maze)
        truth = maze_values(maze, np.random.default_rng(0))
        maze.restart(np.random.default_rng(0))
        best = max(truth, key=lambda action: truth[action][maze.player])
        assert result.proven and result.action == best
        assert result.value == pytest.approx(truth[best][maze.player])


def test_it_proves_draws():
    agent = make_agent("uct:solver=true,playouts=1000000,seed=0")
    for seed in range(8):
        env = wander(stock("tictactoe"), 1 + seed % 4, seed)
        result, truth = agent.search(env), tictactoe_values(tuple(env.unwrapped.board.squares))
        assert result.proven and result.value == truth[result.action] == max(truth.values())


@pytest.mark.parametrize("options", ["solver=true", "minimax_depth=3,max_return=1"])
def test_it_solves_a_python_env(options):
    result = make_agent(f"uct:{options},seed=0").search(begun(Nim(7)))
    assert (result.proven, result.value, result.action) == (True, 1, 3)


def test_nothing_is_proven_by_luck_or_by_the_horizon():
    agent = make_agent("uct:solver=true,playouts=50,max_return=1,seed=0")
    coin = agent.search(begun(Guess(lambda env: env.np_random.integers(2))))
    cut_short = make_agent("uct:solver=true,playouts=50,horizon=1").search(start("hex"))
    for result in coin, cut_short:
        assert not result.proven and np.isnan(result.proven_values).all()


@pytest.mark.kernels
def test_minimax_proves_with_fewer_playouts():
    env = start("hex", "a1 b2 d4", board_size=4)
    plain, helped = (
        make_agent(f"uct:solver=true,minimax_depth={depth},playouts=2000000,seed=0").search(env)
        for depth in (0, 3)
    )
    assert plain.proven and helped.proven and helped.playouts < plain.playouts / 3


@pytest.mark.parametrize("agent", ["uct:solver=true,", "alphabeta:"])
@pytest.mark.parametrize("payouts", [[0, 2], [-1, -100]])
def test_a_max_return_that_is_too_low_is_refused(agent, payouts):
    with pytest.raises(ValueError, match="more than max_return"):
        make_agent(agent + "max_return=1").act(Bandit(payouts))


def test_a_discount_does_not_hide_a_loss_in_one():
    env = begun(stock("tictactoe"))
    for action in 0, 4, 1:
        env.step(action)
    agent = make_agent("uct:solver=true,playouts=3,discount=0.99,seed=0")
    assert {agent.act(env) for _ in range(20)} == {2}


def test_a_temperature_never_draws_a_move_that_loses_in_one():
    env = start("hex", board_size=3)
    referee = referee_for(env)
    for action in (2, 7, 4):
        env.step(action)
        referee.play(action)
    safe = {action for action in legal(env) if not wins_in_one(after(referee, action))}
    agent = make_agent("mcps", solver=True, playouts=8, temperature=5, seed=0)
    assert {agent.act(env) for _ in range(100)} == safe != set(legal(env))


@pytest.mark.parametrize("solver", ["mcps:solver=true", "strong"])
def test_the_policy_favours_the_move_that_is_played(solver):
    agent = make_agent(solver, playouts=30, seed=0)
    for env, _ in random_positions("hex", 4, 40, 4, 12):
        found = agent.search(env)
        assert found.policy[found.action] == found.policy.max()
        assert found.policy.sum() == pytest.approx(1)
