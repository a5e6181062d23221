"""One opponent in a league or a pool, and the learner's results against it."""

from collections.abc import Sequence

from mcps_agents.players.checkpoint import load_checkpoint
from mcps_agents.players.named import Player
from mcps_envs import checks


class Member:
    """A score is the learner's: 1 for a win, 0.5 for a draw and 0 for a loss."""

    def __init__(self, name: str, player: Player, weight: float = 1.0, window: int = 1) -> None:
        if not (isinstance(name, str) and name):
            raise TypeError(f"A member's name must be text, not {name!r}.")
        # A file is read now, so that the member stays the same if a later checkpoint replaces it.
        self.name, self.player, self.weight = name, load_checkpoint(player) or player, weight
        self.window, self.games, self.points = window, 0, 0.0
        self.recent_score = 0.5
        """A moving average over about `window` games."""

    @property
    def weight(self) -> float:
        return self._weight

    @weight.setter
    def weight(self, weight: float) -> None:
        self._weight = checks.number("weight", weight, 0, 1e9)

    @property
    def score(self) -> float | None:
        """Over all games, if there were any."""
        return self.points / self.games if self.games else None

    def record(self, score: float) -> None:
        """Count one game. An env that has the league itself, and not a copy, does this for you."""
        score = checks.number("score", score, 0, 1)
        self.games, self.points = self.games + 1, self.points + score
        # The first games are averaged with one draw, so that a single win does not mean mastery.
        self.recent_score += (score - self.recent_score) / min(self.games + 1, self.window)

    def __repr__(self) -> str:
        return f"Member({self.name!r}, weight={self.weight:g}, games={self.games})"


def score_of(own: Sequence[float], others: Sequence[float]) -> float:
    """As in a match, the side wins whose seats have the higher mean return."""
    lead = sum(own) / len(own) - (sum(others) / len(others) if others else 0.0)
    return 0.5 + 0.5 * ((lead > 0) - (lead < 0))
