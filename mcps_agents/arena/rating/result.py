"""A rating, as data and as a report."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from mcps_agents.agents.levels import LEVELS
from mcps_agents.arena.rating import estimate
from mcps_agents.arena.rating.estimate import Fit, Tally
from mcps_agents.arena.rating.panel import RANDOM
from mcps_agents.arena.rating.survey import PRECISION
from mcps_agents.arena.records import MatchSettings, Rung
from mcps_agents.arena.results import MatchResult, TournamentResult, notes, reply_note, settings_of
from mcps_agents.report.display import optional, short, table, to_html, to_text

SEATS = "first", "second"


@dataclass(frozen=True, kw_only=True)
class Rating:
    """One player's strength in one game."""

    name: str
    game: str
    elo: float
    """Above the random agent. Infinite if the player won every game, or lost every one."""
    elo_interval: tuple[float, float]
    """At 95%, with the ratings of the panel's members taken as exact."""
    level: str
    """The nearest level, or `"random"`."""
    ladder_margin: float
    """The 95% margin of the nearest opponent's own rating, which all players near it share."""
    games: int
    matches: list[MatchResult]
    """One for each opponent, from the weakest."""
    panel: int = 1
    """The version of the panel. Only ratings by one version can be compared."""
    step: float | None = None
    run: str | None = None
    p_value: float = 1.0
    """Of the test for lack of fit."""

    @property
    def fits(self) -> bool:
        """Whether one number explains the scores against all opponents."""
        return self.p_value >= estimate.SIGNIFICANCE

    @property
    def replies(self) -> int:
        """Those of a text player, of which `illegal_replies` held no legal move."""
        return sum(match.players[0].replies for match in self.matches)

    @property
    def illegal_replies(self) -> int:
        return sum(match.players[0].illegal_replies for match in self.matches)

    @property
    def by_seat(self) -> dict[str, dict[str, Any]]:
        """The `games`, `elo` and `elo_interval` of each seat, with whatever that seat is worth."""
        seats = {}
        for seat in SEATS:
            tallies = [_tally(match, seat) for match in self.matches]
            found, games = estimate.fit(tallies), sum(tally.games for tally in tallies)
            seats[seat] = {
                "games": games,
                "elo": found.elo,
                "elo_interval": (found.low, found.high),
            }
        return seats

    def to_dict(self) -> dict[str, Any]:
        """The rating as strict JSON data, in which an infinite Elo is `None`."""
        names = *self.__dataclass_fields__, "fits", "replies", "illegal_replies"
        fields = {name: getattr(self, name) for name in names}
        matches = [match.to_dict() for match in self.matches]
        seats = {seat: _strict(each) for seat, each in self.by_seat.items()}
        return {"version": 1} | _strict(fields) | {"matches": matches, "by_seat": seats}

    def rows(self) -> list[dict[str, Any]]:
        """A flat dict for each opponent, as `pandas.DataFrame` takes them."""
        return [
            row
            | {"opponent_elo": _rung(match).elo, "step": self.step, "run": self.run}
            | {f"score_{seat}": _score(_tally(match, seat)) for seat in SEATS}
            for row, match in zip(TournamentResult(self.matches).rows(), self.matches, strict=True)
        ]

    def __str__(self) -> str:
        return to_text(report([self]))

    def _repr_html_(self) -> str:
        return to_html(report([self]))


def _strict(fields: dict[str, Any]) -> dict[str, Any]:
    elo, *ends = (e if math.isfinite(e) else None for e in (fields["elo"], *fields["elo_interval"]))
    return fields | {"elo": elo, "elo_interval": ends}


def _settings(match: MatchResult) -> MatchSettings:
    settings = settings_of(match)
    assert settings, "only matches that were played make a rating"
    return settings


def _rung(match: MatchResult) -> Rung:
    rung = _settings(match).ladder
    assert rung, "only rated matches make a rating"
    return rung


def _tally(match: MatchResult, seat: str | None = None) -> Tally:
    counts = match.by_seat[seat] if seat else vars(match)
    wins, draws, losses = counts["wins"], counts["draws"], counts["losses"]
    pairs = () if seat else tuple(match.pairs)
    return Tally(_rung(match).elo, wins + draws + losses, wins + draws / 2, pairs)


def _score(tally: Tally) -> float | None:
    return tally.points / tally.games if tally.games else None


def levels_in(matches: Iterable[MatchResult]) -> dict[str, float]:
    """The ratings of the random agent and of the levels, as far as these matches tell them."""
    levels: dict[str, float] = {RANDOM: 0}
    for match in matches:
        levels = (_settings(match).levels or {}) | levels
        if match.players[1].name in LEVELS:
            levels[match.players[1].name] = _rung(match).elo
    return dict(sorted(levels.items(), key=lambda each: each[1]))


def ratings_in(matches: Iterable[MatchResult]) -> list[Rating]:
    """The rating of each player that has finished a game, in the order in which they came.

    Two logs may use one name for different players, or one description for different games.
    """
    by_player: dict[Hashable, list[MatchResult]] = {}
    for match in matches:
        if match.games and (each := settings_of(match)):
            checkpoint = each.names[0], each.step, each.run, each.players[0]
            key = checkpoint, each.game, each.fingerprints, each.panel
            by_player.setdefault(key, []).append(match)
    return [*map(_rating, by_player.values())]


def _rating(matches: list[MatchResult]) -> Rating:
    matches = sorted(matches, key=lambda match: (_rung(match).elo, match.players[1].name))
    settings, levels = _settings(matches[0]), levels_in(matches)
    found = estimate.fit(map(_tally, matches))
    if settings.panel == 1 and found.fits:  # the interval that such a log has always had
        found = Fit(*estimate.plain_fit(map(_tally, matches))[:3], found.p_value)
    place = min(max(found.elo, -1e9), 1e9)
    return Rating(
        name=settings.names[0],
        game=settings.game,
        elo=found.elo,
        elo_interval=(found.low, found.high),
        level=min(levels, key=lambda name: abs(levels[name] - place)),
        ladder_margin=min(map(_rung, matches), key=lambda rung: abs(rung.elo - place)).margin,
        games=sum(match.games for match in matches),
        matches=matches,
        panel=settings.panel,
        step=settings.step,
        run=settings.run,
        p_value=found.p_value,
    )


def by_scale(ratings: Iterable[Rating]) -> list[list[Rating]]:
    """The ratings in groups that can be compared, as they have one game and one panel."""
    groups: dict[Hashable, list[Rating]] = {}
    for rating in ratings:
        groups.setdefault((rating.game, rating.panel), []).append(rating)
    return list(groups.values())


def warnings(ratings: list[Rating]) -> Iterator[Text]:
    """What the reader must know before trusting the ratings."""
    if len(by_scale(ratings)) > 1:
        yield Text("Ratings of different games or panels cannot be compared.", "yellow")
    for rating in ratings:
        if rating.replies:
            yield reply_note(_label(rating), rating.replies, rating.illegal_replies)
        if not rating.fits:
            yield Text(f"{_label(rating)}: {_lack_of_fit(rating)}", "yellow")
        for match in rating.matches:
            for note in notes(match):
                yield Text(f"{_label(rating)} against {short(match.players[1].name)}: ") + note


def _lack_of_fit(rating: Rating) -> str:
    ranked = sorted(rating.matches, key=lambda match: estimate.surprise(_tally(match), rating.elo))
    worst, best = (
        f"{_elo(estimate.implied_elo(_tally(m), rating.elo))} against {short(m.players[1].name)}"
        for m in (ranked[0], ranked[-1])
    )
    text = (
        f"One number does not fit these results. They imply {worst} but {best}, so the interval "
        "is widened."
    )
    unsure = max(_rung(match).neighbour_margin for match in (ranked[0], ranked[-1]))
    if unsure > 1.5 * PRECISION:
        text += f" The ladder may be at fault: it places those two only to +-{unsure:,.0f}."
    return text


def report(ratings: list[Rating]) -> Group:
    if not ratings:
        return Group(Text("No player has finished a game yet."))
    if len(ratings) > 1:
        return Group(
            *(part for own in by_scale(ratings) for part in _overview(own)), *warnings(ratings)
        )
    (rating,) = ratings
    opponents = [
        (
            short(match.players[1].name),
            _elo(_rung(match).elo),
            f"{match.games:,}",
            *(optional(_score(_tally(match, seat)), ".1%") for seat in (None, *SEATS)),
        )
        for match in rating.matches
    ]
    seats = [
        Text(f"Moving {seat}: {_elo(each['elo'])}, 95% interval {_interval(each['elo_interval'])}")
        for seat, each in rating.by_seat.items()
        if each["games"]
    ]
    interval = _interval(rating.elo_interval)
    return Group(
        Text(f"{_label(rating)} on {_scale(rating)}, {rating.games:,} games"),
        Text(f"Elo {_elo(rating.elo)} above random, 95% interval {interval}", "bold"),
        *seats,
        Text(f"Nearest level: {short(rating.level)}"),
        *warnings(ratings),
        table(("Opponent", "Its Elo", "Games", "Score", "Moving first", "Second"), opponents),
    )


def _overview(ratings: list[Rating]) -> tuple[Text, RenderableType]:
    rows = [
        (
            _label(rating),
            _elo(rating.elo),
            _interval(rating.elo_interval),
            *(_elo(each["elo"]) if each["games"] else "-" for each in rating.by_seat.values()),
            short(rating.level),
            f"{rating.games:,}",
        )
        for rating in ratings
    ]
    headers = "Elo above random", "95% interval", "Moving first", "Second", "Nearest", "Games"
    return Text(_scale(ratings[0])), table(("Player", *headers), rows)


def _label(rating: Rating) -> str:
    run = [] if rating.run is None else [f"run {short(rating.run)}"]
    step = [] if rating.step is None else [f"step {rating.step:,}"]
    return ", ".join([short(rating.name), *run, *step])


def _scale(rating: Rating) -> str:
    return f"{short(rating.game)}, by panel {rating.panel}"


def _elo(elo: float) -> str:
    return f"{elo:z,.0f}"


def _interval(ends: Iterable[float]) -> str:
    return " to ".join(map(_elo, ends))
