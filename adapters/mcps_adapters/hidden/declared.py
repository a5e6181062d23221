"""Detectors of the secrets that an env declares, or that its library is known to keep."""

import functools
import sys
from collections.abc import Collection, Iterator
from typing import Any

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from mcps_adapters.hidden.deals import in_deal
from mcps_adapters.hidden.redraws import has_redraw
from mcps_adapters.hidden.secrets import PENDING_MOVES, Kind, Secret
from mcps_adapters.openspiel import states
from mcps_adapters.reading.layers import is_for_one, name_of
from mcps_adapters.reading.stock import facts
from mcps_adapters.twins import ports, twin_of
from mcps_envs import GAMES

_FLAG_ADVICE = (
    "If each move is made in the open, set that flag to False. If all move at once, use its "
    "parallel form. Otherwise: "
)


def in_stock_env(env: object) -> Iterator[Secret]:
    known = facts(env)
    if known.hides:
        yield Secret(Kind.STATE, name_of(env), known.hides)
    if known.in_rounds and not is_for_one(env):
        yield Secret(Kind.MOVES, name_of(env), PENDING_MOVES)


def in_open_spiel(env: object) -> Iterator[Secret]:
    """By the type of an OpenSpiel state's game, or of any game among an env's attributes."""
    if "pyspiel" not in sys.modules:
        return
    values: Collection[Any] = [env] if states.is_spiel(env, "State") else vars(env).values()
    for value in values if any(map(_is_of_open_spiel, set(map(type, values)))) else ():
        game = value.get_game() if states.is_spiel(value, "State") else value
        if states.is_spiel(game, "Game"):
            name = states.name_of(game)
            if states.has_own_generator(game):
                yield Secret(Kind.DICE, name, "an OpenSpiel game with its own random generator")
            if states.moves_at_once(game):
                yield Secret(Kind.MOVES, name, PENDING_MOVES)
            if states.hides(game):
                yield Secret(Kind.STATE, name, "an OpenSpiel game of imperfect information")


def in_parallel_env(env: object) -> Iterator[Secret]:
    if isinstance(env, (ParallelEnv, parallel_to_aec_wrapper)) and not is_for_one(env):
        yield Secret(Kind.MOVES, name_of(env), PENDING_MOVES)


def by_redraw(env: object) -> Iterator[Secret]:
    if has_redraw(env):
        yield Secret(Kind.STATE, name_of(env), "what its resample_hidden redraws")


def by_port(env: object) -> Iterator[Secret]:
    """What a port keeps secret, its env does too, even on a route that does not use the port."""
    for game in ports.games_for(env):
        if game.rules_hide_anything():
            yield Secret(Kind.STATE, name_of(env), "what the resample_hidden of its port redraws")
        yield from (secret._replace(holder=name_of(env)) for secret in in_deal(game))


def by_metadata(env: object) -> Iterator[Secret]:
    has_flag = isinstance(env, AECEnv) and getattr(env, "metadata", {}).get("is_parallelizable")
    if has_flag and not (is_for_one(env) or _is_known_to_take_turns(env)):
        what = "what may be the others' moves, as it declares is_parallelizable in its metadata"
        yield Secret(Kind.MOVES, name_of(env), what, _FLAG_ADVICE)


def _is_known_to_take_turns(env: object) -> bool:
    return type(env) in GAMES.values() or twin_of(env) is not None


@functools.lru_cache(maxsize=1024)
def _is_of_open_spiel(kind: type) -> bool:
    return any(base.__module__ == "pyspiel" for base in kind.__mro__)
