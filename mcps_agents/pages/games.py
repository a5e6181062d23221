"""A whole game as data for the page."""

from mcps_agents.pages.pictures import Data, Painter
from mcps_agents.play.games import Env
from mcps_agents.play.session import Session
from mcps_agents.play.transcript import Transcript


def heading(transcript: Transcript) -> Data:
    """Who played, and how it ended."""
    return {
        "title": transcript.title,
        "players": list(transcript.names),
        "rules": transcript.rules,
        "outcome": transcript.outcome,
        "score": transcript.score,
        "comments": dict(transcript.comments),
    }


def sides(session: Session, painter: Painter) -> Data:
    """How to tell the two sides apart."""
    colours = list(session.notation.colours)
    return {"colours": colours, "swatches": painter.swatches(session), "solo": session.solo}


def recorded(transcript: Transcript, env: Env, painter: Painter) -> Data:
    """A game that is over, with a frame for its `start` and a step for each move."""
    start = transcript.position(env, 0)
    game = heading(transcript) | sides(start, painter) | {"start": painter.frame(start)}
    steps: list[Data] = []
    before = None
    for played, session in enumerate(transcript.positions(env)):
        if steps:  # only here has the position any stones that the record sets up after the move
            steps[-1]["frame"] = painter.frame(session, before)
        if played < len(transcript.actions):
            before = session.scene()
            steps.append(painter.move(session, transcript.actions[played]))
    return game | {"steps": steps}
