"""Openings after which the seats are near even, so that a game shows who plays better."""

import itertools

from mcps_agents import make_agent
from mcps_agents.arena.openings import open_game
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
