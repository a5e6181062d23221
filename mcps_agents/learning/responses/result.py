"""What a learned response achieved, as data and as a report."""

import dataclasses
from collections import Counter
from contextlib import ExitStack
from typing import Any

from rich.console import Group
from rich.text import Text

from mcps_agents.arena.plan import Match
from mcps_agents.arena.records import Record
from mcps_agents.arena.referee import Game
from mcps_agents.arena.results import MatchResult, notes
from mcps_agents.report.display import optional, short, to_html, to_text


@dataclasses.dataclass(frozen=True)
class Seat:
    """How the response did in the test's games of one seat."""

    games: int
    score: float
    mean_return: float
    guide: str | None
    """The player that it asked where it had learned nothing better."""
    line: str
    """The moves of its most typical win, or of a draw or a loss if it had nothing better."""
    line_score: float
    repeats: int
    """How many of the games had just these moves."""
    board: str
    """The line's last position, if the game can be drawn."""


@dataclasses.dataclass(frozen=True)
class LearnedResponse:
    """A true best response would score at least as much, but for the luck of the test."""

    match: MatchResult
    """The test, in which the response learned nothing more."""
    seats: tuple[Seat, Seat]
    training_games: int

    @property
    def score(self) -> float:
        return self.match.score

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": 1,
            "score": self.score,
            "training_games": self.training_games,
            "seats": [dataclasses.asdict(seat) for seat in self.seats],
            "match": self.match.to_dict(),
        }

    def __str__(self) -> str:
        return to_text(report(self))

    def _repr_html_(self) -> str:
        return to_html(report(self))


def seat_result(match: Match, games: list[Record], guide: str | None) -> Seat:
    typical = _most_typical(games)
    with ExitStack() as stack:
        session = Game(match.fixture(0, typical.index), stack, None).session
        try:
            session.play_all(typical.actions)
            board = session.draw()
        except ValueError:  # the env's chance does not follow from its seed
            board = ""
    return Seat(
        games=len(games),
        score=sum(game.score for game in games) / len(games),
        mean_return=sum(game.returns[0] for game in games) / len(games),
        guide=guide,
        line=typical.moves,
        line_score=typical.score,
        repeats=sum(game.actions == typical.actions for game in games),
        board=board,
    )


def _most_typical(games: list[Record]) -> Record:
    """Among the games with the best score, follow the most frequent move until one is left."""
    best, length = max(game.score for game in games), 0
    games = [game for game in games if game.score == best]
    while any(len(game.actions) > length for game in games):
        moves = [tuple(game.actions[length : length + 1]) for game in games]
        [(usual, _)] = Counter(moves).most_common(1)
        games, length = [g for g, m in zip(games, moves, strict=True) if m == usual], length + 1
    return games[0]


def report(found: LearnedResponse) -> Group:
    match, (own, player) = found.match, found.match.players
    lines = [
        Text(
            f"A response to {short(player.name)} on {short(match.game)} learned from "
            f"{found.training_games:,} games, and then played {match.games:,} more."
        ),
        Text(
            "It scores {:.1%}, 95% interval {:.1%} to {:.1%}".format(
                match.score, *match.score_interval
            ),
            "bold",
        ),
    ]
    if match.has_stakes:
        ends = " to ".join(f"{end:+.4g}" for end in own.return_interval or ())
        text = f"Its mean return is {optional(own.mean_return, '+.4g')}"
        lines.append(Text(f"{text}, 95% interval {ends}" if ends else text, "bold"))
    lines.append(Text("A longer run may find more."))
    for word, seat in zip(("first", "second"), found.seats, strict=True):
        guide = f"with {short(seat.guide)} as its guide" if seat.guide else "with no guide"
        kind = {1: "win", 0.5: "draw", 0: "loss"}[seat.line_score]
        lines += [
            Text(f"\nMoving {word}, it scores {seat.score:.1%}, {guide}."),
            Text(f"Its most typical {kind} came up in {seat.repeats:,} of {seat.games:,} games:"),
            Text(seat.line),
            *[Text(seat.board)] * bool(seat.board),
        ]
    # That games repeat is no fault here, but what the response set out to find.
    return Group(*lines, *notes(dataclasses.replace(match, distinct_games=match.games)))
