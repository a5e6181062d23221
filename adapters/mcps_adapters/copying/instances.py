"""A second instance of an env, with native objects of its own for the planner to step."""

import contextlib
import warnings
import weakref
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from pettingzoo import AECEnv

from mcps_adapters.copying.chance import Dice, global_generators
from mcps_adapters.reading.layers import Env
from mcps_adapters.reading.stock import facts

_MAKE_NOTHING = (object.__init__, AECEnv.__init__, EzPickle.__init__)


class SecondInstance:
    """Keeps the instance for the last env that needed one, as making it may take long."""

    def __init__(self) -> None:
        self._real: Any = lambda: None
        self._second: Any = None

    def of(self, env: Env) -> Any:
        """Another instance, reset once, or `None` if none can be made."""
        if env is not self._real():
            dice = Dice()
            dice.borrow_from_modules([env])
            try:
                with global_generators.borrowed(dice.lent):
                    second = _construct(env)
                    if start := facts(env).start:
                        start(second, env)
                    else:
                        second.reset(seed=0)
            except Exception as error:  # such as a device or a licence that serves one instance
                second = None
                warnings.warn(
                    f"A second {type(env).__name__} cannot be made ({error!r}), so the planner "
                    "steps the real one's native objects, and relies on the hooks to restore them.",
                    stacklevel=1,
                )
            self._real, self._second = weakref.ref(env), second
        return self._second


def records_its_arguments(env: Env) -> bool:
    """Whether `EzPickle` or `gymnasium.make` has noted how to make the env again."""
    return hasattr(env, "_ezpickle_args") or isinstance(getattr(env, "spec", None), EnvSpec)


def _construct(env: Any) -> Any:
    """Make the env again, with no render mode."""
    mode = getattr(env, "render_mode", None)

    def unrendered(value: object) -> Any:
        return None if isinstance(value, str) and value == mode else value

    if not hasattr(env, "_ezpickle_args"):
        options = {name: unrendered(value) for name, value in env.spec.kwargs.items()}
        if type(second := gymnasium.make(env.spec, **options).unwrapped) is not type(env):
            raise TypeError(f"Its spec makes a {type(second).__name__}.")
        return second
    arguments = [unrendered(value) for value in env._ezpickle_args]
    options = {name: unrendered(value) for name, value in env._ezpickle_kwargs.items()}
    # They are the arguments of the class that called `EzPickle`, which may be a base.
    kinds: Any = type(env).__mro__
    for kind in kinds:
        if kind.__init__ not in _MAKE_NOTHING:
            with contextlib.suppress(TypeError):
                second = object.__new__(type(env))
                kind.__init__(second, *arguments, **options)
                return second
    raise TypeError("Its constructor does not take the arguments that it gave to EzPickle.")
