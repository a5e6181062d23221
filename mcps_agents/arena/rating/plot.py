"""The picture of ratings against checkpoints, over the levels."""

import math
import os

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mcps_agents.arena.rating.result import Rating
from mcps_agents.report.display import one_line, short

MOST_LABELS, LONGEST_LABEL = 20, 30


@matplotlib.rc_context({"text.parse_math": False})
def plot_ratings(ratings: list[Rating], path: str | os.PathLike[str]) -> None:
    """Write the plot in the format that the file's suffix names."""
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    levels = {row["opponent"]: row["opponent_elo"] for r in ratings for row in r.rows()}
    for elo in levels.values():
        axes.axhline(elo, color="0.85", zorder=0)
    names = [one_line(name, LONGEST_LABEL) for name in levels]
    axes.secondary_yaxis("right").set_yticks(list(levels.values()), names)

    axes.plot([rating.elo for rating in ratings], "o-", color="C0")
    for place, rating in enumerate(ratings):
        if math.isfinite(rating.elo):
            axes.plot([place, place], rating.elo_interval, color="C0")
        else:  # all that is known is one end of the interval
            low, high = rating.elo_interval
            axes.plot(place, *((low, "^") if rating.elo > 0 else (high, "v")), color="C0")
    shown = np.arange(0, len(ratings), max(1, math.ceil(len(ratings) / MOST_LABELS)))
    labels = [one_line(ratings[place].name, LONGEST_LABEL) for place in shown]
    axes.set_xticks(shown, labels, rotation=30, ha="right")
    axes.set_xlim(-0.5, max(len(ratings), 1) - 0.5)
    axes.set_ylabel("Elo above random, with 95% interval")
    axes.set_title(short(", ".join(dict.fromkeys(rating.game for rating in ratings))))
    figure.savefig(path, dpi=110)
