"""Measure the ladder that `rate` uses, and print it as the table in docs/strength.md.

Each level plays the one below it, and level1 plays the random agent. The counts are saved after
every batch, so a run can be stopped at any time, and the next one adds to them.
"""

import argparse
import json
import math
import time
from pathlib import Path

from mcps_agents import LEVELS, play_match
from mcps_agents.arena.rating import ladder
from mcps_agents.arena.rating.ladder import RUNGS, step_of
from mcps_agents.arena.rating.opponents import SharedLevel
from mcps_agents.play.games import full_name
from mcps_agents.specs import parse_spec
from mcps_envs import GAMES, make

BATCH, SLOW_BATCH = 100, 20  # games, the second for the last two levels


def worth(game, step, pairs):
    """The variance that one more game would remove, over a rough measure of its cost."""
    if not any(pairs):
        return math.inf
    cost = (LEVELS[RUNGS[step + 1]].playouts + 100) * parse_spec(game)[1]["board_size"] ** 3
    return step_of(pairs).margin ** 2 / sum(pairs) / cost


def measure(ladders, path, precision, seconds, workers):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        unfinished = [
            (game, step, pairs)
            for game, steps in ladders.items()
            for step, pairs in enumerate(steps)
            if not any(pairs) or step_of(pairs).margin > precision
        ]
        if not unfinished:
            return
        game, step, pairs = max(unfinished, key=lambda each: worth(*each))
        seed = 1_000_000 * step + sum(pairs)  # no two batches of a game share one
        players = SharedLevel(RUNGS[step + 1]), SharedLevel(RUNGS[step])
        batch = BATCH if step < len(LEVELS) - 2 else SLOW_BATCH
        result = play_match(game, *players, games=batch, seed=seed, workers=workers)
        ladders[game][step] = [old + new for old, new in zip(pairs, result.pairs, strict=True)]
        rows = ",\n".join(f"{json.dumps(g)}: {json.dumps(s)}" for g, s in ladders.items())
        path.with_suffix(".new").write_text(f'{{"version": 1, "ladders": {{\n{rows}\n}}}}\n')
        path.with_suffix(".new").replace(path)


def show(ladders):
    for game, steps in ladders.items():
        name, options = parse_spec(game)
        found = list(map(step_of, steps))
        cells = [
            f"{sum(step.elo for step in found[: number + 1]):,.0f} ({found[number].margin:.0f})"
            for number in range(len(steps))
        ]
        games = [2 * sum(pairs) for pairs in steps]
        cells.append(f"{min(games):,} to {max(games):,}")
        print(f"| `{name}` {options['board_size']} | {' | '.join(cells)} |")


def main():
    shipped = Path(ladder.__file__).with_name("ladders.json")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--file", type=Path, default=shipped, help="of the counts")
    parser.add_argument("--precision", type=float, default=25, help="of each step, in Elo")
    parser.add_argument("--minutes", type=float, default=0, help="to play for; 0 only prints")
    parser.add_argument("--workers", type=int, default=0)
    options = parser.parse_args()

    ladders = json.loads(options.file.read_text())["ladders"] if options.file.exists() else {}
    for name in GAMES:
        for env in (make(name, board_size=7), make(name)):
            ladders.setdefault(full_name(env), [[0] * 5 for _ in LEVELS])
    measure(ladders, options.file, options.precision, 60 * options.minutes, options.workers)
    show(ladders)


if __name__ == "__main__":
    main()
