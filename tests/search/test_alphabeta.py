import pickle

import pytest

from mcps_agents import AlphaBetaAgent, make_agent
from mcps_agents.search.alphabeta.exhaustive import Exhaustive
from tests.adapters.toys import Guess, Nim, begun, stock, tictactoe_values, wander
from tests.envs.playing import legal, start
from tests.search.brute_force import move_values, random_positions
from tests.search.toys import Scripted


@pytest.mark.parametrize("game", ["hex", "atari_go", "nogo"])
def test_it_is_exact_on_small_games(game):
    agent = make_agent("alphabeta:depth=16,seed=0")
    for env, referee in random_positions(game, 4, 25, 7, 10):
        result, truth = agent.search(env), move_values(referee)
        assert result.proven and result.compiled
        assert result.value == truth[result.action] == max(truth.values())


@pytest.mark.kernels
def test_the_exhaustive_search_is_exact_and_leaves_what_it_cannot_win_or_reach():
    open_root, solver = make_agent("strong").searcher.open, None
    for env, referee in random_positions("nogo", 4, 25, 6, 9):
        solver, truth = solver or Exhaustive(open_root(env)), move_values(referee)
        value, action = solver.solve(open_root(env), min(truth))
        assert value == truth[action] == max(truth.values())
    for env in start("nogo"), stock("tictactoe"):
        assert Exhaustive(open_root(env)).solve(open_root(env), 0) is None


def test_it_is_exact_where_games_are_drawn():
    agent = AlphaBetaAgent(depth=9, seed=0)
    for seed in range(8):
        env = wander(stock("tictactoe"), seed % 4, seed)
        result, truth = agent.search(env), tictactoe_values(tuple(env.unwrapped.board.squares))
        assert result.proven and result.value == truth[result.action] == max(truth.values())


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_it_follows_an_evaluation_from_the_side_of_whoever_is_to_move(depth):
    def heuristic(observation, mask):
        return 0.5 if observation % 4 else -0.5

    result = AlphaBetaAgent(depth=depth, heuristic=heuristic).search(begun(Nim(30)))
    assert (result.action, result.value, result.depth, result.proven) == (2, 0.5, depth, False)


def test_an_evaluation_sees_a_compiled_game_as_its_players_do():
    def heuristic(observation, mask):
        return float(observation[2, 1, 0] - 1.0 * observation[2, 1, 1])

    result = AlphaBetaAgent(depth=2, heuristic=heuristic).search(start("hex", board_size=4))
    assert (result.action, result.value) == (9, 1)


@pytest.mark.parametrize("limit", ["nodes=1", "nodes=500", "seconds=0.000001", "seconds=0.01"])
def test_any_limit_leaves_a_legal_move(limit):
    env = start("hex", "a1")
    result = make_agent(f"alphabeta:{limit}").search(env)
    assert result.action in legal(env) and not result.proven
    assert "seconds" in limit or limit == f"nodes={result.nodes}"


def test_a_copy_plays_on_alike():
    env, agent = start("hex", board_size=5), AlphaBetaAgent(nodes=200, seed=1)
    copy = pickle.loads(pickle.dumps(agent))
    assert [agent.act(env) for _ in range(5)] == [copy.act(env) for _ in range(5)]


def test_chance_and_bad_evaluations_are_refused():
    with pytest.raises(ValueError, match="without chance"):
        AlphaBetaAgent().act(begun(Guess(lambda env: env.np_random.integers(2))))
    with pytest.raises(ValueError, match="What heuristic returns"):
        AlphaBetaAgent(heuristic=lambda observation, mask: float("nan")).act(begun(Nim()))


@pytest.mark.parametrize(
    ("endings", "proven"),
    [
        ([[1, 0], [5, -4], [0, 1]], True),
        ([[1, 0], [5, 5], [0, 0]], False),
        ([[1, 0, 0]] * 3, False),
    ],
)
def test_it_claims_a_proof_only_where_the_others_aims_are_opposite(endings, proven):
    safe, good, bad = ((rewards, None) for rewards in endings)
    game = Scripted((0, [(None, (1, [good, bad])), safe]), players=len(endings[0]))
    results = [AlphaBetaAgent(seed=seed).search(game) for seed in range(5)]
    assert {(result.value, result.proven) for result in results} == {(1, proven)}
