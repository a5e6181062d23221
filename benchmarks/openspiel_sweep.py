"""Every OpenSpiel game that loads by default: does it play to the end, and does it peek?

PYTHONPATH=. python benchmarks/openspiel_sweep.py [--only "kuhn_poker go"] [--start go]

`strong` plays the first seat of one game with a tiny budget, and the others move at random. Where
anything is hidden, it then searches pairs of states that look the same, with the same seed.
"""

import random
import time
from collections import Counter
from typing import Any

import numpy as np
import pyspiel
import typer

from mcps_agents import make_agent
from tests.adapters.lookalikes import lookalike, movers, play, random_state, settle

MOVES_BEFORE_PAIRS = (0, 1, 2, 3, 5, 8, 13, 21, 34)


def play_to_the_end(game: Any, seed: int) -> None:
    agent, rng = make_agent("strong", playouts=4, horizon=6, seed=seed), random.Random(seed)
    state = settle(game.new_initial_state(), rng)
    first = next(iter(movers(state)), 0)

    def choose(player: int) -> int:
        if player == first:
            return agent.act(state, player=player)
        return rng.choice(state.legal_actions(player))

    choose(first)
    while not state.is_terminal():
        play(state, choose, rng)


def compare_pairs(game: Any, seed: int) -> Counter[str]:
    """How many pairs got the same search, and how many did not."""
    agent, counts = make_agent("strong", playouts=30), Counter[str]()
    for moves in MOVES_BEFORE_PAIRS:
        state = random_state(game, moves, seed + moves)
        player = movers(state)[-1]
        if (other := lookalike(state, player, seed)) is not None:
            found = []
            for each in state, other:
                agent.reseed(seed)
                direct = agent.search(each, player=player).direct
                found.append([direct.count, direct.mean])
            counts["same" if np.array_equal(*found, equal_nan=True) else "PEEKS"] += 1
    return counts


def try_game(name: str, seed: int) -> tuple[str, str]:
    game = pyspiel.load_game(name)
    try:
        if game.get_type().dynamics.name == "MEAN_FIELD" or not game.num_distinct_actions():
            make_agent("strong").act(game.new_initial_state())
        play_to_the_end(game, seed)
    except ValueError as error:
        return "refused", str(error).partition(" Give ")[0]
    if game.get_type().information.name != "IMPERFECT_INFORMATION":
        return "plays", ""
    counts = compare_pairs(game, seed)
    return "PEEKS" if counts["PEEKS"] else "plays", f"pairs: {dict(counts)}"


def main(only: str = "", start: str = "", seed: int = 0) -> None:
    names = sorted(each.short_name for each in pyspiel.registered_games() if each.default_loadable)
    verdicts = Counter[str]()
    for name in only.split() or (name for name in names if name >= start):
        began = time.process_time()
        verdict, detail = try_game(name, seed)
        verdicts[verdict] += 1
        print(f"{name}: {verdict} ({time.process_time() - began:.1f} s) {detail}", flush=True)
    print(dict(verdicts))


if __name__ == "__main__":
    typer.run(main)
