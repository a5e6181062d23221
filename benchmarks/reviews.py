"""The default review's speed, and its blunders beside those of a far longer search.

    python benchmarks/reviews.py FOLDER

The games and the longer search's losses are kept in FOLDER. So an earlier release can be measured
on the same ones, by running this again with its Python.
"""

import itertools
import json
import time
from pathlib import Path

import typer

from mcps_agents import play_match, review

MATCHES = {  # the game, its players, the number of games and the seed
    "hex-weak": ("hex:board_size=7", "level4", "level5", 30, 1),
    "hex-strong": ("hex:board_size=7", "level6", "policy", 16, 5),
    "go": ("go:board_size=7", "level5", "policy:skill=0.7", 4, 5),
}


def longer_losses(log):
    """Each move's, from the values before and after it. Whoever ends a game has won it."""
    from mcps_agents.arena.review.analyst import Analyst, make_judge
    from mcps_agents.arena.sources import Reader

    analyst = Analyst(make_judge("strong:playouts=12000"))
    for game in Reader().all(log, None, None):
        values = [
            -1.0 if each.over and not each.cut_short else analyst.search(each, 99).value
            for each in game.positions(game.make_env())
        ]
        yield from map(sum, itertools.pairwise(values))


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, (game, *players, games, seed) in MATCHES.items():
        log, reference = folder / f"{name}.jsonl", folder / f"{name}.json"
        if not reference.exists():
            play_match(game, *players, games=games, seed=seed, max_moves=50, out=log, workers=0)
            reference.write_text(json.dumps(list(longer_losses(log))))
        review(log, games=1, workers=0)
        began = time.process_time()
        named = [row["blunder"] for row in review(log, workers=0).rows()]
        each = 1e3 * (time.process_time() - began) / len(named)
        real = [loss >= 0.5 for loss in json.loads(reference.read_text())]
        found = sum(one and other for one, other in zip(named, real, strict=True))
        print(f"{name}: {each:.1f} ms a move, {found} of {sum(real)}, {sum(named) - found} others")


if __name__ == "__main__":
    typer.run(main)
