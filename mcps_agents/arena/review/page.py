"""A review as data for the page."""

from collections.abc import Sequence
from contextlib import closing, suppress

from mcps_agents.arena.review.judge import Verdict
from mcps_agents.arena.review.result import Review, Row
from mcps_agents.pages import games
from mcps_agents.pages.bundle import offline_page
from mcps_agents.pages.pictures import Data, Painter, Pictures
from mcps_agents.play.session import Session
from mcps_agents.play.transcript import Transcript

_SLIGHT = 0.2  # of a blunder: a smaller loss is within the error of the searches
_DECIDED = 0.9  # of what a win pays
_RENDERED_STEPS = 4  # of a better line, where each needs an image of its own


def to_page(review: Review) -> str:
    pictures = Pictures()
    return offline_page(to_posts(review, pictures) | {"images": pictures.data_urls()})


def to_posts(review: Review, pictures: Pictures) -> Data:
    posts: Data = {"summary": summary(review), "boards": pictures.boards}
    for number, (transcript, verdicts) in enumerate(review.games):
        with closing(transcript.make_env()) as env:
            painter = Painter.of(transcript.position(env, 0), pictures)
            game, rows = games.recorded(transcript, env, painter), review.rows_of(number)
            sessions = (transcript.position(env, played) for played in range(len(rows)))
            shown = [
                describe(transcript, *move, painter, review.blunder)
                for move in zip(sessions, verdicts, rows, strict=True)
            ]
        posts[f"game {number}"] = game | {"verdicts": shown, "stake": stake(rows)}
    return posts


def summary(review: Review) -> Data:
    limits = {"blunder": review.blunder, "slight": _SLIGHT * review.blunder, "decided": _DECIDED}
    return limits | {"agent": review.agent, "players": review.players()}


def stake(rows: Sequence[Row]) -> float:
    """What a win is taken to pay."""
    return max([1, *(abs(row[key]) for row in rows for key in ("value", "played_value"))])


def describe(
    transcript: Transcript,
    session: Session,
    verdict: Verdict,
    row: Row,
    painter: Painter,
    blunder: float,
) -> Data:
    """The verdict on the move that is next in `session`, which is left in another position."""
    shown = {key: row[key] for key in ("chosen", "blunder", "missed_win")}
    shown |= {key: round(row[key], 3) for key in ("value", "played_value", "loss")}
    shown |= {
        "player": transcript.names.index(row["player"]),  # a number, as a name may be long
        "expected": verdict.line_text,
        "heat": [
            painter.move(session, action) | {"share": round(share, 3)}
            for action, share in _heat(verdict)
        ],
        "better": [],
    }
    if verdict.missed_win or row["loss"] >= _SLIGHT * blunder:
        with suppress(ValueError):  # chance may take another turn than it did in the search
            for action in verdict.line[: None if painter.shape else _RENDERED_STEPS]:
                shown["better"].append(painter.step(session, action))
    return shown


def _heat(verdict: Verdict) -> list[tuple[int, float]]:
    """The search's favour, best move first. A favourite that proved worse hands its share over."""
    best, shares = verdict.line[0], {action: share for action, _, share in verdict.shares}
    own, favourite = shares.pop(best, 0.0), max(shares, key=shares.__getitem__, default=None)
    if favourite is not None and shares[favourite] > own:
        own += shares.pop(favourite)
    return [(best, own or 1.0), *shares.items()]
