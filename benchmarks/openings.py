"""Openings after which the seats are near even, so that a game shows who plays better."""

import itertools
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from mcps_agents import make_agent, play_match
from mcps_agents.arena.openings import open_game
from mcps_agents.arena.results import MatchResult
from mcps_agents.play.games import make_game

Opening = tuple[int, ...]
MOST_MOVES = 4


def drawn(game: str, count: int) -> list[Opening]:
    """Different openings of a few random moves. They are the same in every run."""
    env, found, seeds = make_game(game), dict[Opening, None](), itertools.count()
    while len(found) < count:
        length = 1 + (seed := next(seeds)) % MOST_MOVES
        found[tuple(open_game(env, length, seed, max_moves=100).actions)] = None
    return list(found)


def even_by_value(game: str, count: int, drawn_for_each: int = 8) -> list[Opening]:
    """The openings whose value to `strong` is nearest to 0."""
    env, judge = make_game(game), make_agent("strong:playouts=1000,reuse=false", seed=0)

    def lead(opening: Opening) -> float:
        return abs(judge.search(open_game(env, list(opening), 0, max_moves=100).env).value)

    return sorted(drawn(game, count * drawn_for_each), key=lead)[:count]


def even_by_play(game: str, player: str, count: int, logs: Path, workers: int) -> list[Opening]:
    """The openings from which a player's games against itself come out nearest to even.

    Four times as many get four games each. The more even half gets eight more, and is halved again.
    """
    openings, scores = drawn(game, 4 * count), defaultdict(list)
    for seed, each in enumerate((4, 8)):
        options = {"games": each * len(openings), "seed": seed, "openings": openings}
        log = logs / f"openings{seed}.jsonl"
        for row in play_match(game, player, player, out=log, workers=workers, **options).rows():
            score = 1 - row["score"] if row["seat"] else row["score"]
            scores[openings[row["index"] // 2 % len(openings)]].append(score)
        openings.sort(key=lambda opening: abs(fmean(scores[opening]) - 0.5))
        del openings[len(openings) // 2 :]
    return openings


def first_seat(result: MatchResult) -> float:
    """The score of whoever had the first seat."""
    first, second = result.by_seat["first"], result.by_seat["second"]
    return (first["wins"] + second["losses"] + result.draws / 2) / result.games
