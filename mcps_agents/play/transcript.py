"""A played game that can be gone through again, whether from a log, SGF or a list of moves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mcps_agents.play.entrants import thaw
from mcps_agents.play.games import make_game
from mcps_agents.play.session import Session
from mcps_envs import GameState


@dataclass(frozen=True, kw_only=True)
class Transcript:
    game: bytes
    """What makes the env, frozen."""
    title: str
    names: Sequence[str]
    """Of the two sides, the first seat's first."""
    actions: Sequence[int]
    outcome: str = ""
    match: int = 0
    index: int = 0
    seed: int = 0
    max_moves: float = float("inf")
    opening: int = 0
    """How many of the first moves the players did not choose."""
    jumps: Mapping[int, GameState] = field(default_factory=dict)
    """Positions that do not follow from the last move, as after setup stones, by moves played."""
    comments: Mapping[int, str] = field(default_factory=dict)
    """By moves played."""

    def make_env(self, **options: Any) -> Any:
        return make_game(thaw(self.game, self.seed), **options)

    def position(self, env: Any, played: int) -> Session:
        """The game after this many moves."""
        return next(self.positions(env, played))

    def positions(self, env: Any, start: int = 0) -> Iterator[Session]:
        """Yield the game after `start` moves, and after each that follows."""
        session = Session(env, self.seed, self.max_moves)
        first = max((played for played in self.jumps if played <= start), default=0)
        for played in range(first, len(self.actions) + 1):
            if played in self.jumps:
                session.take_up(self.jumps[played])
            if played >= start:
                yield session
            try:
                session.play_all(self.actions[played : played + 1])
            except ValueError as error:
                raise ValueError(f"{self.title}, move {played + 1}: {error}") from None
