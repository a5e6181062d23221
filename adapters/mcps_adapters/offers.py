"""What a route is given, and what it answers: an offer to simulate the env, or a refusal."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba.extending import is_jitted

from mcps_adapters.copying.instances import SecondInstance
from mcps_adapters.hidden.named.redraw import NamedRedraws
from mcps_adapters.hidden.secrets import Cover, Kind
from mcps_adapters.reading.unwrapping import Unwrapped
from mcps_adapters.root import Root
from mcps_envs import checks
from mcps_envs.rules import MAX_MOVE_CODES

CHOICES = ("auto", "compiled", "twin", "hooks", "snapshot")
CODINGS = ("action", "counted")


@dataclass(frozen=True, kw_only=True)
class RouteOptions:
    """The agent's options that concern how the env is simulated."""

    route: str = "auto"
    move_coding: str | Callable[[Any, Any], int] | None = None
    num_move_codes: int | None = None
    resample: Callable[[Any, np.random.Generator], object] | None = None
    hidden: str | Sequence[str] | None = None
    allow_peeking: bool = False
    playout_policy: object = None  # a function of the user's decides which routes can run it
    observes: bool = False  # whether a function of the user's reads observations
    redraws: bool = False  # whether the agent can plan over many deals, and in rounds

    def __post_init__(self) -> None:
        route, coding, resample = self.route, self.move_coding, self.resample
        checks.one_of("route", route, CHOICES)
        checks.flag("allow_peeking", self.allow_peeking)
        if resample is not None and not callable(resample):
            raise TypeError(f"resample must be a function (env, rng), not {resample!r}.")
        if self.hidden is not None and not self.hidden_names:
            raise TypeError(
                f"hidden must name attributes, as 'deck+hands' does, not {self.hidden!r}."
            )
        if self.hidden and resample:
            raise ValueError("hidden and resample are two ways to redraw. Give only one of them.")
        if is_jitted(coding):
            raise TypeError("A compiled move_coding reads a game's state: give it to the env.")
        if coding is not None and not callable(coding):
            checks.one_of("move_coding", coding, CODINGS)
        if self.num_move_codes is not None:
            checks.integer("num_move_codes", self.num_move_codes, 1, MAX_MOVE_CODES)
            if not callable(coding):
                raise ValueError("num_move_codes goes with a move_coding function of your own.")
        if route in ("compiled", "twin") and self.python_function:
            raise ValueError(f"route={route!r} runs no Python, such as {self.python_function}.")

    @cached_property
    def hidden_names(self) -> tuple[str, ...]:
        names = self.hidden.split("+") if isinstance(self.hidden, str) else self.hidden
        if isinstance(names, Sequence) and all(isinstance(n, str) and n.strip() for n in names):
            return tuple(name.strip() for name in names)
        return ()

    @cached_property
    def python_function(self) -> str | None:
        """The name of an option that is a function in Python, which compiled code cannot call."""
        given = {name: vars(self)[name] for name in ("move_coding", "resample", "playout_policy")}
        found = (name for name, f in given.items() if callable(f) and not is_jitted(f))
        return next(found, "redraw of hidden=" if self.hidden else None)

    @cached_property
    def hides_secrets(self) -> bool:
        """Whether a route is to redraw or rewind all that it can of what the mover cannot see."""
        return self.redraws and not self.allow_peeking


class Offer(NamedTuple):
    """How a route would simulate an env. The route declares, and `hidden/gate.py` judges."""

    open: Callable[[], "Root | Refusal"]
    """Called if the gate knows of no secret. Only this may step a copy."""
    copies: Iterable[object]
    """The envs or states that a playout would begin from. A generator may make the copies late."""
    redraws: Kind = Kind.NOTHING
    """What is drawn afresh in those before each playout."""
    rewinds: Sequence[object] = ()
    """Those of them, or of their layers, whose round of moves is begun again."""
    plays: object | None = None
    """The env, if only an experiment can tell what the search would see of its secrets."""
    cover: Cover = Cover()


class Refusal(NamedTuple):
    reason: str
    """A clause that can follow "as"."""
    error: Exception | None = None
    """What to raise if no later route serves. Without it, the route just does not apply."""


class Memory:
    """What one agent's routes keep between moves."""

    def __init__(self) -> None:
        self.rehearsed = weakref.WeakValueDictionary[tuple[int, str], object]()
        """The envs whose copies have passed their rehearsal, by their id and the route."""
        self.instance = SecondInstance()
        self.named = NamedRedraws()


Route = Callable[[Unwrapped, RouteOptions, Memory], Offer | Refusal]
