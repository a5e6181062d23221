"""The commands that play matches and report on them."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mcps_agents.arena import results as reports
from mcps_agents.arena.match import play_match
from mcps_agents.arena.plan import MatchOptions
from mcps_agents.arena.rating.result import Rating, by_scale, levels_in, ratings_in, warnings
from mcps_agents.arena.rating.result import report as rating_report
from mcps_agents.arena.reading import read_logs
from mcps_agents.arena.results import MatchResult, by_cell, is_rated, standings
from mcps_agents.arena.tournament import play_tournament
from mcps_agents.cli.common import AsJson, Game, show, show_json
from mcps_agents.report.outputs import check_output
from mcps_envs import checks


def _check_plot(path: Path | None) -> Path | None:
    """A bad name should show before the games are played, not after."""
    if path:
        checks.one_of("plot format", path.suffix.lower(), (".png", ".svg", ".pdf"))
        check_output(path, "picture")
    return path


DEFAULT = MatchOptions()
Player = Annotated[
    str,
    Argument(help="mcps:playouts=1000, net.onnx, an import path, or script:, gtp:, uci: or chat:."),
]
Out = Annotated[Path | None, Option(help="Add each game to this log, and resume from it.")]
Workers = Annotated[
    int | None, Option(help="Processes that play; 0 plays in this one.", show_default="all cores")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Play on the Dask cluster of this scheduler.")
]
Plot = Annotated[
    Path | None, Option(callback=_check_plot, help="Draw the results to a PNG, SVG or PDF file.")
]
Anchor = Annotated[str | None, Option(help="The player whose rating is 0.")]


def match(
    game: Game,
    first: Player,
    second: Player,
    games: Annotated[int, Option(help="How many, in pairs with seats swapped.")] = DEFAULT.games,
    seed: Annotated[int, Option(help="Fixes the openings, chance and the players.")] = DEFAULT.seed,
    openings: Annotated[
        str, Option(metavar="N|FILE", help="That many random moves, or a file of move lists.")
    ] = str(DEFAULT.openings),
    names: Annotated[
        tuple[str, str] | None, Option(help="What to call the two players in the report.")
    ] = None,
    sprt: Annotated[
        str | None,
        Option(
            metavar="ELO0,ELO1[,ALPHA,BETA]",
            help="Stop once one of two leads is accepted, in logistic (not normalised) Elo.",
        ),
    ] = None,
    max_moves: Annotated[int, Option(help="Stop a game at this length.")] = DEFAULT.max_moves,
    engine_timeout: Annotated[
        float, Option(help="Seconds before a silent engine forfeits.")
    ] = DEFAULT.engine_timeout,
    move_timeout: Annotated[
        float | None, Option(help="Seconds for a move, after which any player forfeits.")
    ] = None,
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Play two players against each other, and report from the first one's side."""
    try:
        test = None if sprt is None else [float(number) for number in sprt.split(",")]
    except ValueError:
        raise ValueError(f"--sprt takes numbers, as in --sprt 0,20, not {sprt!r}.") from None
    with running(out, workers, scheduler) as how:
        result = play_match(
            game,
            first,
            second,
            games=games,
            seed=seed,
            openings=int(openings) if openings.removeprefix("-").isdecimal() else openings,
            names=names,
            sprt=test,
            max_moves=max_moves,
            engine_timeout=engine_timeout,
            move_timeout=move_timeout,
            **how,
        )
    _show_match(result, as_json)


def tournament(
    file: Annotated[Path, Argument(help="A TOML file of players, games, sizes and budgets.")],
    out: Out = None,
    plot: Plot = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Play a round robin or a gauntlet, and rate the players."""
    with running(out, workers, scheduler) as how:
        results = play_tournament(file, **how)
    _show_tournament(results, results.anchor, as_json)
    _plot(results, results.anchor, plot)


def report(
    logs: Annotated[list[Path], Argument(help="Logs written with --out, finished or not.")],
    plot: Plot = None,
    anchor: Anchor = None,
    as_json: AsJson = False,
) -> None:
    """Rebuild the report of a match, a tournament or ratings from its log."""
    results = read_logs(logs)
    if all(map(is_rated, results)) and anchor is None:
        show_ratings(ratings_in(results), plot, as_json)
        return
    results.standings(anchor=anchor)  # raises for an unknown one
    if len(results) == 1:
        _show_match(results[0], as_json)
    else:
        _show_tournament(results, anchor, as_json)
    _plot(results, anchor, plot)


@contextmanager
def running(
    out: Path | None, workers: int | None, scheduler: str | None
) -> Iterator[dict[str, Any]]:
    """Yield the options that say where games are played and kept."""
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # what players print is not the report
        executor = None
        if scheduler:
            try:
                from distributed import Client
            except ImportError:
                raise ImportError('--scheduler needs Dask: pip install ".[dask]"') from None
            client = stack.enter_context(Client(scheduler, timeout=10, set_as_default=False))
            executor = client.get_executor(pure=False)
            workers = workers or sum(client.nthreads().values())
        try:
            yield {"out": out, "workers": workers, "executor": executor}
        except KeyboardInterrupt:
            advice = "The same command resumes." if out else "With --out, a run can be resumed."
            print(f"Interrupted. {advice}", file=sys.stderr)
            sys.exit(130)


def _show_match(result: MatchResult, as_json: bool) -> None:
    if as_json:
        show_json(result.to_dict())
        _warn([result])
    else:
        show(reports.match_report(result))


def _show_tournament(results: list[MatchResult], anchor: str | None, as_json: bool) -> None:
    if as_json:
        cells = [
            {"game": game, "budget": budget, "standings": standings(matches, anchor)}
            for (game, budget), matches in by_cell(results).items()
        ]
        played = [result.to_dict() for result in results]
        overall = standings(results, anchor)
        show_json({"version": 1, "matches": played, "cells": cells, "standings": overall})
        _warn(results)
    else:
        show(reports.tournament_report(results, anchor))


def show_ratings(ratings: list[Rating], plot: Path | None, as_json: bool) -> None:
    if as_json:
        show_json({"version": 1, "ratings": [rating.to_dict() for rating in ratings]})
        for warning in warnings(ratings):
            print(warning.plain, file=sys.stderr)
    else:
        show(rating_report(ratings))
    if plot:
        from mcps_agents.report.plots import plot_ratings

        scales = [
            ([each.to_dict() for each in own], levels_in(m for each in own for m in each.matches))
            for own in by_scale(ratings)
        ]
        plot_ratings(scales, plot)


def _warn(results: list[MatchResult]) -> None:
    for result in results:
        for note in reports.notes(result):
            print(note.plain, file=sys.stderr)


def _plot(results: list[MatchResult], anchor: str | None, path: Path | None) -> None:
    if path:
        from mcps_agents.report.plots import plot_matches

        plot_matches([result.to_dict() for result in results], standings(results, anchor), path)
