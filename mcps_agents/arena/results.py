"""The results of matches, as data and as reports."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from mcps_agents.arena import statistics
from mcps_agents.arena.display import one_line, optional, short, signed, table, to_text

VERDICTS = {"H0": "H0 accepted", "H1": "H1 accepted", None: "undecided"}


@dataclass(frozen=True)
class PlayerResult:
    name: str
    moves: int
    seconds: float
    playouts_per_second: float | None
    mean_depth: float | None
    forfeits: int
    forfeit_reasons: dict[str, int]


@dataclass(frozen=True)
class MatchResult:
    """The outcome of a match, from the first player's side. Intervals are at 95%."""

    game: str
    budget: str
    players: list[PlayerResult]
    planned_games: int
    games: int
    wins: int
    draws: int
    losses: int
    score: float
    score_interval: tuple[float, float]
    elo: float
    elo_interval: tuple[float, float]
    by_seat: dict[str, dict[str, int]]
    pairs: list[int]
    """How many pairs of games gave the first player 0, 0.5, 1, 1.5 and 2 points."""
    distinct_games: int
    move_limit_games: int
    sprt: dict[str, Any] | None
    remarked_games: int = 0
    """How many games left a player with something unsettled, such as which stones are dead."""
    first_remark: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON data, in which an infinite Elo is `None`."""
        elo, *interval = (e if math.isfinite(e) else None for e in (self.elo, *self.elo_interval))
        return {"version": 1} | asdict(self) | {"elo": elo, "elo_interval": interval}

    def __str__(self) -> str:
        return to_text(match_report(self))


def standings(results: list[MatchResult]) -> list[dict[str, Any]]:
    """Each player's Bradley-Terry rating and scores over the matches, the best player first."""
    names = list(dict.fromkeys(player.name for result in results for player in result.players))
    places = {name: place for place, name in enumerate(names)}
    points = np.zeros((len(names), len(names)))  # what each row made against each column
    for result in results:
        first, second = (places[player.name] for player in result.players)
        points[first, second] += result.wins + result.draws / 2
        points[second, first] += result.losses + result.draws / 2
    games = points + points.T
    ratings, margins = statistics.bradley_terry(points)
    return [
        {
            "name": names[row],
            "elo": float(ratings[row]),
            "margin": float(margins[row]),
            "games": int(games[row].sum()),
            "against": {
                names[other]: float(points[row, other] / games[row, other])
                for other in np.flatnonzero(games[row])
            },
        }
        for row in np.argsort(-ratings, kind="stable")
    ]


def by_cell(results: list[MatchResult]) -> dict[tuple[str, str], list[MatchResult]]:
    """The matches of each game and budget."""
    cells: dict[tuple[str, str], list[MatchResult]] = {}
    for result in results:
        cells.setdefault((result.game, result.budget), []).append(result)
    return cells


def match_report(result: MatchResult) -> RenderableType:
    first, second = (short(player.name) for player in result.players)
    count = f"{result.games:,}"
    if result.games < result.planned_games:
        count += f" of {result.planned_games:,}"
    seats: list[Iterable[object]] = [("all games", result.wins, result.draws, result.losses)]
    seats += [(f"moving {seat}", *counts.values()) for seat, counts in result.by_seat.items()]
    players = [
        (name, f"{p.seconds:,.2f}", f"{1000 * p.seconds / max(p.moves, 1):,.2f}", *_search(p))
        for name, p in zip((first, second), result.players, strict=True)
    ]
    elos = map(signed, (result.elo, *result.elo_interval))
    return Group(
        Text(f"{first} against {second} on {short(result.game)}"),
        Text(f"{count} games, {result.distinct_games:,} distinct"),
        Text(f"Score {result.score:.1%}, 95% interval {_score_range(result)}", "bold"),
        Text("Elo {}, 95% interval {} to {}".format(*elos)),
        *notes(result),
        table((first, "Wins", "Draws", "Losses"), seats),
        table(("Player", "Seconds", "ms a move", "Playouts/s", "Depth"), players),
    )


def tournament_report(results: list[MatchResult]) -> RenderableType:
    rows = [
        (
            cell_name(r.game, r.budget),
            " - ".join(short(player.name) for player in r.players),
            f"{r.wins}-{r.draws}-{r.losses}",
            f"{r.score:.1%}",
            _score_range(r),
            signed(r.elo),
            *(" / ".join(both) for both in zip(*map(_search, r.players), strict=True)),
        )
        for r in results
    ]
    headers = "Game", "Players", "W-D-L", "Score", "95% interval", "Elo", "Playouts/s", "Depth"
    parts: list[RenderableType] = [table(headers, rows)]
    for cell, matches in by_cell(results).items():
        if 1 < len(matches) < len(results):
            parts.append(_cross_table(cell_name(*cell), matches))
    parts.append(_cross_table("All games", results))
    for row, result in zip(rows, results, strict=True):
        parts += [Text(f"{row[0]}, {row[1]}: ") + note for note in notes(result)]
    return Group(*parts)


def cell_name(game: str, budget: str) -> str:
    return short(f"{game.replace(':board_size=', ' ')} {budget}")


def _cross_table(title: str, results: list[MatchResult]) -> RenderableType:
    players = standings(results)
    names = [player["name"] for player in players]
    rows = [
        (
            short(player["name"]),
            f"{signed(player['elo'])} +- {player['margin']:.0f}",
            player["games"],
            *(optional(player["against"].get(name), ".1%") for name in names),
        )
        for player in players
    ]
    return table((title, "Rating", "Games", *map(short, names)), rows)


def notes(result: MatchResult) -> Iterator[Text]:
    """What the reader must know before trusting the score."""
    for player in result.players:
        if player.forfeits:
            yield Text(f"FORFEITS by {short(player.name)}: {player.forfeits:,}", "bold red")
        for reason, count in player.forfeit_reasons.items():
            yield Text(f"  {count:,} x {one_line(reason)}", "red")
    if test := result.sprt:
        yield Text(
            f"SPRT of logistic Elo {test['elo0']:g} (H0) against {test['elo1']:g} (H1): "
            f"{VERDICTS[test['verdict']]}, LLR {test['llr']:.2f} "
            f"({test['bounds'][0]:.2f}, {test['bounds'][1]:.2f})"
        )
    if result.remarked_games:
        first = one_line(result.first_remark)
        yield Text(f"Games with a remark: {result.remarked_games:,}. The first: {first}", "yellow")
    if result.move_limit_games:
        yield Text(f"Games stopped at the move limit: {result.move_limit_games:,}", "yellow")
    if result.distinct_games < result.games / 2:
        yield Text(
            "Most games are repeats, so the interval and any SPRT do not hold. Use openings.",
            "yellow",
        )
    if not result.games:
        yield Text("No game has finished, so the score means nothing yet.", "yellow")


def _search(player: PlayerResult) -> tuple[str, str]:
    return optional(player.playouts_per_second, ",.0f"), optional(player.mean_depth, ".2f")


def _score_range(result: MatchResult) -> str:
    return " to ".join(f"{bound:.1%}" for bound in result.score_interval)
