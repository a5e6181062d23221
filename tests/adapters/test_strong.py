"""Short versions of what benchmarks/strong.py measures."""

import pickle

import chess
import pytest
from pettingzoo.classic.chess import chess_utils

import mcps_envs
from mcps_agents import RandomAgent, StrongAgent, make_agent
from mcps_agents.search.budget import Budget
from mcps_agents.search.move import Move
from tests.adapters.toys import PerfectTicTacToe, TreeEnv, Turn, begun, gym, is_over, stock
from tests.search.planning import begin


def play(env, agent, opponent, seat):
    env.reset()
    name = env.possible_agents[seat]
    while not is_over(env):
        env.step((agent if env.agent_selection == name else opponent).act(env))
    assert not any(env.truncations.values())  # which is how a stock env ends on an illegal move
    return env.rewards[name]


def test_it_is_registered():
    assert type(make_agent("strong:playouts=5,exploration=1")) is StrongAgent


def test_it_draws_with_a_perfect_tictactoe_player():
    env, agent = stock("tictactoe"), make_agent("strong", playouts=2000, seed=0)
    opponent = PerfectTicTacToe(seed=0)
    assert [play(env, agent, opponent, game % 2) for game in range(40)] == [0] * 40


@pytest.mark.parametrize(("name", "options"), [("connect_four", {}), ("go", {"board_size": 7})])
def test_it_beats_random_with_legal_moves_to_the_end(name, options):
    env, agent = stock(name, **options), make_agent("strong", seed=0)
    assert [play(env, agent, RandomAgent(seed=game), game % 2) for game in range(4)] == [1] * 4


def test_it_finishes_a_game_of_go_against_itself():
    agent = make_agent("strong", playouts=200, seed=0)
    assert play(stock("go", board_size=5), agent, agent, 0) in (-1, 1)


@pytest.mark.parametrize("opening", ["f2f3 e7e5 g2g4", "e2e4 e7e5 f1c4 b8c6 d1h5 g8f6"])
def test_it_finds_mate_in_one(opening):
    env = stock("chess")
    board = env.unwrapped.board
    for move in map(chess.Move.from_uci, opening.split()):
        player = int(not board.turn)
        actions = chess_utils.legal_moves(board)
        env.step(next(a for a in actions if chess_utils.action_to_move(board, a, player) == move))
    env.step(make_agent("strong", playouts=100, horizon=4, seed=0).act(env))
    assert board.is_checkmate()


def test_it_takes_the_best_ending_with_one_playout_and_still_reports_every_move():
    moves = {0: ({}, Turn("b", {0: ({}, None)})), 1: ({"a": -1}, None), 2: ({"a": 1}, None)}
    env = begun(TreeEnv(Turn("a", moves)))
    assert {StrongAgent(playouts=1, seed=seed).act(env) for seed in range(8)} == {2}
    careless = StrongAgent(playouts=1, random_moves=1, seed=0)
    assert {careless.act(env) for _ in range(30)} == {0, 1, 2}


def test_an_option_given_replaces_its_own_and_survives_a_pickle():
    env = begun(mcps_envs.make("hex", board_size=7))
    agent = StrongAgent(seed=0, weights=False, exploration=50)
    copy, depth = pickle.loads(pickle.dumps(agent)), agent.search(env).mean_depth
    assert StrongAgent(seed=0, weights=False).search(env).mean_depth > 1.5 * depth
    assert copy.search(env).mean_depth == depth


def test_it_balances_the_pole():
    env, agent = gym("CartPole"), make_agent("strong", playouts=30, seed=0)
    assert not any(env.step(agent.act(env))[2] for _ in range(70))  # random play lasts about 22


def test_a_losing_end_is_not_the_only_move_tried_when_time_is_short():
    moves = {0: ({"a": -1}, None), 1: ({}, Turn("b", {0: ({}, None)}))}
    env = begun(TreeEnv(Turn("a", moves)))
    [planner] = begin("strong", env, 1000).planners
    up_after_one_playout = Budget(1000, lambda: 2.0 * planner.workers[0].search.total_depth, 1)
    assert Move([planner], [planner.root], up_after_one_playout).make()[0].action == 1
