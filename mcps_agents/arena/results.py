"""The results of matches, as data and as reports."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

import msgspec
import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from mcps_agents.arena import statistics
from mcps_agents.arena.records import MatchSettings, Record
from mcps_agents.report.display import (
    cell_name,
    one_line,
    optional,
    short,
    signed,
    table,
    to_html,
    to_text,
)
from mcps_envs import checks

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
    mean_return: float | None = None
    """For a game, over the pairs whose two games were both played out."""
    return_interval: tuple[float, float] | None = None
    replies: int = 0
    """Those of a text player, of which `illegal_replies` held no legal move."""
    illegal_replies: int = 0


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
    has_stakes: bool = False
    """Whether any game paid other than 1, 0 or -1, so that returns say more than the score."""
    repeated_pairs: int = 0
    """How many pairs deterministic players only played again. They narrow no interval."""

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON data, in which an infinite Elo is `None`."""
        elo, *interval = (e if math.isfinite(e) else None for e in (self.elo, *self.elo_interval))
        return {"version": 1} | asdict(self) | {"elo": elo, "elo_interval": interval}

    def rows(self) -> list[dict[str, Any]]:
        """A flat dict for each game, in order, as `pandas.DataFrame` takes them."""
        settings, games = games_of(self)
        return [_game_row(settings, game) for game in games]

    def __setstate__(self, state: dict[str, object]) -> None:
        if isinstance(settings := state.get("_settings"), dict):  # as version 0.2 pickled it
            state["_settings"] = msgspec.convert(settings, MatchSettings)
            state["_store"] = state.pop("_kept")
        vars(self).update(state)

    def __str__(self) -> str:
        return to_text(match_report(self))

    def _repr_html_(self) -> str:
        return to_html(match_report(self))


class TournamentResult(list[MatchResult]):
    """A list of the results of matches, in which a name is one player."""

    def __init__(self, results: Iterable[MatchResult] = (), anchor: str | None = None) -> None:
        super().__init__(results)
        self.anchor = anchor

    def standings(self, *, anchor: str | None = None) -> list[dict[str, Any]]:
        """A dict for each player, with ratings from `anchor`, or from the tournament's own."""
        anchor = self.anchor if anchor is None else anchor
        if anchor is not None:
            checks.one_of("anchor", anchor, _names(self))
        return standings(self, anchor)

    def rows(self) -> list[dict[str, Any]]:
        """A flat dict for each match, as `pandas.DataFrame` takes them."""
        return [_match_row(result) for result in self]

    def __str__(self) -> str:
        return to_text(tournament_report(self, self.anchor))

    def _repr_html_(self) -> str:
        return to_html(tournament_report(self, self.anchor))


def settings_of(result: MatchResult) -> MatchSettings | None:
    """None for a result that was built from its fields."""
    return vars(result).get("_settings")


def games_of(result: MatchResult) -> tuple[MatchSettings, list[Record]]:
    """The match and its games, as a log holds them."""
    if (settings := settings_of(result)) is None:
        raise ValueError("This result holds no games. Read its log with read_results.")
    return settings, vars(result)["_store"].read(settings, result.games)


def is_rated(result: MatchResult) -> bool:
    """Whether `rate` played the match."""
    return (settings := settings_of(result)) is not None and settings.ladder is not None


def _game_row(settings: MatchSettings, game: Record) -> dict[str, Any]:
    return _pairing(settings.game, settings.budget, settings.names) | {
        "index": game.index,
        "seat": game.first,
        "score": game.score,
        "ending": game.ending,
        "reason": game.reason,
        "return": game.returns[0],
        "opponent_return": game.returns[1],
        "length": len(game.actions),
        "moves": game.moves,
        "actions": game.actions,
        "env_seed": game.env_seed,
        "exchanges": [msgspec.structs.asdict(each) for each in game.exchanges],
    }


def _match_row(result: MatchResult) -> dict[str, Any]:
    row = _pairing(result.game, result.budget, [player.name for player in result.players])
    row |= {name: getattr(result, name) for name in ("games", "wins", "draws", "losses")}
    for name in ("score", "elo"):
        low, high = getattr(result, f"{name}_interval")
        row |= {name: getattr(result, name), f"{name}_low": low, f"{name}_high": high}
    first = result.players[0]
    low, high = first.return_interval or (None, None)
    row |= {"mean_return": first.mean_return, "return_low": low, "return_high": high}
    return row | {"forfeits": first.forfeits}


def _pairing(game: str, budget: str, names: Sequence[str]) -> dict[str, Any]:
    return {"game": game, "budget": budget, "player": names[0], "opponent": names[1]}


def _names(results: list[MatchResult]) -> list[str]:
    return list(dict.fromkeys(player.name for result in results for player in result.players))


def standings(results: list[MatchResult], anchor: str | None = None) -> list[dict[str, Any]]:
    """Each player's Bradley-Terry rating and scores, group by group and the best player first.

    A group holds the players whom games connect. It has its anchor at 0, or else its mean.
    """
    names = _names(results)
    places = {name: place for place, name in enumerate(names)}
    # What each row made against each column, and the same without the weight of repeats
    points, evidence = np.zeros((2, len(names), len(names)))
    for result in results:
        first, second = (places[player.name] for player in result.players)
        cells = [first, second], [second, first]
        scored = np.array([result.wins, result.losses]) + result.draws / 2
        share = statistics.informative_share(result.pairs, result.repeated_pairs)
        points[cells] += scored
        evidence[cells] += share * scored
    games = points + points.T
    rows = []
    for group, members in enumerate(_groups(games > 0)):
        zero = next((n for n, member in enumerate(members) if names[member] == anchor), None)
        ratings, margins = statistics.bradley_terry(evidence[np.ix_(members, members)], zero)
        for rank in np.argsort(-ratings, kind="stable"):
            row = members[rank]
            against = {
                names[other]: float(points[row, other] / games[row, other])
                for other in np.flatnonzero(games[row])
            }
            rows.append(
                {
                    "name": names[row],
                    "elo": float(ratings[rank]),
                    "margin": float(margins[rank]),
                    "games": int(games[row].sum()),
                    "against": against,
                    "group": group,
                }
            )
    return rows


def _groups(met: np.ndarray) -> Iterator[np.ndarray]:
    """The connected components of the graph of who met whom."""
    left = np.ones(len(met), bool)
    while left.any():
        group = np.arange(len(met)) == left.argmax()
        while (grown := group | met[group].any(axis=0)).sum() > group.sum():
            group = grown
        left &= ~group
        yield np.flatnonzero(group)


def by_cell(results: list[MatchResult]) -> dict[tuple[str, str], list[MatchResult]]:
    """The matches of each game and budget."""
    cells: dict[tuple[str, str], list[MatchResult]] = {}
    for result in results:
        cells.setdefault((result.game, result.budget), []).append(result)
    return cells


def match_report(result: MatchResult) -> Group:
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
        *(_returns(player) for player in result.players if result.has_stakes),
        *notes(result),
        table((first, "Wins", "Draws", "Losses"), seats),
        table(("Player", "Wall seconds", "ms a move", "Playouts/s", "Depth"), players),
    )


def tournament_report(results: list[MatchResult], anchor: str | None = None) -> Group:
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
            parts += _cross_tables(cell_name(*cell), standings(matches, anchor))
    parts += _cross_tables("All games", standings(results, anchor))
    for row, result in zip(rows, results, strict=True):
        parts += [Text(f"{row[0]}, {row[1]}: ") + note for note in notes(result)]
    return Group(*parts)


def _cross_tables(title: str, players: list[dict[str, Any]]) -> list[RenderableType]:
    groups = [list(group) for _, group in groupby(players, lambda player: player["group"])]
    if len(groups) <= 1:
        return [_cross_table(title, players)]
    warning = f"{title}: these {len(groups)} groups never met, so each has a scale of its own."
    tables = (_cross_table(f"{title}, group {n}", group) for n, group in enumerate(groups))
    return [Text(warning, "yellow"), *tables]


def _cross_table(title: str, players: list[dict[str, Any]]) -> RenderableType:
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
        if player.replies and not is_rated(result):  # a rating adds up those of all its matches
            yield reply_note(player.name, player.replies, player.illegal_replies)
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
    # Forfeits look alike, and openings would not mend them. A rating's opponents vary their games.
    played_out = result.games - sum(player.forfeits for player in result.players)
    if result.distinct_games < played_out / 2 and not is_rated(result):
        yield Text(
            "Most games are repeats, so the figures hold only for these few lines. Use openings.",
            "yellow",
        )
    if not result.games:
        yield Text("No game has finished, so the score means nothing yet.", "yellow")


def reply_note(name: str, replies: int, illegal: int) -> Text:
    share = f"{illegal:,} of {replies:,}, or {illegal / replies:.1%}"
    return Text(f"Illegal replies by {short(name)}: {share}", "yellow" if illegal else "")


def _returns(player: PlayerResult) -> Text:
    text = f"Mean return of {short(player.name)}: {optional(player.mean_return, '+.4g')}"
    if player.return_interval:
        text += ", 95% interval {:+.4g} to {:+.4g}".format(*player.return_interval)
    return Text(text, "bold")


def _search(player: PlayerResult) -> tuple[str, str]:
    return optional(player.playouts_per_second, ",.0f"), optional(player.mean_depth, ".2f")


def _score_range(result: MatchResult) -> str:
    return " to ".join(f"{bound:.1%}" for bound in result.score_interval)
