"""What is known about the variables that each kind of env changes."""

import weakref
from collections.abc import Hashable

from mcps_adapters.copying.containment.reach import Reach
from mcps_adapters.copying.containment.variables import Variable
from mcps_adapters.copying.snapshot import allows_side_effects
from mcps_adapters.reading.layers import Env, through_conversions

_MOST_KINDS = 256


class Footprint:
    """The variables that a kind of env can reach, and those that its steps are known to change."""

    def __init__(self, reach: Reach) -> None:
        self.reach = reach
        self.tried: set[str] = set()
        """The routes on which a trial has passed."""
        self.is_prepared = False
        """Whether a match has asked for the trial, which it does once."""
        self.is_measured = False
        """Whether a trial has filled the lists below. If not, a search undoes every change."""
        self.state: list[Variable] = []
        """The variables that may be a part of the game, so that each copy has values of its own."""
        self.growing: list[Variable] = []
        """Caches and logs, of which one value serves all the copies in a search."""
        self.threads: dict[Hashable, Reach] = {}
        """What the other threads that were seen during a search can reach."""

    def knows(self, variable: Variable) -> bool:
        return variable in self.state or variable in self.growing

    def add(self, variable: Variable, has_grown: bool) -> None:
        if not self.knows(variable):
            (self.growing if has_grown else self.state).append(variable)


_BY_KIND: dict[Hashable, Footprint] = {}
_BY_ENV: dict[int, Footprint | None] = {}


def footprint_of(env: Env) -> Footprint | None:
    """The footprint of this kind of env, or `None` if its side effects need no containing."""
    if allows_side_effects(env):
        return None
    if id(env) not in _BY_ENV:
        reach, footprint = Reach(env), None
        if reach.code:
            if len(_BY_KIND) >= _MOST_KINDS:
                _BY_KIND.clear()
            footprint = _BY_KIND.setdefault(_kind(env, reach), Footprint(reach))
        _BY_ENV[id(env)] = footprint
        weakref.finalize(env, _BY_ENV.pop, id(env), None)
    return _BY_ENV[id(env)]


def _kind(env: Env, reach: Reach) -> Hashable:
    """Envs are of one kind if they agree in code, and in options that may turn an effect on."""

    def option(value: object) -> object:
        return value if type(value) in (str, bool) else type(value)

    stack = [*through_conversions(env)]
    options = [(name, option(value)) for layer in stack for name, value in vars(layer).items()]
    return frozenset(reach.code), frozenset(reach.variables), *map(type, stack), *options
