"""The ways to keep a Python env's secrets from the search: a redraw, and a round begun again."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from mcps_adapters.hidden.secrets import Cover
from mcps_adapters.reading.layers import Env, base_of, is_for_one, through_conversions
from mcps_adapters.reading.stock import facts
from mcps_envs import GameEnv


class Redraw(NamedTuple):
    """A function `(copy, rng)` that redraws what the mover cannot see."""

    function: Callable[[Any, np.random.Generator], object]
    name: str  # for error messages


def own_redraw(env: Env, player: object) -> Redraw | None:
    """The one that the env offers, or else a built-in one."""
    if (owner := _owner(env)) is not None:
        name = f"{type(owner).__name__}.resample_hidden"
        return Redraw(lambda copy, rng: _owner(copy).resample_hidden(player, rng), name)
    if built_in := facts(base_of(env)).redraw:
        return Redraw(lambda copy, rng: built_in(base_of(copy), rng), built_in.__name__)
    return None


def trial_of(
    env: Env, player: object, redraw: Redraw | None, names: tuple[str, ...]
) -> tuple[Env | None, Cover]:
    """The env to experiment on, if it needs that, and how this redraw would cover its secrets."""
    if redraw is None:
        return env, Cover()
    if names:
        return env, Cover(names, redraw.name, names=names)
    # Ours need no trial. And within a round, an env may keep observations of the real deal.
    if redraw.name == getattr(facts(base_of(env)).redraw, "__name__", "") or collects_moves(env):
        return None, Cover()
    seat = [*getattr(env, "possible_agents", [player])].index(player)
    function = getattr(redraw.function, "func", redraw.function)  # a partial has a `func`
    key: Any = getattr(function, "__code__", type(function)), seat
    return env, Cover(key, redraw.name, seat, redraw.function)


def has_redraw(layer: object) -> bool:
    """Whether this very layer has a `resample_hidden` that does anything."""
    inherited = getattr(type(layer), "resample_hidden", None)
    method = getattr(layer, "__dict__", {}).get("resample_hidden", inherited)
    if isinstance(layer, GameEnv) and method is GameEnv.resample_hidden:
        return layer.rules_hide_anything()
    return method is not None


def collects_moves(env: Env) -> bool:
    """Whether this is an AEC env of several agents, whose round can be begun again."""
    base = base_of(env)
    is_known = isinstance(base, parallel_to_aec_wrapper) or facts(base).in_rounds
    return is_known and not is_for_one(env)


def _owner(env: Env) -> Any:
    return next(filter(has_redraw, through_conversions(env)), None)
