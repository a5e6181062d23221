"""A played game that can be gone through again, whether from a log, SGF or a list of moves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mcps_agents.play.entrants import thaw
from mcps_agents.play.games import Env, make_game
from mcps_agents.play.session import Session
from mcps_envs import GameState


@dataclass(frozen=True, kw_only=True)
class Transcript:
    game: bytes
    """The game's name or factory, as `entrants.freeze` stores it."""
    title: str
    names: Sequence[str]
    """The players of side 0 and side 1."""
    actions: Sequence[int] = ()
    outcome: str = ""
    score: float | None = None
    """That of side 0, if the result is known: 1 for a win, and a half for a draw."""
    match: int = 0
    index: int = 0
    seed: int = 0
    max_moves: float = float("inf")
    opening: int = 0
    """How many of the first moves count against nobody, such as those of a match's opening."""
    sides_swapped_at: int = 0
    """The players exchanged sides after this many moves. `names` are as they stood afterwards."""
    rules: str = ""
    """For a record from elsewhere, the game, the size and the komi that it was read with."""
    komi: float | None = None
    jumps: Mapping[int, GameState] = field(default_factory=dict)
    """As in a `Session`. Setup stones and moves out of turn make them."""
    comments: Mapping[int, str] = field(default_factory=dict)
    """The record's comments, by the number of moves played."""
    declines_draws: bool = False
    """Whether its players went on where chess lets one claim a draw, and the env would end."""

    def player(self, side: int, played: int) -> str:
        """The name of whoever had this side after this many moves."""
        return self.names[side ^ (played < self.sides_swapped_at)]

    def make_env(self) -> Env:
        return make_game(thaw(self.game, self.seed))

    def position(self, env: Env, played: int) -> Session:
        """The game after this many moves."""
        return next(self.positions(env, played))

    def positions(self, env: Env, start: int = 0) -> Iterator[Session]:
        """Yield the game after `start` moves, and after each that follows."""
        session = Session(env, self.seed, self.max_moves)
        session.declines_draws_until = len(self.actions) * self.declines_draws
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
