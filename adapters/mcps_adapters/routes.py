"""Choosing how to simulate an env: the fastest way that is safe, unless the user names one."""

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
from numba.extending import is_jitted

from mcps_adapters import twins
from mcps_adapters.chance import Dice
from mcps_adapters.copies import HOOKS, Copies, HookCopies, SnapshotCopies, hooks_cover_step
from mcps_adapters.counted import Counted
from mcps_adapters.env_simulators import AECSimulator, EnvCoding, GymSimulator, Resample
from mcps_adapters.hidden import refuse_hidden_information
from mcps_adapters.layers import as_shipped, definer, layers, peel
from mcps_adapters.reading import discrete, mover
from mcps_adapters.rehearsal import rehearse
from mcps_adapters.simulator import Simulator
from mcps_adapters.snapshot import CopyError
from mcps_envs import Coding, GameEnv, checks
from mcps_envs.rules import MAX_MOVE_CODES, Position

ROUTES = ("auto", "compiled", "twin", "hooks", "snapshot")
CODINGS = ("action", "counted")
_WON_OR_LOST = tuple(
    f"pettingzoo.classic.{game}." for game in ("chess", "connect_four", "go", "tictactoe")
)


@dataclass(frozen=True, kw_only=True)
class RouteOptions:
    """The agent's options that concern how the env is simulated."""

    route: str = "auto"
    move_coding: str | Callable[[Any, int], int] | None = None
    num_move_codes: int | None = None
    resample: Resample | None = None
    allow_peeking: bool = False
    playout_policy: Any = None  # a function of the user's decides which routes can run it
    observes: bool = False  # whether a function of the user's reads observations


class Router:
    """One agent's way into envs. It remembers which of them have passed their rehearsal."""

    def __init__(self, options: RouteOptions) -> None:
        _check(options)
        self.options = options
        self._needs_python = callable(options.move_coding) or options.resample is not None
        self._compiled_policy = is_jitted(options.playout_policy)
        python_policy = callable(options.playout_policy) and not self._compiled_policy
        native = not (self._needs_python or python_policy)
        self._may_compile = options.route in ("auto", "compiled") and native
        self._may_twin = options.route in ("auto", "twin") and native and not options.observes
        if options.route in ("compiled", "twin") and not (self._may_compile or self._may_twin):
            raise ValueError(
                f"route={options.route!r} runs no Python, such as move_coding, resample or "
                "playout_policy, and a twin has no observations to evaluate."
            )
        self._rehearsed: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()

    def open(self, env: Any) -> tuple[str, Position | Simulator]:
        """The route's name, and the env's present position in the form that route searches."""
        if self._may_compile and (position := _compiled(env)):
            return "compiled", self._recoded(position)
        if isinstance(env, Simulator) and not self._compiled_policy:
            return env.route, self._custom(env)
        if not isinstance(env, Simulator):
            discrete(_action_space(env))
        core, route = peel(env), self.options.route
        if self._may_compile and (position := _compiled(core)):
            return "compiled", self._recoded(position)
        if route == "compiled" or self._compiled_policy:
            raise ValueError(
                f"{'A jitted playout_policy' if self._compiled_policy else 'The compiled route'} "
                "needs a GameEnv with a compiled move coding, and no wrapper, subclass or patch "
                "that could change its rules."
            )
        if self._may_twin and (position := twins.read(core, forced=route == "twin")):
            return "twin", self._recoded(position)
        simulator = self._in_python(env, core)
        simulator.max_return = _max_return(core)
        return simulator.route, self._counted(simulator)

    def _recoded(self, position: Position) -> Position:
        if self.options.move_coding == "action":
            return position._replace(coding=Coding(None, len(position.mask)))
        return position

    def _counted(self, simulator: Simulator) -> Simulator:
        if self.options.move_coding == "counted" and simulator.num_move_codes is None:
            return Counted(simulator)
        return simulator

    def _custom(self, simulator: Simulator) -> Simulator:
        recoded = self.options.move_coding == "action" and simulator.num_move_codes is not None
        if self.options.route != "auto" or self._needs_python or recoded:
            raise ValueError("A Simulator is its own route, with its own codes and resampling.")
        return self._counted(simulator)

    def _in_python(self, env: Any, core: Any) -> Simulator:
        self._refuse_hidden(list(layers(env)))
        route, hooked = self.options.route, definer(core, *HOOKS)
        if route == "hooks" and hooked is None:
            raise ValueError("route='hooks' needs an env with clone_state() and restore_state().")
        if route == "snapshot" or hooked is None:
            return self._simulate(env, SnapshotCopies(core, Dice()))
        hooks = HookCopies(core, Dice())
        proven = hooks_cover_step(hooked) or (id(env), hooks.route) in self._rehearsed
        if route == "auto" and not proven:
            try:
                return self._simulate(env, SnapshotCopies(core, Dice()))
            except CopyError:
                pass  # the inherited hooks may yet pass their rehearsal
            finally:
                hooks.finish()  # a snapshot may have moved state that only the hooks reach
        return self._simulate(env, hooks)

    def _simulate(self, env: Any, copies: Copies) -> Simulator:
        self._refuse_hidden(copies.envs)  # an env may hold others, without being their wrapper
        kind = GymSimulator if isinstance(env, gymnasium.Env) else AECSimulator
        simulator = kind(env, copies, self._coding(env), self.options.resample)
        key = id(env), copies.route
        if key not in self._rehearsed and rehearse(simulator):
            self._rehearsed[key] = env
        return simulator

    def _refuse_hidden(self, envs: list[Any]) -> None:
        if self.options.resample is None and not self.options.allow_peeking:
            refuse_hidden_information(envs)

    def _coding(self, env: Any) -> EnvCoding | None:
        choice = self.options.move_coding
        if callable(choice):
            size = self.options.num_move_codes
            return EnvCoding(lambda copy: functools.partial(choice, copy), size)
        coder = None if choice == "action" else definer(env, "move_code")
        if coder is None or _action_space(coder) != _action_space(env):
            return None
        size = getattr(coder, "num_move_codes", None)
        return EnvCoding(lambda copy: definer(copy, "move_code").move_code, size)


def _compiled(env: Any) -> Position | None:
    if isinstance(env, GameEnv) and as_shipped(env, "mcps_envs"):
        position = env.compiled_position()
        if position.coding.compiled:
            return position
    return None


def _max_return(env: Any) -> float | None:
    if isinstance(env, GameEnv):
        return env.compiled_position().rules.max_return if as_shipped(env, "mcps_envs") else None
    won_or_lost = type(env).__module__.startswith(_WON_OR_LOST)
    return 1 if won_or_lost and as_shipped(env, "pettingzoo") else None


def _action_space(env: Any) -> gymnasium.Space:
    if isinstance(env, gymnasium.Env):
        if not getattr(definer(env, "has_reset"), "has_reset", True):
            raise ValueError("The game has not begun: call reset() first.")
        return env.action_space
    agent = mover(env)
    return env.action_space(agent)


def _check(options: RouteOptions) -> None:
    route, coding, resample = options.route, options.move_coding, options.resample
    checks.one_of("route", route, ROUTES)
    checks.flag("allow_peeking", options.allow_peeking)
    if resample is not None and not callable(resample):
        raise TypeError(f"resample must be a function (env, rng), not {resample!r}.")
    if is_jitted(coding):
        raise TypeError("A compiled move_coding reads a game's state: give it to the env instead.")
    if coding is not None and not callable(coding):
        checks.one_of("move_coding", coding, CODINGS)
    if options.num_move_codes is not None:
        checks.integer("num_move_codes", options.num_move_codes, 1, MAX_MOVE_CODES)
        if not callable(coding):
            raise ValueError("num_move_codes goes with a move_coding function of your own.")
