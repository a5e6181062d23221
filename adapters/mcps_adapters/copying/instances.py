"""A second instance of an env, with native objects of its own for the planner to step."""

import contextlib
import weakref
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from pettingzoo import AECEnv

from mcps_adapters.copying.chance import Dice
from mcps_adapters.copying.containment.surroundings import Surroundings
from mcps_adapters.reading.layers import Env
from mcps_adapters.reading.stock import facts

_MAKE_NOTHING = (object.__init__, AECEnv.__init__, EzPickle.__init__)


class Instance:
    """Another instance of an env, reset once. It is closed when no search can use it any more."""

    def __init__(self, real: Env) -> None:
        surroundings, dice = Surroundings.of_resets(real), Dice()
        surroundings.effects.is_second_instance = True
        dice.borrow_from_modules([real])
        with surroundings.held(dice):
            self.env = surroundings.call(_construct, real)
            weakref.finalize(self, _close, self.env, surroundings, dice)
            if start := facts(real).start:
                surroundings.call(start, self.env, real)
            else:
                surroundings.call(lambda: self.env.reset(seed=0))


class SecondInstance:
    """Keeps the instance for the last env that needed one, as making it may take long."""

    def __init__(self) -> None:
        self._real: Any = lambda: None
        self._second: Instance | None = None
        self.failure = ""

    def of(self, env: Env) -> Instance | None:
        """There is none if it cannot be made, and then `failure` says why."""
        if env is not self._real():
            self._real, self._second = weakref.ref(env), None
            try:
                self._second = Instance(env)
            except Exception as error:  # such as a device or a licence that serves one instance
                self.failure = repr(error)
        return self._second


def _close(second: Env, surroundings: Surroundings, dice: Dice) -> None:
    with contextlib.suppress(Exception), surroundings.held(dice):  # nobody is there to be told
        surroundings.call(second.close)
    surroundings.effects.remove_temporary_files()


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
