"""How well `strong` plays on stock envs.

python benchmarks/strong.py [--only tictactoe] [--scale 0.1]
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chess
import gymnasium
import numpy as np
import typer
from pettingzoo.classic.chess import chess as chess_env
from pettingzoo.classic.chess import chess_utils
from pettingzoo.classic.connect_four import connect_four
from pettingzoo.classic.go import go
from pettingzoo.classic.tictactoe import tictactoe
from scipy.stats import binomtest

from mcps_agents import make_agent, play_match

sys.path.append(str(Path(__file__).parents[1]))
from tests.adapters.toys import PerfectTicTacToe

Count = Callable[[int], int]  # scales a number of games


def match(label: str, game: Any, first: Any, second: Any, games: int) -> None:
    result = play_match(game, first, second, games=games, seed=1, workers=0, progress=False)
    low, high = result.score_interval
    print(
        f"{label}: {first} scores {result.score:.1%} ({low:.1%} to {high:.1%}), "
        f"+{result.wins} ={result.draws} -{result.losses}",
        flush=True,
    )


def episodes(env: gymnasium.Env, spec: str, count: int) -> list[tuple[float, float, bool]]:
    """Each one's return, its last reward, and whether it ended in time. No agent plays two."""
    found = []
    for episode in range(count):
        env.reset(seed=episode)
        agent, total, over = make_agent(spec, seed=episode), 0.0, False
        while not over:
            _, reward, terminated, truncated, _ = env.step(agent.act(env))
            total, over = total + float(reward), terminated or truncated
        found.append((total, float(reward), terminated))
    return found


def perfect_tictactoe(count: Count) -> None:
    for agent in "strong:playouts=2000", "mcps:playouts=2000":
        match("Tic-tac-toe, perfect play", tictactoe.env, agent, PerfectTicTacToe(), count(1000))


def four_in_a_row(count: Count) -> None:
    match("Connect Four, random", connect_four.env, "strong", "random", count(400))


def stock_go(count: Count) -> None:
    match("PettingZoo's Go 9x9, random", go.env(board_size=9), "strong", "random", count(10))


def mate_in_one(count: Count) -> None:
    """Positions come from random games, each stopped as soon as the mover has a mate."""
    env, rng, found = chess_env.env(), np.random.default_rng(0), []
    agent = make_agent("strong", playouts=200, horizon=4, seed=1)
    while len(found) < count(20):
        env.reset()
        board = env.unwrapped.board
        while not any(env.terminations.values()):
            if any(_mates(board, move) for move in board.legal_moves):
                env.step(agent.act(env))
                found.append(board.is_checkmate())
                break
            env.step(rng.choice(chess_utils.legal_moves(board)))
    print(f"Chess: {sum(found)} of {len(found)} mates in one found", flush=True)


def _mates(board: chess.Board, move: chess.Move) -> bool:
    after = board.copy(stack=False)
    after.push(move)
    return after.is_checkmate()


def reach_goal(env: gymnasium.Env, count: int, reward: float) -> None:
    """The goal ends an episode with that reward."""
    began, found = time.process_time(), episodes(env, "strong:playouts=100", count)
    wins = sum(in_time and last == reward for _, last, in_time in found)
    low, high = binomtest(wins, count).proportion_ci()
    print(
        f"{env.unwrapped.spec.id}: the goal in {wins} of {count} ({low:.1%} to {high:.1%}), mean "
        f"return {np.mean(found, 0)[0]:.2f}, {(time.process_time() - began) / count:.1f} s each",
        flush=True,
    )


def frozen_lake(count: Count) -> None:
    reach_goal(gymnasium.make("FrozenLake-v1", is_slippery=True), count(200), reward=1)


def taxi(count: Count) -> None:
    reach_goal(gymnasium.make("Taxi"), count(40), reward=20)


def cliff(count: Count) -> None:
    reach_goal(gymnasium.make("CliffWalking-v1", max_episode_steps=200), count(40), reward=-1)


def cart_pole(count: Count) -> None:
    for spec in "strong:playouts=30", "mcps:playouts=30":
        steps = [total for total, *_ in episodes(gymnasium.make("CartPole-v1"), spec, count(12))]
        print(f"CartPole: {spec} lasts {steps} of at most 500 steps", flush=True)


PARTS = {
    "tictactoe": perfect_tictactoe,
    "connect_four": four_in_a_row,
    "go": stock_go,
    "chess": mate_in_one,
    "frozen_lake": frozen_lake,
    "taxi": taxi,
    "cliff": cliff,
    "cart_pole": cart_pole,
}


def main(only: list[str] = list(PARTS), scale: float = 1.0) -> None:  # noqa: B006
    for name in only:
        PARTS[name](lambda games: 2 * max(1, round(games * scale / 2)))


if __name__ == "__main__":
    typer.run(main)
