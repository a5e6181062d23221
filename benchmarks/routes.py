"""Playouts a second on each route.

python benchmarks/routes.py [--rounds 5] [--agent mcps]

One thread, in CPU time, from the start of each game. The cases take turns within each round.
"""

import statistics
from collections.abc import Callable
from typing import Any

import gymnasium
import typer
from pettingzoo.classic.chess import chess
from pettingzoo.classic.connect_four import connect_four
from pettingzoo.classic.go import go
from pettingzoo.classic.tictactoe import tictactoe

import mcps_envs
from mcps_agents import make_agent

CASES = [  # the game, its env, the route, playouts in a search, searches in a round
    ("Hex 7x7", lambda: mcps_envs.make("hex", board_size=7), "compiled", 1000, 50),
    ("Hex 7x7", lambda: mcps_envs.make("hex", board_size=7), "hooks", 100, 1),
    ("Connect Four", connect_four.env, "twin", 1000, 100),
    ("Connect Four", connect_four.env, "snapshot", 1000, 1),
    ("Tic-tac-toe", tictactoe.env, "twin", 1000, 50),
    ("Tic-tac-toe", tictactoe.env, "snapshot", 1000, 1),
    ("Go 9x9", lambda: go.env(board_size=9), "twin", 1000, 10),
    ("Go 9x9", lambda: go.env(board_size=9), "snapshot", 10, 1),
    ("Chess", chess.env, "snapshot", 2, 1),
    ("FrozenLake", lambda: gymnasium.make("FrozenLake-v1"), "snapshot", 1000, 1),
    ("CartPole", lambda: gymnasium.make("CartPole-v1"), "snapshot", 100, 1),
]


def runner(
    spec: str, make: Callable[[], Any], route: str, playouts: int, count: int
) -> Callable[[], float]:
    env, agent = make(), make_agent(spec, playouts=playouts, route=route, clock="cpu", seed=0)
    env.reset(seed=0)
    agent.prepare(env)

    def rate() -> float:
        results = [agent.search(env) for _ in range(count)]
        return sum(each.playouts for each in results) / sum(each.seconds for each in results)

    return rate


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main(rounds: int = 5, agent: str = "mcps") -> None:
    runners = {(game, case[1]): runner(agent, *case) for game, *case in CASES}
    rates: dict[tuple[str, str], list[float]] = {key: [] for key in runners}
    for _ in range(rounds):
        for key, run in runners.items():
            rates[key].append(run())
    for (game, route), found in rates.items():
        print(f"{game}, {route}: {spread(found, ',.0f')} playouts a second")
        if route == "twin":
            ratios = [a / b for a, b in zip(found, rates[game, "snapshot"], strict=True)]
            print(f"{game}, twin over snapshot: {spread(ratios, ',.0f')}")


if __name__ == "__main__":
    typer.run(main)
