"""An env as a stack of wrappers, and which of its layers can be trusted to play as shipped."""

import functools
import inspect
from collections.abc import Iterator
from typing import Any

import gymnasium
from pettingzoo.utils import wrappers

# They act only on illegal moves, calls out of order or drawing, and the planner has none of those.
_INERT = frozenset(
    {
        wrappers.AssertOutOfBoundsWrapper,
        wrappers.BaseWrapper,
        wrappers.CaptureStdoutWrapper,
        wrappers.OrderEnforcingWrapper,
        wrappers.TerminateIllegalWrapper,
    }
)

# Methods that have no say in how a game goes on from a given position.
_COSMETIC = frozenset(
    {
        *("reset", "render", "close", "state", "observation_space", "agent_iter"),
        *(
            "deal",
            "planes",
            "state_from",
            "scene",
            "action_to_text",
            "action_cell",
            "text_to_action",
        ),
        *("clone_state", "restore_state", "load_observation"),
    }
)
_TURN_ATTRIBUTES = ("agent_selection", "rewards", "terminations", "truncations", "infos")


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the env."""
    yield env
    while isinstance(env, gymnasium.Wrapper | wrappers.BaseWrapper):
        env = env.env
        yield env


def peel(env: Any) -> Any:
    """`env` without those of its outer wrappers that are known to leave the rules alone."""
    while type(env) in _INERT and as_shipped(env, "pettingzoo"):
        if not vars(env).keys().isdisjoint(_TURN_ATTRIBUTES):
            break
        env = env.env
    return env


def as_shipped(layer: Any, package: str) -> bool:
    """Whether no subclass or patch has replaced a method that `package` plays the game with."""
    kind: Any = type(layer)
    names = _playing_methods(kind, package, kind.step, kind.observe)
    return names is not None and names.isdisjoint(layer.__dict__)


@functools.lru_cache(maxsize=256)
def _playing_methods(kind: type, package: str, *_patchable: object) -> frozenset[str] | None:
    """Their names, or `None` if the class has replaced one. The last arguments key the cache."""
    homes = (package, "pettingzoo")
    shipped = [base for base in kind.__mro__ if base.__module__.partition(".")[0] in homes]
    names = {
        name
        for base in shipped
        for name, value in vars(base).items()
        if inspect.isfunction(value) and not name.startswith("__") and name not in _COSMETIC
    }
    for name in names | {"step", "observe"}:
        if home_of(getattr(kind, name)) not in homes:
            return None
    if any(inspect.isdatadescriptor(getattr(kind, name, None)) for name in _TURN_ATTRIBUTES):
        return None
    return frozenset(names)


def home_of(method: Any) -> str:
    """The package that a function was written in, whatever `functools.wraps` makes it claim."""
    return getattr(method, "__globals__", {}).get("__name__", "").partition(".")[0]


def definer(env: Any, *names: str) -> Any:
    """The outermost layer that has all these attributes itself, and not by forwarding."""
    for layer in layers(env):
        if all(name in vars(layer) or hasattr(type(layer), name) for name in names):
            return layer
    return None
