"""Elo against time: `strong` plays itself with ten times the time a move, from even openings.

python -m benchmarks.scaling LOGS [--games 100] [--steps 2] [--plot docs/images/scaling.png]

Each match has a log in the folder LOGS, so a second run plays only what is missing.
"""

import itertools
from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure

from benchmarks.openings import even_by_value, first_seat
from mcps_agents import play_match
from mcps_agents.arena.statistics import bradley_terry

GAMES = "hex", "go", "atari_go", "nogo", "wargame:scenario=siege"
SECONDS = 0.001, 0.01, 0.1, 1.0


def main(
    logs: Path, games: int = 100, steps: int = 2, plot: Path | None = None, workers: int = 0
) -> None:
    logs.mkdir(parents=True, exist_ok=True)
    axes = (figure := Figure(figsize=(6, 3.6), layout="constrained")).subplots()
    for game in GAMES:
        name, openings = game.partition(":")[0], even_by_value(game, games // 2)
        leads, cells = [], []
        for less, more in itertools.pairwise(SECONDS[: steps + 1]):
            players = (f"strong:seconds={seconds},clock=cpu" for seconds in (more, less))
            log = logs / f"{name}-{more}.jsonl"
            result = play_match(
                game, *players, games=games, seed=1, openings=openings, out=log, workers=workers
            )
            low, high = result.score_interval
            points = result.games * np.array([[0, result.score], [1 - result.score, 0]])
            leads.append([each[0] for each in bradley_terry(points, 1)])  # finite even for a sweep
            cells.append(f"{result.score:.0%} ({100 * low:.0f} to {100 * high:.0f})")
        print(f"| `{game}` |", " | ".join(cells), f"| {first_seat(result):.0%} |", flush=True)
        elo = np.cumsum([0, *(lead for lead, _ in leads)])
        margins = np.sqrt(np.cumsum([0, *(margin**2 for _, margin in leads)]))
        axes.errorbar(SECONDS[: len(elo)], elo, margins, marker="o", capsize=3, label=name)
    axes.set(xscale="log", xlabel="Seconds a move", ylabel="Elo above 1 ms, with 95% interval")
    axes.legend(frameon=False)
    if plot:
        figure.savefig(plot, dpi=110)


if __name__ == "__main__":
    typer.run(main)
