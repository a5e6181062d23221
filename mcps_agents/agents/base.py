"""What every agent that plans has: options, a seed, a way into envs, and a stored form."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from mcps_adapters.routes import RouteOptions, Router
from mcps_agents.search.budget import CLOCKS
from mcps_agents.search.options import OptionSet, option, resolve, unused, warn_unused
from mcps_envs import checks

PICKLE_VERSION = 2

Method = TypeVar("Method", bound=Callable[..., Any])


def new_generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else checks.integer("seed", seed, 0, 2**128))


def one_at_a_time(method: Method) -> Method:
    """For an owner with a list `_calls`, at first empty, and a message `_when_busy`.

    Two calls at once would share arrays that compiled code indexes without checks.
    """

    @functools.wraps(method)
    def guarded(owner: Any, *arguments: Any, **options: Any) -> Any:
        call = object()
        try:  # with a lock, Ctrl-C could come between taking it and this line, and leave it held
            owner._calls.append(call)
            if owner._calls[0] is not call:
                raise RuntimeError(owner._when_busy)
            return method(owner, *arguments, **options)
        finally:
            owner._calls.remove(call)

    return guarded  # type: ignore[return-value]


class PlanningAgent(OptionSet):
    seconds: float | None = option(None, checks.number, 1e-6, 1e6, keeps_tree=True)
    seed: int | None = option(None, checks.integer, 0, 2**128, keeps_tree=True)
    clock: str = option("wall", checks.one_of, CLOCKS, keeps_tree=True)
    route: str = option("auto")  # the router checks those that are its own
    allow_peeking: bool = option(False)

    _when_busy = "This agent is searching already: give each thread its own."

    def __init__(self, **options: Any) -> None:
        for name in options.keys() - self._declared.keys():
            raise checks.unknown(f"{type(self).__name__} option", name, self._declared)
        self._begin(options)
        warn_unused(self._unused)

    __init__.takes_options = True  # type: ignore[attr-defined]

    def reseed(self, seed: int | None) -> None:
        """From here on, play as a new agent with this seed would."""
        self._generator, self._is_seeded = new_generator(seed), seed is not None
        self._start_afresh()

    def __getstate__(self) -> dict[str, Any]:
        """Plain data, with no class of ours that a later release would have to keep."""
        kept = {name: value for name, value in vars(self).items() if name not in _DERIVED}
        return {"version": PICKLE_VERSION, "options": self._given, "attributes": kept}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if stored["version"] > PICKLE_VERSION:
            raise ValueError(f"This agent has format {stored['version']}: update mcps-agents.")
        options, attributes = dict(stored["options"]), dict(stored.get("attributes", {}))
        if stored["version"] == 1 and "algorithm" in stored:  # it held the rule's options apart
            own = attributes.pop("_chosen", stored["algorithm"])
            options = {name: own[name] for name in own if name in self._declared} | options
        elif stored["version"] == 1:
            attributes["_generator"] = stored["generator"]
        self._begin(options)
        vars(self).update(attributes)

    def _begin(self, options: Mapping[str, Any]) -> None:
        self._calls: list[object] = []
        self._router = Router(RouteOptions())
        self._edition = 0  # of the options, which an assignment may outdate
        self._built: Any = None  # what the last move was planned with, and its edition
        self._configure(options)
        PlanningAgent.reseed(self, self._options.seed)

    def _configure(self, given: Mapping[str, Any]) -> None:
        """Take up these options, or else raise and change nothing."""
        options = resolve(type(self), given)
        setup, routing = self._set_up(options)
        if self._router.options != routing:
            self._router = Router(routing)
        self._given = dict(given)
        self._options: Any = options
        self._unused = unused(type(self), options, setup)

    def _assign(self, name: str, value: Any) -> None:
        before, known = getattr(self._options, name), self._unused
        self._configure({**self._given, name: value})
        warn_unused({n: need for n, need in self._unused.items() if n == name or n not in known})
        if name == "seed":
            self.reseed(value)
        elif not self._declared[name].keeps_tree and getattr(self._options, name) != before:
            self._edition += 1

    def _set_up(self, options: Any) -> tuple[Any, RouteOptions]:
        """What these options ask of the search and of the router."""
        raise NotImplementedError

    def _start_afresh(self) -> None:
        """Forget all but the options and the generator."""


_DERIVED = {"_calls", "_edition", "_built", "_router", "_given", "_options", "_unused", "_rng"}
