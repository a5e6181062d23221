"""The picture of a tournament: a row for each match, and the ratings."""

import os

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from mcps_agents.arena.results import MatchResult, cell_name, standings
from mcps_agents.report.display import one_line

ROW_INCHES = 0.28
LONGEST_LABEL = 30  # of each name, so that the labels leave room for the plot


@matplotlib.rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3})
def plot_results(
    results: list[MatchResult], path: str | os.PathLike[str], anchor: str | None = None
) -> None:
    """Write the plot in the format that the file's suffix names."""
    players = standings(results, anchor)
    colours = {player["name"]: f"C{number}" for number, player in enumerate(players)}
    duel = len({tuple(player.name for player in result.players) for result in results}) == 1
    heights = [len(results) + 4] if duel else [len(results) + 4, len(players) + 2]
    figure = Figure(figsize=(11, ROW_INCHES * sum(heights) + 0.5), layout="constrained")
    panels = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    scores, depths, rates = panels[0].subplots(1, 3, sharey=True, width_ratios=[2, 1, 1])

    labels = []
    for row, result in enumerate(results):
        pairing = " against ".join(_label(player.name) for player in result.players)
        cell = one_line(cell_name(result.game, result.budget), 2 * LONGEST_LABEL)
        labels.append(cell if duel else f"{cell}: {pairing}")
        _interval(
            scores, row, result.score, *result.score_interval, colours[result.players[0].name]
        )
        for player, marker in zip(result.players, "ox", strict=True):
            if player.mean_depth is not None and player.playouts_per_second is not None:
                depths.plot(player.mean_depth, row, marker, color=colours[player.name])
                rates.plot(player.playouts_per_second, row, marker, color=colours[player.name])
    scores.axvline(0.5, color="grey")
    scores.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    scores.set(xlabel=f"Score of {pairing if duel else 'the first'}, with 95% interval")
    _label_rows(scores, labels)
    depths.set(xlabel="Mean tree depth", xlim=(0, 1.1 * depths.get_xlim()[1]))
    rates.set(xlabel="Playouts a second", xlim=(0, 1.1 * rates.get_xlim()[1]))
    rates.xaxis.set_major_formatter(EngFormatter(sep=""))
    names = [_label(name) for name in colours]
    keys = [depths.plot([], [], "s", color=colour)[0] for colour in colours.values()]
    panels[0].legend(keys, names, loc="outside upper right", ncols=6, frameon=False)

    if not duel:
        ratings = panels[1].subplots()
        for row, entry in enumerate(players):
            elo, margin = entry["elo"], entry["margin"]
            _interval(ratings, row, elo, elo - margin, elo + margin, colours[entry["name"]])
        ratings.set(xlabel="Bradley-Terry rating over all games (Elo), with 95% interval")
        if players[-1]["group"]:  # each has a scale of its own
            names = [f"{n} (group {p['group']})" for n, p in zip(names, players, strict=True)]
        _label_rows(ratings, names)
    figure.savefig(path, dpi=110)


def _label(name: str) -> str:
    return one_line(name, LONGEST_LABEL)


def _interval(axes: Axes, row: int, value: float, low: float, high: float, colour: str) -> None:
    axes.plot([low, high], [row, row], color=colour)
    axes.plot(value, row, "o", color=colour)


def _label_rows(axes: Axes, labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
