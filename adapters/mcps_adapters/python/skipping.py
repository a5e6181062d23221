"""Skipping the observations that nothing reads, where an experiment shows that this is safe.

An AEC env is asked to `observe` only when a mask or an observation is needed. A Gymnasium env makes
its observation inside `step`, so in playouts the method that makes it is replaced by a stand-in.
"""

import contextlib
import random
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import gymnasium
import numpy as np

from mcps_adapters.reading.layers import layers
from mcps_envs import GAME_OVER

if TYPE_CHECKING:
    from mcps_adapters.python.envs import EnvSimulator

_MOVES = 16  # of the experiment
_USUAL_NAME = re.compile(
    r"_*(get|gen|generate|create|make|build|compute)_?(obs|observation|info)s?"
)
_USES = (  # Python looks these up in the class, and so not through `__getattribute__`
    "array bool call contains delitem eq float format ge getitem gt hash index int iter le len lt "
    "ne repr setattr setitem str"
)


class Skip(NamedTuple):
    """A method that need not be called."""

    layer: int  # counted from the outermost wrapper
    name: str


class WasRead(BaseException):
    """The env used a skipped result after all. Its own `except Exception` must not hide that."""


def _raise(*_: object, **__: object) -> NoReturn:
    raise WasRead


UNREAD: object = type(
    "Unread", (), {f"__{name}__": _raise for name in ("getattribute", *_USES.split())}
)()
"""What a skipped method returns. It can be passed on, but any use of it raises."""


def makers_of_observations(env: gymnasium.Env) -> list[Skip]:
    """The methods that seem to make an observation or an info, the outermost first."""
    found = []
    for depth, layer in enumerate(layers(env)):
        names = filter(_USUAL_NAME.fullmatch, dir(kind := type(layer)))
        found += [Skip(depth, name) for name in names if callable(getattr(kind, name))]
        if isinstance(layer, gymnasium.ObservationWrapper):
            found.append(Skip(depth, "observation"))
    return found


@contextlib.contextmanager
def replaced(copy: gymnasium.Env, skips: Sequence[Skip]) -> Iterator[None]:
    """Have those methods of a copy return `UNREAD`."""
    stack = list(layers(copy))
    places = [(vars(stack[layer]), name) for layer, name in skips]
    own = [attributes.get(name) for attributes, name in places]
    for attributes, name in places:
        attributes[name] = lambda *_, **__: UNREAD
    try:
        yield
    finally:
        for (attributes, name), method in zip(places, own, strict=True):
            if method is None:
                del attributes[name]
            else:
                attributes[name] = method


def find_skips(simulator: "EnvSimulator") -> tuple[Skip, ...]:
    """The methods without which a few random moves pay the same and end in the very same state."""
    found: tuple[Skip, ...] = ()
    with simulator.searching():
        candidates = simulator.might_skip()
    if candidates:
        actions: list[int] = []
        truth = _trace(simulator, (), actions)
        for candidate in candidates if truth else ():
            with contextlib.suppress(Exception, WasRead):
                if _trace(simulator, (*found, candidate), actions) == truth:
                    found += (candidate,)
    simulator.skips = ()
    return found


def _trace(simulator: "EnvSimulator", skips: tuple[Skip, ...], actions: list[int]) -> list[object]:
    """What comes of the actions, which the first call draws. It is empty if a state has no key."""
    simulator.skips, trace, moves = skips, list[object](), 0
    rng, choice = np.random.default_rng(0), random.Random(0).choice
    with simulator.searching():
        while moves < _MOVES:
            simulator.restart(rng)
            with simulator.blind():
                while moves < _MOVES and simulator.player != GAME_OVER:
                    if moves == len(actions):
                        actions.append(int(choice(simulator.legal_actions())))
                    trace.append((repr(simulator.step(actions[moves])), simulator.player))
                    moves += 1
                if simulator.player != GAME_OVER:
                    trace.append(list(simulator.legal_actions()))
            if (key := simulator.position_key()) is None:
                return []
            trace += key, simulator.copies.dice.fingerprint()
    return trace
