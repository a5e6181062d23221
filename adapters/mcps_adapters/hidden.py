"""Refusing envs with hidden information, which a copy would show to the planner."""

import sys
from collections.abc import Iterable
from typing import Any

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from mcps_adapters.layers import layers
from mcps_adapters.stock import PENDING_MOVES, facts

_REMEDY = (
    "Give the agent resample=, a function that redraws what the mover cannot see, or "
    "allow_peeking=True."
)


def refuse_hidden_information(envs: Iterable[Any]) -> None:
    found = [layer for env in envs for layer in layers(env)]
    for env in found:
        if hidden := facts(type(env)).hides or _held_by_open_spiel(env) or _pending_moves(env):
            raise ValueError(
                f"{_name(env)} has hidden information: it holds {hidden}, so a planner that copies "
                f"it would cheat. {_REMEDY}"
            )
    for env in found:
        if isinstance(env, AECEnv) and _metadata(env).get("is_parallelizable") and not _alone(env):
            raise ValueError(
                f"{_name(env)} declares is_parallelizable in its metadata, so it may hold moves "
                "that the mover must not see. If each move is made in the open, set that flag to "
                f"False. Otherwise: {_REMEDY}"
            )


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
