"""What an agent is, and what all that plan have: options, a seed and a stored form."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from mcps_agents.search.budget import CLOCKS
from mcps_agents.search.options import OptionSet, Values, option, warn_unused
from mcps_envs import checks

PICKLE_VERSION = 2
BUSY = "This agent is searching already: give each thread its own."


@runtime_checkable
class Agent(Protocol):
    def act(self, env: Any) -> int:
        """An action for whoever is to move in `env`, which stays as it is."""


def new_generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else checks.integer("seed", seed, 0, 2**128))


class PlanningAgent(OptionSet):
    seconds: float | None = option(None, checks.number, 1e-6, 1e6, keeps_tree=True)
    seed: int | None = option(None, checks.integer, 0, 2**128, keeps_tree=True)
    clock: str = option("wall", checks.one_of, CLOCKS, keeps_tree=True)
    route: str = option("auto")  # the router checks those that are its own
    allow_peeking: bool = option(False)

    def __init__(self, **options: object) -> None:
        for name in options.keys() - self._declared.keys():
            raise checks.unknown(f"{type(self).__name__} option", name, self._declared)
        self._begin(options)
        warn_unused(self._unused)

    __init__.takes_options = True  # type: ignore[attr-defined]

    def reseed(self, seed: int | None) -> None:
        """From here on, play as a new agent with this seed would."""
        self._generator, self._is_seeded = new_generator(seed), seed is not None
        self._start_afresh()

    @property
    def is_seeded(self) -> bool:
        return self._is_seeded

    def __getstate__(self) -> dict[str, Any]:
        """Plain data, with no class of ours that a later release would have to keep."""
        own = {name: value for name, value in vars(self).items() if name not in _DERIVED}
        return {"version": PICKLE_VERSION, "options": self._values.passed, "attributes": own}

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

    def _begin(self, options: Mapping[str, object]) -> None:
        values = Values(type(self), options)
        self._unused, self._values = self._configure(values, rebuilds=True), values
        PlanningAgent.reseed(self, values.seed)

    def _assign(self, name: str, value: object) -> None:
        values, known = self._values.changed(**{name: value}), self._unused
        rebuilds = values.differs(self._values, name) and not self._declared[name].keeps_tree
        self._unused, self._values = self._configure(values, rebuilds), values
        warn_unused({n: need for n, need in self._unused.items() if n == name or n not in known})
        if name == "seed":
            self.reseed(values.seed)

    def _configure(self, values: Values, rebuilds: bool) -> dict[str, str]:
        """Take up these options and return the unused ones, or else raise and change nothing."""
        raise NotImplementedError

    def _start_afresh(self) -> None:
        """Forget all but the options and the generator."""


_DERIVED = {"_calls", "_built", "_router", "_searcher", "_values", "_unused"}
