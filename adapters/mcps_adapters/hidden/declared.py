"""Detectors of the secrets that an env declares, or that its library is known to keep."""

import functools
import sys
from collections.abc import Collection, Iterator
from typing import Any

from pettingzoo import ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from mcps_adapters.hidden.redraws import has_redraw
from mcps_adapters.hidden.secrets import PENDING_MOVES, Kind, Secret
from mcps_adapters.openspiel import states
from mcps_adapters.reading.layers import is_for_one, name_of
from mcps_adapters.reading.stock import facts


def in_stock_env(env: object) -> Iterator[Secret]:
    known = facts(env)
    if known.hides:
        yield Secret(Kind.STATE, name_of(env), known.hides)
    if type(env).__name__ == "TaxiEnv" and getattr(env, "fickle_passenger", False):
        what = "whether the passenger will change their destination"
        yield Secret(Kind.STATE, name_of(env), what, names=("fickle_step",))
    if known.in_rounds and not is_for_one(env):
        yield Secret(Kind.MOVES, name_of(env), PENDING_MOVES)


def in_open_spiel(env: object) -> Iterator[Secret]:
    for game in games_of_open_spiel(env):
        name = states.name_of(game)
        if states.has_own_generator(game):
            yield Secret(Kind.DICE, name, "an OpenSpiel game with its own random generator")
        if states.moves_at_once(game):
            yield Secret(Kind.MOVES, name, PENDING_MOVES)
        if states.hides(game):
            yield Secret(Kind.STATE, name, "an OpenSpiel game of imperfect information")


def games_of_open_spiel(env: object) -> Iterator[Any]:
    """That of an OpenSpiel state, or those among an env's attributes."""
    if "pyspiel" not in sys.modules:
        return
    values: Collection[Any] = [env] if states.is_spiel(env, "State") else vars(env).values()
    for value in values if any(map(_is_of_open_spiel, set(map(type, values)))) else ():
        game = value.get_game() if states.is_spiel(value, "State") else value
        if states.is_spiel(game, "Game"):
            yield game


def in_parallel_env(env: object) -> Iterator[Secret]:
    if isinstance(env, (ParallelEnv, parallel_to_aec_wrapper)) and not is_for_one(env):
        yield Secret(Kind.MOVES, name_of(env), PENDING_MOVES)


def by_redraw(env: object) -> Iterator[Secret]:
    if has_redraw(env):
        yield Secret(Kind.STATE, name_of(env), "what its resample_hidden redraws")


@functools.lru_cache(maxsize=1024)
def _is_of_open_spiel(kind: type) -> bool:
    return any(base.__module__ == "pyspiel" for base in kind.__mro__)
