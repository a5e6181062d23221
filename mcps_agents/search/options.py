"""Declaring an option once, for the constructor, for assignment, for `help()` and for mypy."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar, cast, dataclass_transform

from mcps_envs import checks

if TYPE_CHECKING:
    from mcps_agents.search.extension import Setup

Given = Mapping[str, object]
Set = TypeVar("Set", bound="OptionSet")


class Need(NamedTuple):
    """What an option needs in order to have any effect."""

    words: str  # which follow "has no effect without"
    is_met: Callable[["Setup"], object]


@dataclass
class Option:
    default: object
    check: Callable[..., object] | None  # `(name, value, *limits)`, which returns the value to use
    limits: tuple[object, ...]
    needs: Need | None
    keeps_tree: bool  # whether a new value leaves the search as it was built
    takes_none: bool  # if not, `None` stands for the default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.annotation = name, inspect.get_annotations(owner)[name]

    def __get__(self, agent: "OptionSet | None", owner: type) -> object:
        return self if agent is None else getattr(agent._values, self.name)

    def __set__(self, agent: "OptionSet", value: object) -> None:
        if not hasattr(agent, "_values"):
            raise AttributeError(f"{self.name} is an option: pass it to super().__init__().")
        agent._assign(self.name, value)


def option(
    default: object,
    check: Callable[..., object] | None = None,
    *limits: object,
    needs: Need | None = None,
    keeps_tree: bool = False,
    takes_none: bool = False,
) -> Any:
    return Option(default, check, limits, needs, keeps_tree, takes_none)


@dataclass_transform(kw_only_default=True, eq_default=False)
class OptionSet:
    """Declares options, as `name: type = option(...)`. An agent has those of all its bases."""

    _declared: ClassVar[dict[str, Option]] = {}
    _preset: ClassVar[Given] = {}  # other defaults than the declared ones

    def __init_subclass__(cls) -> None:
        members = (item for base in reversed(cls.__mro__) for item in vars(base).items())
        cls._declared = {name: each for name, each in members if isinstance(each, Option)}
        if getattr(cls.__init__, "takes_options", False):
            cls.__init__ = _with_signature(cls)  # type: ignore[method-assign]

    def _assign(self, name: str, value: object) -> None:
        """Give an option a new value, or else raise and change nothing."""
        self._values: Values = self._values.changed(**{name: value})


class Values(SimpleNamespace):
    """The checked value of each of an agent's options, as an attribute.

    What the user `passed` overrides a game's `tuning`, which overrides the defaults.
    """

    def __init__(self, agent: type[OptionSet], passed: Given, tuning: Given | None = None) -> None:
        declared, values = agent._declared, defaults(agent)
        for name in tuning or ():
            tunable = [
                name for name, each in declared.items() if each.check and not each.keeps_tree
            ]
            checks.one_of("option in the game's tuning", name, tunable)
        chosen = {k: v for k, v in passed.items() if v is not None or declared[k].takes_none}
        for name, value in {**(tuning or {}), **chosen}.items():
            each = declared[name]
            if value is not None and each.check:
                value = each.check(name, value, *each.limits)
            values[name] = each.default if value is None else value
        super().__init__(**values)
        self.agent, self.passed, self._tuning = agent, dict(passed), tuning
        self.given = frozenset(chosen)  # the names of those that the user chose

    def __reduce__(self) -> tuple[type["Values"], tuple[object, ...]]:
        return Values, (self.agent, self.passed, self._tuning)

    def of(self, options: type[Set]) -> Set:
        """These same values, with the types that one of the agent's bases declares."""
        return cast(Set, self)

    def changed(self, tuning: Given | None = None, /, **values: object) -> "Values":
        if not (tuning or values):
            return self
        return Values(self.agent, self.passed | values, tuning or self._tuning)

    def differs(self, other: "Values", name: str) -> bool:
        """To choose a default can be a change too, as a choice overrides a game's tuning."""
        is_newly_chosen = name in self.given ^ other.given
        has_effect = is_newly_chosen and not self.agent._declared[name].keeps_tree
        return has_effect or getattr(self, name) != getattr(other, name)

    def unused(self, setup: "Setup") -> dict[str, str]:
        """The options that the user turned on to no effect, each with what it lacks."""
        needs = {name: self.agent._declared[name].needs for name in self.given if vars(self)[name]}
        return {name: need.words for name, need in needs.items() if need and not need.is_met(setup)}


def defaults(agent: type[OptionSet]) -> dict[str, object]:
    return {name: each.default for name, each in agent._declared.items()} | dict(agent._preset)


def warn_unused(lacking: Mapping[str, str]) -> None:
    for name, missing in sorted(lacking.items()):
        warn(f"{name} has no effect without {missing}.")


def warn(message: str) -> None:
    """Warn at the user's own line."""
    frame, level, package = inspect.currentframe(), 1, str(Path(__file__).parents[1])
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def _with_signature(cls: type[OptionSet]) -> Any:
    """The class's constructor, with each of its options as a keyword."""

    def __init__(self: OptionSet, **options: object) -> None:
        inner(self, **options)

    inner: Callable[..., None] = cls.__init__
    new, make = __init__, inspect.Parameter
    keywords = [
        make(name, make.KEYWORD_ONLY, default=default, annotation=cls._declared[name].annotation)
        for name, default in reversed(defaults(cls).items())
    ]
    signature = inspect.Signature([make("self", make.POSITIONAL_OR_KEYWORD), *keywords])
    vars(new).update(__signature__=signature, takes_options=True)
    new.__qualname__ = f"{cls.__qualname__}.__init__"
    return new
