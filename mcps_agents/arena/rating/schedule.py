"""Whom the player meets next, and when its rating is finished."""

import math
from collections.abc import Callable, Mapping

from mcps_agents.arena.rating.estimate import Fit, Tally, fit, plain_fit
from mcps_agents.arena.rating.panel import RANDOM, style_of
from mcps_agents.arena.statistics import ELO_PER_LOGIT, Z

SHORTEST_ROUND, LONGEST_ROUND = 16, 128  # games
REACH = 400  # Elo further off than the nearest member, within which all are met equally often
OUT_OF_REACH = 600  # Elo beyond an end of the ladder, where a game tells next to nothing
_EFFICIENCY = 0.7  # of a game within reach, where one against an equal has 1
_STRIDE = 200  # Elo beyond its bound at which a player is tried who has won or lost every game


def games_for(precision: float) -> int:
    """About how many games a rating takes, once the player's place is found."""
    return math.ceil((2 * Z * ELO_PER_LOGIT / precision) ** 2 / _EFFICIENCY)


def next_round(
    tallies: Mapping[str, Tally],
    members: Callable[[float], Mapping[str, float]],
    precision: float,
    max_games: int,
    always_widens: bool = True,
) -> dict[str, int]:
    """How many games to play against whom. There are none once the rating is finished.

    `members` gives the ratings of those that can be played, up to beyond the given one. Unless
    it `always_widens`, an interval is the plain one wherever one number fits.
    """
    left = max_games - sum(tally.games for tally in tallies.values())
    if left <= 0:
        return {}
    if left == max_games:
        return {RANDOM: min(SHORTEST_ROUND, left)}
    found = plain_fit(tallies.values())
    elos = members(found.low)
    if found.low > max(elos.values()) + OUT_OF_REACH or found.high < -OUT_OF_REACH:
        return {}
    is_placed = found.margin < REACH / 3  # so that a long round will not be against the wrong ones
    if found.margin <= precision:
        if not always_widens:
            return {}
        found = fit(tallies.values())
        # More games would not narrow an interval that is wide for lack of fit.
        if found.margin <= precision or not found.fits:
            return {}
    lacking = games_for(precision) - games_for(found.margin) if is_placed else 0
    size = min(max(0.8 * lacking, SHORTEST_ROUND), LONGEST_ROUND)
    met = {name: tallies[name].games if name in tallies else 0 for name in _near(found, elos)}
    games, left = dict.fromkeys(met, 0), min(2 * math.ceil(size / 2), left)
    for spent in range(0, left, 2):
        games[min(met, key=lambda name: met[name] + games[name])] += min(2, left - spent)
    return {name: count for name, count in games.items() if count}


def _near(found: Fit, elos: Mapping[str, float]) -> list[str]:
    """The members within reach, from the nearest, but with one of each style first."""
    centre = found.elo
    if math.isinf(centre):
        centre = found.low + _STRIDE if centre > 0 else found.high - _STRIDE
    distances = {name: abs(elo - centre) for name, elo in elos.items()}
    limit = min(distances.values()) + REACH
    near = sorted((name for name in elos if distances[name] <= limit), key=distances.__getitem__)
    firsts = {style_of(name): name for name in reversed(near)}.values()
    return sorted(near, key=lambda name: name not in firsts)
