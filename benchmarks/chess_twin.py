"""The chess twin: its rules, its speed, and how well `strong` plays on it.

python benchmarks/chess_twin.py [--only perft] [--games 100] [--agent SPEC] [--seed 1]
"""

import collections
import statistics
import sys
import time
from pathlib import Path

import chess
import numpy as np
import typer

from mcps_agents import make_agent, play_match

sys.path.append(str(Path(__file__).parents[1]))
from tests.adapters.chess_tools import PERFT, BiggestCapture, compare_a_game, perft, set_up

AGENT = "strong:seconds=0.1,clock=cpu"


def count_lines() -> None:
    for fen, published in PERFT.items():
        found = perft(chess.Board(fen), len(published))
        print(f"perft {len(published)}: {found:,}, published {published[-1]:,}: {fen}", flush=True)
        assert found == published[-1]


def compare(games: int, seed: int) -> None:
    rng, endings, moves = np.random.default_rng(seed), collections.Counter[str](), 0
    for game in range(games):
        env = set_up(list(PERFT)[game % len(PERFT)])
        endings[compare_a_game(env, rng, undoing=0.3 * (game % 5 == 0))] += 1
        moves += len(env.unwrapped.board.move_stack)
    print(f"{games} games of {moves:,} moves agree with PettingZoo: {dict(endings)}", flush=True)


def speed() -> None:
    env = set_up(moves="e2e4 e7e5 g1f3 b8c6 f1c4 f8c5")
    for spec in "strong", "mcps", "mcps:route=snapshot":
        agent = make_agent(spec, seconds=1, clock="cpu", seed=0)
        agent.prepare(env)
        rates = [found.playouts / found.seconds for found in map(agent.search, [env] * 3)]
        print(f"{spec}: {statistics.median(rates):,.0f} playouts a second", flush=True)


def match(agent: str, opponent: object, games: int, seed: int) -> None:
    began = time.process_time()
    result = play_match(
        "chess_v6", agent, opponent, games=games, seed=seed, workers=0, progress=False
    )
    low, high = result.score_interval
    print(
        f"{agent} against {getattr(opponent, '__name__', opponent)}: +{result.wins} "
        f"={result.draws} -{result.losses}, {result.score:.1%} ({low:.1%} to {high:.1%}), "
        f"in {time.process_time() - began:.0f} s",
        flush=True,
    )


def main(
    only: list[str] = ["perft", "rules", "speed", "random", "captures"],  # noqa: B006
    games: int = 100,
    agent: str = AGENT,
    seed: int = 1,
) -> None:
    parts = {
        "perft": count_lines,
        "rules": lambda: compare(games, seed),
        "speed": speed,
        "random": lambda: match(agent, "random", games, seed),
        "captures": lambda: match(agent, BiggestCapture, games, seed),
    }
    for name in only:
        parts[name]()


if __name__ == "__main__":
    typer.run(main)
