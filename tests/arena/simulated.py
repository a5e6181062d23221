"""Ratings of players whose strength is known, with games drawn and not played."""

from mcps_agents.arena.rating.estimate import Tally, fit, next_round
from mcps_agents.arena.statistics import expected_score


def simulate(truth, ladder, rng, *, seat=0, precision=50, max_games=2000):
    """The fit and the tallies. The first seat is worth `seat` Elo."""
    tallies = {}
    while choice := next_round(tallies, len(ladder) - 1, precision, max_games):
        rung, games = choice
        lead, (_, played, points) = truth - ladder[rung], tallies.get(rung, (0, 0, 0))
        wins = sum(rng.binomial(games // 2, expected_score(lead + s)) for s in (seat, -seat))
        tallies[rung] = Tally(ladder[rung], played + games, points + wins)
    return fit(tallies), tallies
