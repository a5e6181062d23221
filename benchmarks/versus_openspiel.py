"""Matches against OpenSpiel's C++ bot, which gets `odds` times our CPU time.

python benchmarks/versus_openspiel.py [--agent strong] [--odds 10] [--games 100]
"""

import random
import time

import typer
from peers import openspiel_bot, openspiel_state

from mcps_agents import play_match
from mcps_agents.specs import with_options
from mcps_envs import GameEnv


class OpenSpielAgent:
    """The bot can count only simulations or wall time, so its last move's rate sets its budget."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.rate = seconds, 5_000.0
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self.rng = random.Random(seed)

    def act(self, env: GameEnv) -> int:
        state, simulations = openspiel_state(env), max(2, round(self.rate * self.seconds))
        bot = openspiel_bot(state.get_game(), simulations, self.rng.randrange(2**31))
        began = time.thread_time()
        root = bot.mcts_search(state)
        self.rate = simulations / (time.thread_time() - began)
        legal = env.last()[0]["action_mask"]  # OpenSpiel allows a repeated position
        moves = [child for child in root.children if legal[child.action]]
        return max(moves, key=lambda child: (child.explore_count, child.total_reward)).action


def main(agent: str = "mcps", odds: float = 1, games: int = 200, seconds: float = 0.02) -> None:
    # OpenSpiel's Go ends after 2 N^2 moves.
    for game in ("hex:board_size=11", "go:board_size=9,max_moves=162"):
        ours = with_options(agent, f"seconds={seconds},clock=cpu")
        theirs = OpenSpielAgent(odds * seconds)
        print(play_match(game, ours, theirs, games=games, seed=1), flush=True)


if __name__ == "__main__":
    typer.run(main)
