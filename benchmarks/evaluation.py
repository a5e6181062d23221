"""The figures of rate and review: python -m benchmarks.evaluation coverage | blunders | speed"""

import argparse
import functools
import math
import time
from collections import Counter

import numba
import numpy as np

from mcps_agents import play_match, rate, review
from mcps_agents.arena.plan import Match, MatchOptions
from mcps_agents.arena.rating.ladder import Ladder, standard_form
from mcps_agents.arena.rating.panel import Panel
from mcps_agents.jobs.pool import Pool
from tests.arena.simulated import circles, round_robin, simulate
from tests.envs.playing import start
from tests.envs.referees import referee_for
from tests.search.brute_force import after, move_value, wins_in_one

HEX_7 = "hex:board_size=7"


def coverage(players=500):
    """How often the interval holds the rating of a simulated player, on the ladder of Hex 7."""
    panel = Panel(Match(standard_form(HEX_7), MatchOptions()))
    rungs = Ladder(panel, Pool(0), progress=False).rungs(math.inf)
    ladder, rng = {name: rung.elo for name, rung in rungs.items()}, np.random.default_rng(0)
    print("| Circle | Seat | Held the rating | Held the strength | Told | Margin | Games |")
    settings = [(size, False, 0) for size in (0, 50, 100, 200, 400)]
    for size, by_style, seat in [*settings, (200, True, 0), (0, False, 100)]:
        rows = []
        for truth in rng.uniform(0, max(ladder.values()), players):
            gains = circles(ladder, size, rng, by_style)
            found, tallies = simulate(truth, ladder, rng, gains=gains, seat=seat)
            held = (
                found.low <= e <= found.high for e in (round_robin(truth, ladder, gains), truth)
            )
            games = sum(tally.games for tally in tallies.values())
            rows.append((*held, not found.fits, found.margin, games))
        cells = "{:.1%} | {:.1%} | {:.0%} | {:.0f} | {:.0f}".format(*np.mean(rows, axis=0))
        print(f"| {size}{', by style' * by_style} | {seat} | {cells} |", flush=True)


@numba.njit("boolean(int64, int64)")
def all_breathe(stones, empty):
    """Whether every chain of a 4x4 bitboard has a liberty."""
    reached, before = empty, -1
    while reached != before:
        beside = reached << 4 | reached >> 4 | (reached << 1) & 0xEEEE | (reached >> 1) & 0x7777
        before, reached = reached, reached | beside & stones
    return stones & ~reached == 0


@numba.njit("boolean(int64, int64, int64, int64, int8[:])")
def wins_nogo(own, other, own_code, other_code, known):
    """Whether the mover wins. A side's code has a 1 in base 3 for each of its stones."""
    code = own_code + 2 * other_code
    if not known[code]:
        known[code] = -1
        for point in range(16):
            mine = own | 1 << point
            empty = 0xFFFF & ~(mine | other)
            is_free = not (own | other) >> point & 1
            is_legal = is_free and all_breathe(mine, empty) and all_breathe(other, empty)
            if is_legal and not wins_nogo(other, mine, other_code, own_code + 3**point, known):
                known[code] = 1
                break
    return known[code] == 1


def nogo_value(referee, action, known):
    """As `move_value`, which would take hours on NoGo."""
    child = after(referee, action)
    sides = child.stones[1 - referee.player], child.stones[referee.player]
    numbers = (sum(base**point for point in side) for base in (2, 3) for side in sides)
    return -1 if wins_nogo(*numbers, known) else 1


def blunders(games=50):
    """The default review against the exact values, by brute force."""
    nogo = functools.partial(nogo_value, known=np.zeros(3**16, np.int8))
    for game, value in [("hex", move_value), ("nogo", nogo)]:
        match = play_match(f"{game}:board_size=4", "level2", "random", games=games, workers=0)
        counts, errors = Counter(), Counter()
        for row in review(match, workers=0).rows():
            if row["number"] == 1:
                referee = referee_for(start(game, board_size=4))
            loses = value(referee, row["action"]) < 0
            real = loses and any(value(referee, other) > 0 for other in referee.legal())
            wins = wins_in_one(referee)
            missed = bool(wins) and row["action"] not in wins
            counts.update(
                moves=1,
                real=real,
                found=real and row["blunder"],
                false=row["blunder"] and not real,
                missed_wins=missed,
                wrong_about_a_win=missed != row["missed_win"],
            )
            errors[row["number"]] += real != row["blunder"]
            referee = after(referee, row["action"])
        print(game, dict(counts), "errors by move:", dict(+errors), flush=True)


def speed():
    """CPU seconds in one process, once all is compiled."""

    def near_the_middle(observation, mask):
        rows, columns = np.divmod(np.arange(49), 7)
        distance = abs((rows if observation[0, 0, 2] else columns) - 3) + np.random.randn(49)
        return int(np.where(mask, distance, np.inf).argmin())

    rate(near_the_middle, HEX_7, precision=150, workers=0)
    began = time.process_time()
    games = rate(near_the_middle, HEX_7, workers=0).games
    print(f"rate: {games} games in {time.process_time() - began:.1f} s")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (coverage, blunders, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    measures[parser.parse_args().measure]()
