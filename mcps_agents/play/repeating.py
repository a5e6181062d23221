"""Whether a game's seed and moves lead to its position again, as undoing a move relies on."""

from collections.abc import Callable

from mcps_adapters.hidden.attributes import digest
from mcps_agents.play.session import Session

UNREPEATABLE = (
    "This env's chance does not follow the seed of reset, so no earlier position can be set up "
    "again. To undo, try moves or review, let it draw from a generator that reset seeds."
)


def fingerprint(session: Session) -> object:
    return [*session.returns], session.over or digest(session.observe())


def leads_to(replay: Callable[[], Session], position: object) -> bool:
    """Whether a replay ends with this fingerprint. It needs an env of its own to play in."""
    try:
        return fingerprint(replay()) == position
    except ValueError:  # a move has become illegal
        return False
