"""Choosing how to simulate an env."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcps_adapters.simulator import Simulator
from mcps_envs import GameEnv
from mcps_envs.rules import Position


@dataclass(frozen=True, kw_only=True)
class RouteOptions:
    """The agent's options that concern how the env is simulated."""

    route: str = "auto"
    move_coding: str | Callable[[Any, int], int] | None = None
    num_move_codes: int | None = None
    resample: Callable[..., None] | None = None
    allow_peeking: bool = False


class Router:
    """One agent's way into envs. It may remember what it has learned about each."""

    def __init__(self, options: RouteOptions) -> None:
        self.options = options

    def open(self, env: Any) -> tuple[str, Position | Simulator]:
        """The route's name, and the env's present position in the form that route searches."""
        if isinstance(env, Simulator):
            return env.route, env
        if isinstance(env, GameEnv):
            return "compiled", env.position()
        raise TypeError(f"Cannot plan in {type(env).__name__}.")
