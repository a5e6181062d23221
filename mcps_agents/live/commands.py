"""All that a page can ask for. msgspec checks each field, and none names a file or any code."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

LONGEST_LINE = 1_000  # moves that leave a game's own

Count = Annotated[int, Meta(ge=0, le=2**62)]
Move = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | Annotated[str, Meta(max_length=200)]
"""An action, or its name in the game's notation."""
Line = Annotated[list[Move], Meta(max_length=LONGEST_LINE)]


class Place(Struct, forbid_unknown_fields=True):
    """The position after so many of a game's moves, and then a line of others."""

    game: Count
    played: Count
    line: Line = []


class _Command(Struct, tag=str.lower, tag_field="command", forbid_unknown_fields=True):
    pass


class Look(_Command):
    """List the legal moves there, and search as far as `depth` says."""

    place: Place
    depth: Literal["none", "hint", "full"] = "none"


class Try(_Command):
    """Show where some moves would lead. No game changes."""

    place: Place
    moves: Line


class Play(_Command):
    """Make a move, if the game still has so many. So a double click plays once."""

    game: Count
    played: Count
    move: Move


class Undo(_Command):
    game: Count


class Retry(_Command):
    """Ask an opponent that failed for its move again."""

    game: Count


class New(_Command):
    """`opponent` counts among those that the server offers."""

    side: Literal[0, 1]
    opponent: Count
    start: Place | None = None


class Judge(_Command):
    """Review the moves of a game so far."""

    game: Count


class Save(_Command):
    game: Count
    format: Literal["log", "SGF", "PGN"]


TableCommand = Play | Undo | Retry | New | Judge | Save
Command = Look | Try | TableCommand
