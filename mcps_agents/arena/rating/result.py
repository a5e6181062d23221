"""A rating, as data and as a report."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from rich.console import Group
from rich.text import Text

from mcps_agents.arena.rating.estimate import Tally, fit, nearest
from mcps_agents.arena.records import Rung
from mcps_agents.arena.results import MatchResult, TournamentResult, notes, settings_of
from mcps_agents.report.display import short, table, to_html, to_text


@dataclass(frozen=True, kw_only=True)
class Rating:
    """One player's strength in one game."""

    name: str
    game: str
    elo: float
    """Above the random agent. Infinite if the player won every game, or lost every one."""
    elo_interval: tuple[float, float]
    """At 95%, with the ratings of the levels taken as exact."""
    level: str
    """The nearest level, or `"random"`."""
    ladder_margin: float
    """The 95% margin of that level's own rating. It is the same for all players near it."""
    games: int
    matches: list[MatchResult]
    """One for each opponent, from the weakest."""

    def to_dict(self) -> dict[str, Any]:
        """The rating as strict JSON data, in which an infinite Elo is `None`."""
        elo, *interval = (e if math.isfinite(e) else None for e in (self.elo, *self.elo_interval))
        matches = [match.to_dict() for match in self.matches]
        strict = {"elo": elo, "elo_interval": interval, "matches": matches}
        return {"version": 1} | vars(self) | strict

    def rows(self) -> list[dict[str, Any]]:
        """A flat dict for each opponent, as `pandas.DataFrame` takes them."""
        rows = zip(TournamentResult(self.matches).rows(), self.matches, strict=True)
        return [row | {"opponent_elo": _rung(match).elo} for row, match in rows]

    def __str__(self) -> str:
        return to_text(report([self]))

    def _repr_html_(self) -> str:
        return to_html(report([self]))


def _rung(match: MatchResult) -> Rung:
    settings = settings_of(match)
    assert settings and settings.ladder, "only rated matches make a rating"
    return settings.ladder


def ratings_in(matches: Iterable[MatchResult]) -> list[Rating]:
    """The rating of each player that has finished a game, in the order in which they came.

    Two logs may use one name for different players, or one description for different games.
    """
    by_player: dict[Hashable, list[MatchResult]] = {}
    for match in matches:
        if match.games and (each := settings_of(match)):
            player = each.names[0], each.players[0], each.game, each.fingerprints
            by_player.setdefault(player, []).append(match)
    return [*map(_rating, by_player.values())]


def _rating(matches: list[MatchResult]) -> Rating:
    tallies = {
        number: Tally(_rung(match).elo, match.games, match.wins + match.draws / 2)
        for number, match in enumerate(matches)
    }
    found = fit(tallies)
    closest = matches[nearest(found.elo, {number: t.elo for number, t in tallies.items()})]
    return Rating(
        name=closest.players[0].name,
        game=closest.game,
        elo=found.elo,
        elo_interval=(found.low, found.high),
        level=closest.players[1].name,
        ladder_margin=_rung(closest).margin,
        games=sum(match.games for match in matches),
        matches=matches,
    )


def report(ratings: list[Rating]) -> Group:
    warnings = [
        Text(f"{short(rating.name)} against {short(match.players[1].name)}: ") + note
        for rating in ratings
        for match in rating.matches
        for note in notes(match)
    ]
    if len(ratings) != 1:
        rows = [
            (short(r.name), _elo(r.elo), _interval(r), short(r.level), f"{r.games:,}")
            for r in ratings
        ]
        games = Text(", ".join(dict.fromkeys(short(rating.game) for rating in ratings)))
        headers = "Player", "Elo above random", "95% interval", "Nearest", "Games"
        return Group(games, table(headers, rows), *warnings)
    (rating,) = ratings
    opponents = [
        (
            short(match.players[1].name),
            _elo(_rung(match).elo),
            f"{match.games:,}",
            f"{match.score:.1%}",
        )
        for match in rating.matches
    ]
    return Group(
        Text(f"{short(rating.name)} on {short(rating.game)}, {rating.games:,} games"),
        Text(f"Elo {_elo(rating.elo)} above random, 95% interval {_interval(rating)}", "bold"),
        Text(f"Nearest level: {short(rating.level)}"),
        *warnings,
        table(("Opponent", "Its Elo", "Games", "Score"), opponents),
    )


def _elo(elo: float) -> str:
    return f"{elo:z,.0f}"


def _interval(rating: Rating) -> str:
    return " to ".join(map(_elo, rating.elo_interval))
