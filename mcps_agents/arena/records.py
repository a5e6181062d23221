"""What a log holds, as docs/formats.md describes it. msgspec checks each field as it is read."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from mcps_agents.arena.statistics import SPRT

MOST_GAMES, MOST_STEPS = 100_000_000, 10**18

Count = Annotated[int, Meta(ge=0, le=2**62)]
Amount = Annotated[float, Meta(ge=0, le=2**62)]
GameCount = Annotated[int, Meta(ge=1, le=MOST_GAMES)]
Elo = Annotated[float, Meta(ge=-1e5, le=1e5)]
_STEPS = Meta(ge=-MOST_STEPS, le=MOST_STEPS)
Ending = Literal["rules", "move limit", "resignation", "forfeit"]
Openings = int | list[list[int]]
"""How many random moves to play, or the lists of actions to take in turn."""


class Rung(Struct, frozen=True):
    """The rating of a member of the panel, and the 95% margin of its lead on the random agent."""

    elo: Elo
    margin: Annotated[float, Meta(ge=0, le=1e5)]
    neighbour_margin: Annotated[float, Meta(ge=0, le=1e5)] = 0
    """That of its gaps to the members next to it, or 0 if it was not logged."""


class Fingerprints(Struct, frozen=True):
    """Digests of what the descriptions of a game and its players do not show."""

    rules: tuple[str, ...]
    weights: tuple[str, str]


class MatchSettings(Struct, omit_defaults=True):
    """What decides the games of one match."""

    game: str
    budget: str
    players: tuple[str, str]
    names: tuple[str, str]
    games: GameCount
    seed: int
    openings: Openings
    sprt: SPRT | None
    max_moves: Annotated[int, Meta(ge=1)]
    ladder: Rung | None = None
    """The second player's rating, in a match that `rate` plays."""
    fingerprints: Fingerprints | None = None
    """None without a log, and in the logs of version 0.2 and before."""
    # The others are also of `rate`.
    panel: Annotated[int, Meta(ge=1)] = 1
    levels: dict[str, Elo] | None = None
    """The ratings of the levels, as far as they were known."""
    step: Annotated[int, _STEPS] | Annotated[float, _STEPS] | None = None
    run: str | None = None


class Effort(Struct):
    """One player's work, summed over its moves. The seconds are by the wall clock."""

    moves: Count
    seconds: Amount
    playouts: Count
    depth: Amount

    def add(self, other: "Effort") -> None:
        self.moves += other.moves
        self.seconds += other.seconds
        self.playouts += other.playouts
        self.depth += other.depth


class Exchange(Struct, omit_defaults=True):
    """A prompt to a text player after `played` moves, its reply, and why that was refused."""

    player: Literal[0, 1]
    played: Count
    prompt: str
    reply: str
    error: str | None = None


class Record(Struct, tag="game", omit_defaults=True):
    """A finished game. Players are numbered as in the match, whatever their seats."""

    match: Count
    index: Count
    first: int
    score: float
    ending: Ending
    reason: str | None
    returns: tuple[float, float]
    opening: Count
    actions: list[Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]]
    moves: str
    env_seed: Count
    player_seeds: tuple[Count, Count]
    efforts: tuple[Effort, Effort]
    remark: str | None = None
    build: str | None = None
    exchanges: list[Exchange] = []

    def __post_init__(self) -> None:
        if self.first != self.index % 2:
            raise ValueError(
                f"first in game {self.index} must be {self.index % 2}, not {self.first}."
            )
        scores = (0, 1) if self.is_conceded else (0, 0.5, 1)
        if self.score not in scores:
            raise ValueError(f"score must be {' or '.join(map(str, scores))}, not {self.score:g}.")
        if self.ending == "forfeit" and self.reason is None:
            raise ValueError("reason must be text in a forfeit.")

    @property
    def is_conceded(self) -> bool:
        return self.ending in ("resignation", "forfeit")

    @property
    def forfeiter(self) -> int | None:
        return int(self.score) if self.ending == "forfeit" else None


class Header(Struct):
    format: str
    version: int
    matches: Annotated[list[MatchSettings], Meta(min_length=1)]


class AddedMatches(Struct, tag="matches"):
    version: int
    matches: Annotated[list[MatchSettings], Meta(min_length=1)]


class Run(Struct, tag="run"):
    """The start or the resumption of a run. Only `games` is read again."""

    games: list[GameCount]
    started: object = None
    versions: object = None


class Round(Struct, tag="round"):
    """The games that a rating plays next, which a resumed run finishes before it chooses more."""

    match: Count
    indexes: list[Count]
    number: Count | None = None
    """The same in all lines of one round, which has a line for each opponent."""
