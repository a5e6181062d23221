"""A player's rating from its games against opponents of known rating, and whom to play next."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mcps_agents.arena.statistics import ELO_PER_LOGIT, Z, boundary

SHORTEST_ROUND, LONGEST_ROUND = 16, 64  # games
OUT_OF_REACH = 600  # Elo beyond an end of the ladder, where a game tells next to nothing
_FAR = 5000  # Elo beyond every opponent, where no number of games could put an interval's end


class Tally(NamedTuple):
    """The player's games against one opponent."""

    elo: float
    games: int
    points: float


class Fit(NamedTuple):
    elo: float
    low: float
    high: float


def fit(tallies: Mapping[int, Tally]) -> Fit:
    """The maximum-likelihood rating, and its 95% likelihood-ratio interval."""
    if not any(tally.games for tally in tallies.values()):
        return Fit(math.nan, -math.inf, math.inf)
    elos, games, points = np.array(list(tallies.values())).T

    def log_likelihood(elo: float) -> float:
        lead = (elo - elos) / ELO_PER_LOGIT
        return -(points @ np.logaddexp(0, -lead) + (games - points) @ np.logaddexp(0, lead))

    def surplus(elo: float) -> float:
        return points.sum() - games @ (1 / (1 + np.exp((elos - elo) / ELO_PER_LOGIT)))

    lowest, highest = elos.min() - _FAR, elos.max() + _FAR
    best = boundary(lambda elo: surplus(elo) > 0, lowest, highest, 1e-6)
    floor = log_likelihood(best) - Z**2 / 2
    low = boundary(lambda elo: log_likelihood(elo) < floor, lowest, best, 1e-6)
    high = boundary(lambda elo: log_likelihood(elo) > floor, best, highest, 1e-6)
    if points.sum() == 0:
        return Fit(-math.inf, -math.inf, high)
    if points.sum() == games.sum():
        return Fit(math.inf, low, math.inf)
    return Fit(best, low, high)


def nearest(elo: float, rungs: Mapping[int, float]) -> int:
    """The rung with the closest rating. Of equals, the lowest."""
    elo = min(max(elo, min(rungs.values())), max(rungs.values()))
    return min(sorted(rungs), key=lambda rung: abs(rungs[rung] - elo))


def games_for(precision: float) -> int:
    """How many games a rating takes at best, which is against an equal."""
    return math.ceil((2 * Z * ELO_PER_LOGIT / precision) ** 2)


def next_round(
    tallies: Mapping[int, Tally], top: int, precision: float, max_games: int
) -> tuple[int, int] | None:
    """The rung to play next and a number of games, or None if the rating is finished.

    The player starts at rung 0, and meets a new rung only once it rates above the last. After
    that it plays the nearest, as a game says most when either side may win it.
    """
    left = max_games - sum(tally.games for tally in tallies.values())
    rungs = {rung: tally.elo for rung, tally in tallies.items() if tally.games}
    if left <= 0:
        return None
    if not rungs:
        return 0, min(SHORTEST_ROUND, left)
    found, highest = fit(tallies), max(rungs)
    if highest < top and found.elo > rungs[highest]:
        return highest + 1, min(SHORTEST_ROUND, left)
    margin = (found.high - found.low) / 2
    is_above = found.low > max(rungs.values()) + OUT_OF_REACH
    if margin <= precision or is_above or found.high < -OUT_OF_REACH:
        return None
    # The margin shrinks with the root of the number of games.
    lacking = (max_games - left) * ((margin / precision) ** 2 - 1)
    games = 2 * math.ceil(min(max(lacking / 2, SHORTEST_ROUND), LONGEST_ROUND) / 2)
    return nearest(found.elo, rungs), min(games, left)
