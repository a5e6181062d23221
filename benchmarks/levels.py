"""Measure the ladder that `rate` uses, and print it as the table in docs/strength.md.

Each level plays the one below it, and level1 plays the random agent. The counts are saved after
every batch, so a run can be stopped at any time, and the next one adds to them.
"""

import argparse
import json
import math
import time
from pathlib import Path

import mcps_agents
from mcps_agents import LEVELS, play_match
from mcps_agents.arena.statistics import elo, score_interval
from mcps_envs import GAMES, make

RUNGS = ["random", *LEVELS]
SHIPPED = Path(mcps_agents.__file__).parent / "rating" / "ladders.json"
BATCH = 100  # games


def margin(pairs):
    low, high = map(elo, score_interval(pairs))
    return (high - low) / 2


def describe(name, **options):
    settings = make(name, **options).settings
    return f"{name}:" + ",".join(f"{key}={value}" for key, value in settings.items())


def measure(stored, path, precision, seconds, workers):
    """Play each batch where a second is likely to remove the most variance."""
    ladders, deadline = stored["ladders"], time.monotonic() + seconds
    batch_seconds = {}

    def gain(step):
        pairs = ladders[step[0]][step[1]]
        if step not in batch_seconds:
            return math.inf, -step[1]
        return min(margin(pairs), 1000) ** 2 / (sum(pairs) * batch_seconds[step]), 0

    while time.monotonic() < deadline:
        steps = [(g, n) for g in ladders for n, p in enumerate(ladders[g]) if margin(p) > precision]
        if not steps:
            return
        game, step = max(steps, key=gain)
        pairs, start = ladders[game][step], time.process_time()
        seed = 1_000_000 * step + sum(pairs)  # no two batches of a game share one
        result = play_match(
            game, RUNGS[step + 1], RUNGS[step], games=BATCH, seed=seed, workers=workers
        )
        spent = sum(player.seconds for player in result.players)
        batch_seconds[game, step] = spent if workers else time.process_time() - start
        ladders[game][step] = [old + new for old, new in zip(pairs, result.pairs, strict=True)]
        rows = ",\n".join(f"{json.dumps(g)}: {json.dumps(s)}" for g, s in ladders.items())
        path.with_suffix(".new").write_text(f'{{"version": 1, "ladders": {{\n{rows}\n}}}}\n')
        path.with_suffix(".new").replace(path)


def show(ladders):
    print("| Game |", *(f"`{level}` |" for level in LEVELS))
    for game, steps in ladders.items():
        cells, rating = [], 0.0
        for pairs in filter(sum, steps):
            rating += elo(sum(halves * n for halves, n in enumerate(pairs)) / (4 * sum(pairs)))
            cells.append(f"{rating:,.0f} (±{margin(pairs):.0f}, {2 * sum(pairs):,}) |")
        print(f"| {game} |", *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--file", type=Path, default=SHIPPED, help="of the counts")
    parser.add_argument("--precision", type=float, default=25, help="of each step, in Elo")
    parser.add_argument("--minutes", type=float, default=math.inf, help="0 only prints the table")
    parser.add_argument("--workers", type=int, default=0)
    options = parser.parse_args()

    stored = json.loads(options.file.read_text()) if options.file.exists() else {"ladders": {}}
    for name in GAMES:
        for game in (describe(name, board_size=7), describe(name)):
            stored["ladders"].setdefault(game, [[0] * 5 for _ in LEVELS])
    measure(stored, options.file, options.precision, 60 * options.minutes, options.workers)
    show(stored["ladders"])


if __name__ == "__main__":
    main()
