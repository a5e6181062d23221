"""Elo against time: `strong` plays itself with ten times the time a move.

python benchmarks/scaling.py LOGS [--games "100 20"] [--plot docs/images/scaling.png]

Each match has a log in the folder LOGS, so a second run plays only what is missing.
"""

import itertools
from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure

from mcps_agents import play_match
from mcps_agents.arena.statistics import bradley_terry
from mcps_envs import GAMES

SECONDS = 0.01, 0.1, 1.0


def main(logs: Path, games: str = "100 20", plot: Path | None = None, workers: int = 0) -> None:
    logs.mkdir(parents=True, exist_ok=True)
    axes = (figure := Figure(figsize=(6, 3.6), layout="constrained")).subplots()
    for game in GAMES:
        steps, cells = [], []
        for (less, more), count in zip(itertools.pairwise(SECONDS), games.split(), strict=False):
            players = (f"strong:seconds={seconds},clock=cpu" for seconds in (more, less))
            log = logs / f"{game}-{more}.jsonl"
            result = play_match(
                game, *players, games=int(count), seed=1, openings=2, out=log, workers=workers
            )
            low, high = result.score_interval
            points = result.games * np.array([[0, result.score], [1 - result.score, 0]])
            steps.append([each[0] for each in bradley_terry(points, 1)])  # finite even for a sweep
            cells.append(f"{result.score:.0%} ({100 * low:.0f} to {100 * high:.0f})")
        print(f"| `{game}` |", " | ".join(cells), "|", flush=True)
        elo = np.cumsum([0, *(lead for lead, _ in steps)])
        margins = np.sqrt(np.cumsum([0, *(margin**2 for _, margin in steps)]))
        axes.errorbar(SECONDS[: len(elo)], elo, margins, marker="o", capsize=3, label=game)
    axes.set(xscale="log", xlabel="Seconds a move", ylabel="Elo above 10 ms, with 95% interval")
    axes.legend(frameon=False)
    if plot:
        figure.savefig(plot, dpi=110)


if __name__ == "__main__":
    typer.run(main)
