"""What to do about hidden information, which a copy would show to the planner: redraw or refuse."""

import sys
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import aec_to_parallel_wrapper, parallel_to_aec_wrapper
from pettingzoo.utils.wrappers import BaseParallelWrapper

from mcps_adapters.reading.layers import layers
from mcps_adapters.reading.stock import PENDING_MOVES, facts
from mcps_envs import GameEnv
from mcps_envs.rules import copy_state

_DEALS = 200
_TRIED = weakref.WeakSet[type]()  # the games whose deals have been compared
_REMEDY = (
    "Give a search agent resample=, a function that redraws what the mover cannot see, or "
    "allow_peeking=True."
)


class Redraw(NamedTuple):
    """A function `(copy, rng)` that redraws what the mover cannot see."""

    function: Callable[[Any, Any], object]
    name: str  # for error messages


def own_redraw(env: Any, player: Any) -> Redraw | None:
    """The one that the env offers, or else a built-in one."""
    if (owner := _owner(env)) is not None:
        name = f"{type(owner).__name__}.resample_hidden"
        return Redraw(lambda copy, rng: _owner(copy).resample_hidden(player, rng), name)
    *_, base = layers(env)
    if built_in := facts(type(base)).redraw:
        return Redraw(lambda copy, rng: built_in([*layers(copy)][-1], rng), built_in.__name__)
    return None


class Converted(parallel_to_aec_wrapper):
    """A parallel env that we converted, so that no user's `resample` knows of the moves in it."""


def collects_moves(env: Any) -> bool:
    """Whether this is an AEC env of several agents, whose round can be begun again."""
    *_, base = layers(env)
    is_known = isinstance(base, parallel_to_aec_wrapper) or facts(type(base)).in_rounds
    return is_known and not _alone(env)


def refuse_hidden_information(envs: Iterable[Any], in_rounds: Any, is_redrawn: bool) -> None:
    """`in_rounds` is any env that is simulated without the moves that were handed in to it."""
    found = [layer for env in envs for layer in layers(env)]
    rewound = set(map(id, _chain(in_rounds)))
    for env in found:
        held = facts(type(env)).hides, _held_by_open_spiel(env), _dealt_by_rules(env)
        secret = next((each for each in held if each and each != PENDING_MOVES), None)
        pending = id(env) not in rewound and (PENDING_MOVES in held or _pending_moves(env))
        if hidden := (not is_redrawn and secret) or (pending and PENDING_MOVES):
            raise ValueError(
                f"{_name(env)} has hidden information: it holds {hidden}, so a planner that copies "
                f"it would cheat. {_REMEDY}"
            )
    for env in (env for env in found if id(env) not in rewound):
        if isinstance(env, AECEnv) and _metadata(env).get("is_parallelizable") and not _alone(env):
            raise ValueError(
                f"{_name(env)} declares is_parallelizable in its metadata, so it may hold moves "
                "that the mover must not see. If each move is made in the open, set that flag to "
                f"False. If all move at once, use its parallel form. Otherwise: {_REMEDY}"
            )


def warn_of_secret_deal(env: GameEnv) -> None:
    """Warn if two of a compiled game's deals look the same to one player, but not to another.

    Other envs are not tried so, as a copy's `reset` could change what it shares with the real env.
    """
    if type(env).deal is GameEnv.deal or type(env) in _TRIED or _dealt_by_rules(env):
        return
    _TRIED.add(type(env))
    others: dict[Any, list[bytes]] = {}
    for seed in range(_DEALS):
        env.deal(state := copy_state(env._start), np.random.default_rng(seed))
        try:
            views = [env.planes(state, player).tobytes() for player in range(len(state["rewards"]))]
        except NotImplementedError:
            return
        if any(others.setdefault(own, views) != views for own in enumerate(views)):
            message = "deals what a player cannot see, and the planner sees it"
            remedy = "Give its rules resample_hidden, or the agent allow_peeking=True."
            warnings.warn(f"{_name(env)} {message}. {remedy}", stacklevel=1)
            return


def _owner(env: Any) -> Any:
    """The outermost layer with a `resample_hidden` that does anything."""
    for layer in _chain(env):
        method = vars(layer).get("resample_hidden", getattr(type(layer), "resample_hidden", None))
        if method and (method is not GameEnv.resample_hidden or _dealt_by_rules(layer)):
            return layer
    return None


def _chain(env: Any) -> Iterator[Any]:
    """An env's layers, through any conversions between PettingZoo's two interfaces."""
    *_, base = stack = list(layers(env))
    yield from stack
    if isinstance(base, aec_to_parallel_wrapper):
        yield from _chain(base.aec_env)
    elif isinstance(base, parallel_to_aec_wrapper | BaseParallelWrapper):
        yield from _chain(base.env)


def _dealt_by_rules(env: Any) -> str | None:
    hides = isinstance(env, GameEnv) and env._rules.resample_hidden
    return "what its rules' resample_hidden redraws" if hides else None


def _pending_moves(env: Any) -> str | None:
    at_once = isinstance(env, ParallelEnv | parallel_to_aec_wrapper)
    return PENDING_MOVES if at_once and not _alone(env) else None


def _held_by_open_spiel(env: Any) -> str | None:
    """What is hidden according to the type of any OpenSpiel game among the env's attributes."""
    if (spiel := sys.modules.get("pyspiel")) is None:
        return None
    for value in vars(env).values():
        game = value.get_game() if isinstance(value, spiel.State) else value
        if isinstance(game, spiel.Game):
            declared = game.get_type()
            if declared.dynamics.name == "SIMULTANEOUS" and game.num_players() > 1:
                return PENDING_MOVES
            if declared.information.name == "IMPERFECT_INFORMATION":
                return "an OpenSpiel game of imperfect information"
            if declared.chance_mode.name == "SAMPLED_STOCHASTIC":
                return "an OpenSpiel game with its own random generator"
    return None


def _alone(env: Any) -> bool:
    return len(getattr(env, "possible_agents", ())) == 1


def _metadata(env: Any) -> dict[str, Any]:
    return getattr(env, "metadata", {})


def _name(env: Any) -> str:
    return _metadata(env).get("name", type(env).__name__)
