"""The Elo of each level on each game, as the table in docs/strength.md.

Each level plays the one below it, and level1 plays the random agent, whose rating is 0.
"""

import argparse
import itertools
import time

from mcps_agents import LEVELS, play_match
from mcps_agents.arena.results import standings
from mcps_envs import GAMES

LADDER = ["random", *LEVELS]
CHEAP_PLAYOUTS = 250


def match_length(level, games):
    """Fewer games for the dear levels, but not so few as to make each match cost the same."""
    share = min(1, (CHEAP_PLAYOUTS / LEVELS[level].playouts) ** 0.5)
    return 2 * max(1, round(games * share / 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(GAMES), help="the games")
    parser.add_argument("--size", type=int, default=7)
    parser.add_argument("--games", type=int, default=160, help="in a match of the cheap levels")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=0)
    options = parser.parse_args()

    for name in options.names:
        start = time.process_time()
        results = [
            play_match(
                f"{name}:board_size={options.size}",
                upper,
                lower,
                games=match_length(upper, options.games),
                seed=options.seed,
                workers=options.workers,
            )
            for lower, upper in itertools.pairwise(LADDER)
        ]
        ratings = {row["name"]: row["elo"] for row in standings(results)}
        print(f"{name} {options.size} ({time.process_time() - start:.0f} s of CPU in this process)")
        for level, result in zip(LEVELS, results, strict=True):
            low, high = result.elo_interval
            print(
                f"  {level}: Elo {ratings[level] - ratings['random']:5.0f}, {result.score:.1%} of "
                f"{result.games} games against the one below ({low:+.0f} to {high:+.0f} Elo)",
                flush=True,
            )


if __name__ == "__main__":
    main()
