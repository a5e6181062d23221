"""The pictures of a tournament and of ratings, drawn from the results' JSON data."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from mcps_agents.report.display import cell_name, one_line, short
from mcps_agents.report.outputs import check_output

ROW_INCHES, MOST_LABELS, MOST_RUNS_NAMED = 0.28, 20, 10
LONGEST_LABEL = 30  # of each name, so that the labels leave room for the plot

Rows = Sequence[Mapping[str, Any]]


@matplotlib.rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3})
def plot_matches(results: Rows, players: Rows, path: str | os.PathLike[str]) -> None:
    """Draw a row for each match, and the standings, in the format that the file's suffix names."""
    colours = {player["name"]: f"C{number}" for number, player in enumerate(players)}
    duel = len({tuple(player["name"] for player in result["players"]) for result in results}) == 1
    heights = [len(results) + 4] if duel else [len(results) + 4, len(players) + 2]
    figure = Figure(figsize=(11, ROW_INCHES * sum(heights) + 0.5), layout="constrained")
    panels = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    scores, depths, rates = panels[0].subplots(1, 3, sharey=True, width_ratios=[2, 1, 1])

    labels = []
    for row, result in enumerate(results):
        pairing = " against ".join(_label(player["name"]) for player in result["players"])
        cell = one_line(cell_name(result["game"], result["budget"]), 2 * LONGEST_LABEL)
        labels.append(cell if duel else f"{cell}: {pairing}")
        own, other = (colours[player["name"]] for player in result["players"])
        _interval(scores, row, result["score"], result["score_interval"], own)
        for player, marker, colour in zip(result["players"], "ox", (own, other), strict=True):
            if player["playouts_per_second"] is not None:
                depths.plot(player["mean_depth"], row, marker, color=colour)
                rates.plot(player["playouts_per_second"], row, marker, color=colour)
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
            _interval(ratings, row, elo, (elo - margin, elo + margin), colours[entry["name"]])
        ratings.set(xlabel="Bradley-Terry rating over all games (Elo), with 95% interval")
        if players[-1]["group"]:  # each has a scale of its own
            names = [f"{n} (group {p['group']})" for n, p in zip(names, players, strict=True)]
        _label_rows(ratings, names)
    figure.savefig(check_output(path, "picture"), dpi=110)


@matplotlib.rc_context({"text.parse_math": False})
def plot_ratings(
    scales: Sequence[tuple[Rows, Mapping[str, float]]], path: str | os.PathLike[str]
) -> None:
    """Draw a chart for each game and panel, given as its players' ratings and its levels'."""
    figure = Figure(figsize=(7.5, 4.2 * max(len(scales), 1)), layout="constrained")
    for number, (ratings, levels) in enumerate(scales, 1):
        _draw_ratings(figure.add_subplot(len(scales), 1, number), ratings, levels)
    figure.savefig(check_output(path, "picture"), dpi=110)


def _draw_ratings(axes: Axes, ratings: Rows, levels: Mapping[str, float]) -> None:
    """Draw the ratings by their steps, or else in their order, over a line for each level."""
    has_steps = any(rating["step"] is not None for rating in ratings)
    (_draw_by_step if has_steps else _draw_in_order)(axes, ratings)
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
    shown = {name: elo for name, elo in levels.items() if elo <= axes.get_ylim()[1]}
    for elo in shown.values():
        axes.axhline(elo, color="0.85", zorder=0)
    axes.secondary_yaxis("right").set_yticks(list(shown.values()), list(map(_label, shown)))
    axes.set_ylabel("Elo above random, with 95% interval")
    axes.set_title(f"{short(ratings[0]['game'])}, panel {ratings[0]['panel']}")


def _draw_in_order(axes: Axes, ratings: Rows) -> None:
    _draw_curve(axes, range(len(ratings)), ratings, "C0")
    shown = range(0, len(ratings), max(1, math.ceil(len(ratings) / MOST_LABELS)))
    labels = [_label(ratings[place]["name"]) for place in shown]
    axes.set_xticks(shown, labels, rotation=30, ha="right")
    axes.set_xlim(-0.5, len(ratings) - 0.5)


def _draw_by_step(axes: Axes, ratings: Rows) -> None:
    """Each run is a curve. A player without a step is a baseline across the picture."""
    runs: dict[str, list[Mapping[str, Any]]] = {}
    for rating in sorted((r for r in ratings if r["step"] is not None), key=itemgetter("step")):
        runs.setdefault(rating["run"] or "", []).append(rating)
    keys, width = [], 1.5 if len(runs) == 1 else 0.7
    for number, (run, own) in enumerate(runs.items()):
        line = _draw_curve(axes, [rating["step"] for rating in own], own, f"C{number}", width)
        keys += [(line, run)] if run and len(runs) <= MOST_RUNS_NAMED else []
    steps, elos = across_runs(runs.values())
    if len(elos) > 1:
        band = axes.fill_between(steps, elos.min(0), elos.max(0), color="0.5", alpha=0.2, lw=0)
        (mean,) = axes.plot(steps, elos.mean(0), color="black", lw=2)
        keys += [(mean, f"Mean of {len(elos)} runs"), (band, "Lowest to highest run")]
    baselines = [r for r in ratings if r["step"] is None and r["elo"] is not None]
    for number, rating in enumerate(baselines, len(runs)):
        keys.append((axes.axhline(rating["elo"], color=f"C{number}", ls="--"), rating["name"]))
    if keys:
        axes.legend([key for key, _ in keys], [_label(name) for _, name in keys], fontsize="small")
    axes.set_xlabel("Step")
    if max(map(abs, axes.get_xlim())) >= 10_000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def across_runs(runs: Iterable[Rows]) -> tuple[np.ndarray, np.ndarray]:
    """The steps that all runs span, and a row for each run with its interpolated ratings there."""
    points = ([(r["step"], r["elo"]) for r in run if r["elo"] is not None] for run in runs)
    curves = [np.array(each, float).T for each in points if len(each) > 1]
    steps = np.unique([step for own, _ in curves for step in own])
    for own, _ in curves:
        steps = steps[(own[0] <= steps) & (steps <= own[-1])]
    return steps, np.array([np.interp(steps, *curve) for curve in curves if len(steps)])


def _draw_curve(
    axes: Axes, places: Sequence[float], ratings: Rows, colour: str, width: float = 1.5
) -> Artist:
    elos = [rating["elo"] for rating in ratings]
    (line,) = axes.plot(places, elos, "o-", color=colour, lw=width, markersize=4 * width)
    for place, rating in zip(places, ratings, strict=True):
        low, high = rating["elo_interval"]
        if rating["elo"] is not None:
            axes.plot([place, place], [low, high], color=colour, lw=width)
        else:  # all that is known is one end of the interval
            axes.plot(place, *((low, "^") if high is None else (high, "v")), color=colour)
    return line


@matplotlib.rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3})
def plot_learning(
    curve: Sequence[Sequence[float]], game: str, measure: str | None, path: str | os.PathLike[str]
) -> None:
    """Draw checkpoints, each given as its seconds, its result, and the ends of any interval.

    The results are scores against unlearned `strong`, unless they are another `measure`.
    """
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    minutes = [point[0] / 60 for point in curve]
    axes.plot(minutes, [point[1] for point in curve], "o-")
    if measure:
        axes.set_ylabel(f"Mean {measure} in self-play")
    else:
        axes.vlines(minutes, [point[2] for point in curve], [point[3] for point in curve])
        axes.axhline(0.5, color="grey")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set(ylim=(0, 1.02), ylabel="Score against unlearned strong, with 95% interval")
    axes.set(xlabel="Minutes of learning", xlim=(0, None), title=short(game))
    figure.savefig(check_output(path, "picture"), dpi=110)


def _label(name: str) -> str:
    return one_line(name, LONGEST_LABEL)


def _interval(axes: Axes, row: int, value: float, ends: Sequence[float], colour: str) -> None:
    axes.plot(ends, [row, row], color=colour)
    axes.plot(value, row, "o", color=colour)


def _label_rows(axes: Axes, labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
