"""Playouts a second in OpenSpiel's games, as a share of a bare Python loop's.

python benchmarks/openspiel_speed.py [--playouts 1000] [--rounds 3]

The loop plays random games from the same position and keeps nothing. It takes turns with the
agents, on the CPU clock.
"""

import random
import statistics
import time
from typing import Any

import typer
from openspiel_strength import GAMES

from mcps_agents import make_agent
from mcps_agents.play.games import make_game

LARGE = ("breakthrough", "chess", "go:board_size=9", "hex", "backgammon")


def bare_rate(root: Any, playouts: int) -> float:
    choice, began = random.Random(0).choice, time.thread_time()
    for _ in range(playouts):
        state = root.clone()
        while not state.is_terminal():  # the outcomes of chance are legal actions too
            state.apply_action(choice(state.legal_actions()))
    return playouts / (time.thread_time() - began)


def main(
    playouts: int = 1000, rounds: int = 3, agents: str = "mcps strong", only: str = ""
) -> None:
    shares: dict[str, list[float]] = {name: [] for name in agents.split()}
    for game in only.split() or (*GAMES, *LARGE):
        env = make_game(f"openspiel:{game}")
        env.reset(seed=0)
        bare, found = [], {name: list[float]() for name in shares}
        for seed in range(rounds):
            bare.append(bare_rate(env.game_state, playouts))
            for name, ratios in found.items():
                agent = make_agent(name, playouts=playouts, clock="cpu", seed=seed)
                agent.prepare(env.game_state)
                result = agent.search(env.game_state)
                ratios.append(result.playouts / result.seconds / bare[-1])
        for name, ratios in found.items():
            shares[name].append(statistics.median(ratios))
        cells = (f"{each[-1]:.0%}" for each in shares.values())
        print(f"| `{game}` | {statistics.median(bare):,.0f} |", " | ".join(cells), "|", flush=True)
    print("| Median | |", " | ".join(f"{statistics.median(s):.0%}" for s in shares.values()), "|")


if __name__ == "__main__":
    typer.run(main)
