"""Declaring an option once, for the constructor, for assignment, for `help()` and for mypy."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar, dataclass_transform

from mcps_envs import checks

Values = Mapping[str, Any]
Need = tuple[str, Callable[[Any, Any], Any]]
"""What an option needs in order to have any effect: in words, and as a test `(options, setup)`."""


@dataclass
class Option:
    default: Any
    check: Callable[..., Any] | None  # `(name, value, *limits)`, which returns the value to use
    limits: tuple[Any, ...]
    needs: Need | None
    keeps_tree: bool  # whether a new value leaves the search as it was built
    takes_none: bool  # if not, `None` stands for the default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.annotation = name, owner.__annotations__[name]

    def __get__(self, agent: Any, owner: type) -> Any:
        if agent is None:
            return self
        if self.name in vars(agent):  # a subclass's own attribute, set before it had options
            return vars(agent)[self.name]
        return getattr(agent._options, self.name)

    def __set__(self, agent: Any, value: Any) -> None:
        if hasattr(agent, "_options"):
            agent._assign(self.name, value)
            vars(agent).pop(self.name, None)
        else:
            vars(agent)[self.name] = value


def option(
    default: Any,
    check: Callable[..., Any] | None = None,
    *limits: Any,
    needs: Need | None = None,
    keeps_tree: bool = False,
    takes_none: bool = False,
) -> Any:
    return Option(default, check, limits, needs, keeps_tree, takes_none)


@dataclass_transform(kw_only_default=True, eq_default=False)
class OptionSet:
    """Declares options, as `name: type = option(...)`. An agent has those of all its bases."""

    _declared: ClassVar[dict[str, Option]]
    _preset: ClassVar[tuple[tuple[str, Any], ...]] = ()  # other defaults than the declared ones

    def __init_subclass__(cls) -> None:
        members = (item for base in reversed(cls.__mro__) for item in vars(base).items())
        cls._declared = {name: each for name, each in members if isinstance(each, Option)}
        if getattr(cls.__init__, "takes_options", False):
            cls.__init__ = _with_signature(cls)  # type: ignore[method-assign]


def defaults(kind: type[OptionSet]) -> dict[str, Any]:
    return {name: each.default for name, each in kind._declared.items()} | dict(kind._preset)


def resolve(kind: type[OptionSet], given: Values, tuning: Values | None = None) -> Any:
    """Every option's value, checked, as an attribute. `given` names those that the user chose."""
    declared, values = kind._declared, defaults(kind)
    for name in tuning or ():
        tunable = [name for name, each in declared.items() if each.check and not each.keeps_tree]
        checks.one_of("option in the game's tuning", name, tunable)
    chosen = {k: v for k, v in given.items() if v is not None or declared[k].takes_none}
    for name, value in {**(tuning or {}), **chosen}.items():
        each = declared[name]
        if value is not None and each.check:
            value = each.check(name, value, *each.limits)
        values[name] = each.default if value is None else value
    return SimpleNamespace(**values, given=frozenset(chosen))


def unused(kind: type[OptionSet], options: Any, setup: Any) -> dict[str, str]:
    """The options that the user turned on to no effect, each with what it lacks."""
    needs = {name: kind._declared[name].needs for name in options.given if vars(options)[name]}
    return {name: need[0] for name, need in needs.items() if need and not need[1](options, setup)}


def warn_unused(lacking: Mapping[str, str]) -> None:
    """Warn at the user's own line."""
    frame, level, package = inspect.currentframe(), 1, str(Path(__file__).parents[1])
    while lacking and frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    for name, missing in sorted(lacking.items()):
        warnings.warn(f"{name} has no effect without {missing}.", stacklevel=level)


def _with_signature(cls: type[OptionSet]) -> Any:
    """The class's constructor, with each of its options as a keyword."""

    def __init__(self: Any, **options: Any) -> None:
        inner(self, **options)

    inner: Any = cls.__init__
    new, make = __init__, inspect.Parameter
    keywords = [
        make(name, make.KEYWORD_ONLY, default=default, annotation=cls._declared[name].annotation)
        for name, default in reversed(defaults(cls).items())
    ]
    signature = inspect.Signature([make("self", make.POSITIONAL_OR_KEYWORD), *keywords])
    vars(new).update(__signature__=signature, takes_options=True)
    new.__qualname__ = f"{cls.__qualname__}.__init__"
    return new
