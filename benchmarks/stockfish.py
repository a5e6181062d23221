"""`strong` in chess, against Stockfish at a limited strength. Each has the same time for a move.

python benchmarks/stockfish.py /usr/games/stockfish --elo 2100 [--games 100] [--seconds 0.1]

Both seats play each opening, which is four random moves of pawns or knights that leave the game
even. A game ends early once a second Stockfish, at full strength, sees a lead of six pawns last.
"""

import random

import chess
import chess.engine
import typer

from mcps_adapters.twins.chess.geometry import QUEEN, encode
from mcps_agents import make_agent
from mcps_agents.arena.statistics import elo as elo_of
from mcps_agents.arena.statistics import score_interval
from mcps_agents.play.games import make_game
from mcps_envs.native.compiler import entry

EVEN, DECIDED, PATIENCE = 60, 600, 4  # in centipawns, and in moves


@entry
def action_of(player, source, target, promotion):
    return encode(player, source, target, promotion)


def lead(judge, board):
    return (
        judge.analyse(board, chess.engine.Limit(nodes=2_000))["score"]
        .white()
        .score(mate_score=9_999)
    )


def opening(judge, rng):
    while True:
        board = chess.Board()
        for _ in range(4):
            moves = [
                m for m in board.legal_moves if board.piece_type_at(m.from_square) <= chess.KNIGHT
            ]
            board.push(rng.choice(moves))
        if abs(lead(judge, board)) <= EVEN:
            return board.move_stack


def play(agent, engine, judge, first_moves, is_white, seconds):
    """Our points."""
    env, leads = make_game("chess_v6"), []
    env.reset()
    board = env.unwrapped.board
    while not env.terminations[env.agent_selection]:
        if board.ply() >= len(first_moves) and board.turn == is_white:
            env.step(agent.act(env))
            leads.append(lead(judge, board))
            last = leads[-PATIENCE:]
            if len(last) == PATIENCE and (min(last) > DECIDED or max(last) < -DECIDED):
                return float((last[0] > 0) == is_white)
            continue
        if board.ply() < len(first_moves):
            move = first_moves[board.ply()]
        else:
            move = engine.play(board, chess.engine.Limit(time=seconds), game=env).move
        env.step(
            action_of(
                int(not board.turn), move.from_square, move.to_square, move.promotion or QUEEN
            )
        )
    return (1 + env.rewards[env.possible_agents[not is_white]]) / 2


def main(
    program: str,
    elo: int = 2100,
    games: int = 100,
    seconds: float = 0.1,
    agent: str = "strong",
    seed: int = 1,
) -> None:
    ours, rng, pairs = (
        make_agent(agent, seconds=seconds, clock="cpu", seed=seed),
        random.Random(seed),
        [0] * 5,
    )
    start = chess.engine.SimpleEngine.popen_uci
    with start(program) as engine, start(program) as judge:
        engine.configure({"UCI_LimitStrength": True, "UCI_Elo": elo})
        for _ in range(games // 2):
            moves = opening(judge, rng)
            pairs[
                int(
                    2
                    * sum(play(ours, engine, judge, moves, side, seconds) for side in (True, False))
                )
            ] += 1
            print(pairs, end="\r", flush=True)
    score, (low, high) = (
        sum(n * count for n, count in enumerate(pairs)) / (2 * games),
        score_interval(pairs),
    )
    print(f"{score:.1%} ({low:.1%} to {high:.1%}) of {games} games")
    print(
        "Elo {:.0f} ({:.0f} to {:.0f})".format(*(elo + elo_of(each) for each in (score, low, high)))
    )


if __name__ == "__main__":
    typer.run(main)
