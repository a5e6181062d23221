"""Reports and progress as text. Users' names go through `Text`, so none is read as markup."""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console, Group, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from mcps_agents.arena.results import MatchResult, PlayerResult, Tally, by_cell, standings

VERDICTS = {"H0": "H0 accepted", "H1": "H1 accepted", None: "undecided"}


@contextmanager
def progress_bar(tallies: list[Tally], wanted: bool) -> Iterator[Callable[[], None]]:
    """Yield the function that brings the bar up to date."""
    console = Console(stderr=True)
    if not wanted or not (console.is_terminal or console.is_jupyter):
        yield lambda: None
        return
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, TextColumn("{task.description}"), console=console, transient=True
    ) as bar:
        task = bar.add_task("", completed=sum(tally.games for tally in tallies))

        def update() -> None:
            status = f"score {tallies[0].score:.1%}" if len(tallies) == 1 else "games"
            if forfeits := sum(tally.forfeits for tally in tallies):
                status += f" [bold red]{forfeits} forfeited"
            total = sum(t.games if t.verdict else t.settings["games"] for t in tallies)
            done = sum(tally.games for tally in tallies)
            bar.update(task, description=status, completed=done, total=total)

        update()
        yield update


def match_report(result: MatchResult) -> RenderableType:
    first, second = result.players
    count = f"{result.games:,}"
    if result.games < result.planned_games:
        count += f" of {result.planned_games:,}"
    seats: list[Iterable[object]] = [("all games", result.wins, result.draws, result.losses)]
    seats += [(f"moving {seat}", *counts.values()) for seat, counts in result.by_seat.items()]
    players = [
        (p.name, f"{p.seconds:,.2f}", f"{1000 * p.seconds / max(p.moves, 1):,.2f}", *_search(p))
        for p in result.players
    ]
    return Group(
        Text(f"{first.name} against {second.name} on {result.game}"),
        Text(f"{count} games, {result.distinct_games:,} distinct"),
        Text(f"Score {result.score:.1%}, 95% interval {_score_range(result)}", "bold"),
        Text(f"Elo {_elo(result.elo)}, 95% interval {_elo_range(result)}"),
        *notes(result),
        table((first.name, "Wins", "Draws", "Losses"), seats),
        table(("Player", "Seconds", "ms a move", "Playouts/s", "Depth"), players),
    )


def tournament_report(results: list[MatchResult]) -> RenderableType:
    rows = [
        (
            cell_name(r.game, r.budget),
            " - ".join(player.name for player in r.players),
            f"{r.wins}-{r.draws}-{r.losses}",
            f"{r.score:.1%}",
            _score_range(r),
            _elo(r.elo),
            *(" / ".join(both) for both in zip(*map(_search, r.players), strict=True)),
        )
        for r in results
    ]
    headers = "Game", "Players", "W-D-L", "Score", "95% interval", "Elo", "Playouts/s", "Depth"
    parts: list[RenderableType] = [table(headers, rows)]
    cells = by_cell(results)
    for cell, matches in cells.items():
        if 1 < len(matches) < len(results):
            parts.append(_cross_table(cell_name(*cell), matches))
    parts.append(_cross_table("All games", results))
    for row, result in zip(rows, results, strict=True):
        parts += [Text(f"{row[0]}, {row[1]}: ") + note for note in notes(result)]
    return Group(*parts)


def cell_name(game: str, budget: str) -> str:
    return f"{game.replace(':board_size=', ' ')} {budget}".strip()


def _cross_table(title: str, results: list[MatchResult]) -> RenderableType:
    players = standings(results)
    names = [player["name"] for player in players]
    rows = [
        (
            player["name"],
            f"{_elo(player['elo'])} +- {player['margin']:.0f}",
            player["games"],
            *(_optional(player["against"].get(name), ".1%") for name in names),
        )
        for player in players
    ]
    return table((title, "Rating", "Games", *names), rows)


def notes(result: MatchResult) -> Iterator[Text]:
    """What the reader must know before trusting the score."""
    for player in result.players:
        if player.forfeits:
            yield Text(f"FORFEITS by {player.name}: {player.forfeits:,}", "bold red")
        for reason, count in player.forfeit_reasons.items():
            yield Text(f"  {count:,} x {reason}", "red")
    if test := result.sprt:
        yield Text(
            f"SPRT of Elo {test['elo0']:g} (H0) against {test['elo1']:g} (H1): "
            f"{VERDICTS[test['verdict']]}, LLR {test['llr']:.2f} "
            f"({test['bounds'][0]:.2f}, {test['bounds'][1]:.2f})"
        )
    if result.move_limit_games:
        yield Text(f"Games stopped at the move limit: {result.move_limit_games:,}", "yellow")
    if result.distinct_games < result.games / 2:
        yield Text(
            "Most games are repeats, so the interval and any SPRT do not hold. Use openings.",
            "yellow",
        )
    if not result.games:
        yield Text("No game has finished, so the score means nothing yet.", "yellow")


def table(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> RenderableType:
    """A table that is also valid Markdown, with names on the left and figures on the right."""
    grid = Table(box=box.MARKDOWN)
    for number, header in enumerate(headers):
        grid.add_column(_cell(header), justify="right" if number else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(_cell, row))
    return grid


def _cell(content: object) -> Text:
    return Text(str(content).replace("|", r"\|"))


def to_text(report: RenderableType) -> str:
    """The report without colour, and with no line broken."""
    text = io.StringIO()
    Console(file=text, width=10_000, color_system=None, force_jupyter=False).print(report)
    lines = "\n".join(line.rstrip() for line in text.getvalue().splitlines())
    return lines.replace("\n\n\n", "\n\n").strip()


def _search(player: PlayerResult) -> tuple[str, str]:
    return _optional(player.playouts_per_second, ",.0f"), _optional(player.mean_depth, ".2f")


def _optional(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _elo(elo: float) -> str:
    return f"{elo:+z.0f}" if math.isfinite(elo) else f"{elo:+}"


def _score_range(result: MatchResult) -> str:
    return " to ".join(f"{bound:.1%}" for bound in result.score_interval)


def _elo_range(result: MatchResult) -> str:
    return " to ".join(map(_elo, result.elo_interval))
