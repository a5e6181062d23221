"""The chess twin, against the published counts and against PettingZoo."""

import math
import time

import chess
import numpy as np
import pytest

from mcps_adapters.settings import Settings
from mcps_adapters.twins import chess as twin
from mcps_adapters.twins.chess.knowledge import evaluate
from mcps_agents import StrongAgent, make_agent
from mcps_agents.play.games import make_game
from mcps_agents.search.alphabeta import loop
from mcps_agents.search.alphabeta.deepening import Deepening
from mcps_agents.search.budget import Budget
from tests.adapters.chess_tools import PERFT, action_of, compare_a_game, perft, set_up
from tests.adapters.toys import is_over, twin_position
from tests.envs.playing import start


@pytest.mark.parametrize("fen", PERFT)
def test_it_counts_as_published(fen):
    assert perft(chess.Board(fen), 3) == PERFT[fen][2]


@pytest.mark.parametrize(
    ("fen", "undoing", "games", "endings"),
    [
        ("r3k2r/1p4p1/8/2P2P2/2p2p2/8/1P4P1/R3K2R w KQkq - 0 1", 0.8, 8, {"THREEFOLD_REPETITION"}),
        ("6k1/8/5K2/8/8/8/1Q6/8 w - - 88 1", 0, 6, {"FIFTY_MOVES"}),
        ("7k/5K2/8/6Q1/8/8/8/8 w - - 98 1", 0, 30, {"CHECKMATE", "STALEMATE", "FIFTY_MOVES"}),
        ("8/8/2b5/3kn3/8/3KB3/8/8 w - - 90 1", 0, 2, {"FIFTY_MOVES"}),  # bishops of two colours
        ("7k/8/8/8/8/8/1q6/K1N5 w - - 0 1", 0, 1, {"INSUFFICIENT_MATERIAL"}),
        ("2r1k3/1P1P4/8/8/8/8/1p1p4/2R2K2 b - - 0 1", 0.3, 1, set()),
    ],
)
@pytest.mark.kernels
def test_it_plays_and_ends_as_pettingzoo_does(fen, undoing, games, endings):
    rng = np.random.default_rng(0)
    assert {compare_a_game(set_up(fen), rng, undoing) for _ in range(games)} >= endings


@pytest.mark.parametrize(
    ("fen", "moves"),
    [
        (chess.STARTING_FEN, "g1f3 g8f6 f3g1 f6g8 g1f3 g8f6 f3g1"),
        # The same squares are another position once castling, or taking en passant, is lost.
        ("r3k3/8/8/8/8/8/8/4K2R w Kq - 0 1", "h1h2 a8a7 h2h1 a7a8 " * 2 + "h1h2"),
        ("4k3/8/8/8/3p4/8/4P3/4K3 w - - 0 1", "e2e4 " + "e8d8 e1d1 d8e8 d1e1 " * 2),
        # But a capture that a pin forbids makes no difference.
        ("3k4/8/8/8/3p4/8/4P3/3RK3 w - - 0 1", "e2e4 d8c8 e1f1 c8d8 f1e1 d8c8 e1f1 c8d8"),
        ("4k3/8/8/8/2b5/8/3n4/4KB2 w - - 0 1", "e1d2"),  # which leaves bishops of one colour
    ],
)
def test_a_draw_comes_with_the_last_of_these_moves(fen, moves):
    env = set_up(fen)
    position = twin.read(env.unwrapped, False)
    for move in moves.split():
        assert not is_over(env) and position.state.player == (not env.unwrapped.board.turn)
        read = twin.read(env.unwrapped, False).state
        assert read.tobytes() == position.state.tobytes()  # so that a tree can be reused
        env.step(action := action_of(env.unwrapped.board, move))
        position.rules.play(position.state, action)
    assert is_over(env) and (position.state.player, *position.state.rewards) == (-1, 0, 0)


def test_every_agent_gets_it_unless_it_observes():
    env = set_up()
    for text in "mcps:playouts=5", "uct:playouts=5", "level2", "alphabeta:depth=1":
        assert make_agent(text).search(env).route == "twin"
    assert twin_position(env, observes=True) is None


@pytest.mark.parametrize(
    "spoil",
    [
        lambda board: board.remove_piece_at(chess.E8),
        lambda board: board.push_uci("e2e4"),  # behind the env's back, so the turn is wrong
        lambda board: [board.push(chess.Move.null()) for _ in range(2)],
        lambda board: setattr(board, "chess960", True),
        lambda board: setattr(board, "halfmove_clock", 500),
    ],
)
def test_an_odd_board_is_left_to_a_snapshot(spoil):
    env = set_up()
    spoil(env.unwrapped.board)
    assert twin.read(env.unwrapped, False) is None


def search(env, playouts):
    return StrongAgent(playouts=playouts, seed=0).search(env)


def test_strong_wins_a_queen_by_a_fork_and_proves_nothing():
    env = set_up("q3k3/pp4pp/8/3N4/8/8/PP3PPP/5RK1 w - - 0 1")
    result = search(env, 3_000)
    assert result.action == action_of(env.unwrapped.board, "d5c7")
    assert 0.2 < result.value < 1 and np.isnan(result.proven_values).all()


@pytest.mark.kernels
def test_strong_proves_a_mate_in_two():
    env = set_up("k7/8/2K5/8/8/8/8/7R w - - 0 1")
    result, board = search(env, 20_000), env.unwrapped.board
    assert result.proven and result.value == 1
    for action in result.principal_variation:
        env.step(action)
    assert board.is_checkmate() and len(board.move_stack) == 3


def test_a_board_that_was_set_up_with_no_legal_move_is_refused():
    with pytest.raises(ValueError, match="has no legal move"):
        search(set_up("7k/5Q2/6K1/8/8/8/8/8 b - - 0 1"), 100)


def can_mate(board, moves):
    """Whether the mover can force mate with so many of their own moves."""

    def wins():
        if board.is_checkmate() or moves == 1 or board.is_stalemate():
            return board.is_checkmate()
        return all(
            after(reply, lambda: can_mate(board, moves - 1)) for reply in [*board.legal_moves]
        )

    def after(move, test):
        board.push(move)
        found = test()
        board.pop()
        return found

    return any(after(move, wins) for move in [*board.legal_moves])


def test_strong_proves_the_mates_in_two_that_brute_force_finds_and_no_shorter_ones():
    rng, agent, mates = np.random.default_rng(0), StrongAgent(playouts=20_000, seed=0), 0
    while mates < 5:
        board = chess.Board(None)
        for square, piece in zip([0, *rng.choice(range(1, 64), 4, False)], "kKRRn", strict=True):
            board.set_piece_at(int(square), chess.Piece.from_symbol(piece))
        if board.is_valid():
            result, is_mate = agent.search(set_up(board.fen())), can_mate(board, 2)
            assert is_mate == (result.proven and 0 < len(result.principal_variation) <= 3)
            assert result.planner == "alpha-beta" and result.visits.sum() == result.playouts
            mates += is_mate


def test_the_table_of_transpositions_changes_no_value():
    env = set_up("4k3/pp3ppp/2n5/3p4/3P4/2N5/PP3PPP/4K3 w - - 0 1")
    game = (
        StrongAgent()
        .searcher.open(env)
        .new_game(Settings(proves=True, keys="state", informed=True))
    )
    found = []
    for slots in 0, 500, 100_000:
        minimax = loop.new_minimax(game, 5, slots)
        minimax.estimates, minimax.playouts = True, 1
        minimax.estimate = game.method(loop.estimate_by_playouts, minimax)
        found.append(rounds := Deepening(game, minimax, np.random.default_rng(0)))
        rounds.search(Budget(10**7, time.thread_time, math.inf))
    assert len({each.value for each in found}) == 1 and found[2].nodes < found[0].nodes


@pytest.mark.parametrize(
    ("fen", "least", "most"),
    [
        (chess.STARTING_FEN, 0, 0.05),
        ("4k3/pp6/8/3q4/4P3/8/P7/4K3 w - - 0 1", -0.1, 0.15),  # the queen hangs
        ("4r1k1/pp6/8/3q4/4P3/8/P7/4K3 w - - 0 1", -1, -0.6),  # and the pawn is pinned
        ("4k3/8/8/8/8/8/8/3BK2n w - - 0 1", -0.05, 0.05),
    ],
)
def test_a_position_is_valued_after_its_captures_and_alike_for_both_colours(fen, least, most):
    values, mirrored = np.zeros((2, 2))
    evaluate(twin.state_of(chess.Board(fen)), values)
    evaluate(twin.state_of(chess.Board(fen).mirror()), mirrored)
    assert least < values[0] < most and mirrored[::-1] == pytest.approx(values)


def test_an_option_of_the_tree_brings_the_tree_and_other_games_refuse_alpha_beta():
    assert StrongAgent(playouts=50, temperature=1).search(set_up()).planner == "tree search"
    with pytest.raises(ValueError, match="alpha_beta needs a compiled game"):
        StrongAgent(alpha_beta=True).act(start("hex"))


def test_a_search_that_is_cut_short_plays_no_move_that_it_has_just_refuted():
    """Black is threatened with mate on the back rank, but has defences."""
    (env := make_game("chess_v6:fen=3r2k1/5ppp/8/n7/8/1P6/4RPPP/1B2R1K1 b - - 0 1")).reset()
    agent = make_agent("strong", seed=0)
    assert min(agent.search(env, playouts=moves).value for moves in range(60, 200, 7)) > -1
