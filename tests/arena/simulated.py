"""Ratings of players whose strength is known, with games drawn and not played."""

import math

import numpy as np
from scipy import optimize

from mcps_agents.arena.rating.estimate import Tally, fit
from mcps_agents.arena.rating.panel import style_of
from mcps_agents.arena.rating.schedule import next_round
from mcps_agents.arena.statistics import expected_score


def circles(ladder, size, rng, by_style=False):
    """What a player gains against each member, where all have places on a circle.

    Each gains up to `size` Elo against those behind it, and loses as much to those ahead.
    """
    places = {name: rng.uniform(0, 2 * math.pi) for name in ladder}
    shared = {style_of(name): place for name, place in places.items()}
    own = rng.uniform(0, 2 * math.pi)
    return {
        name: size * math.sin(own - (shared[style_of(name)] if by_style else places[name]))
        for name in ladder
    }


def round_robin(truth, ladder, gains):
    """The rating that endless games against every member would give."""
    total = sum(expected_score(truth + gains[name] - elo) for name, elo in ladder.items())
    return optimize.brentq(
        lambda rating: sum(expected_score(rating - elo) for elo in ladder.values()) - total,
        truth - 1000,
        truth + 1000,
    )


def simulate(truth, ladder, rng, *, gains=None, seat=0, precision=50, max_games=2000):
    """The fit and the tallies. The first seat is worth `seat` Elo."""
    tallies = {}
    while choice := next_round(tallies, lambda _: ladder, precision, max_games):
        for name, games in choice.items():
            lead = truth - ladder[name] + (gains[name] if gains else 0)
            _, played, points, _ = tallies.get(name, Tally(0, 0, 0))
            wins = np.sum(
                rng.binomial(games // 2, [expected_score(lead + s) for s in (seat, -seat)])
            )
            tallies[name] = Tally(ladder[name], played + games, points + wins)
    return fit(tallies.values()), tallies
