"""Choosing how to simulate an env: the fastest way that is safe, unless the user names one."""

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
from numba.extending import is_jitted
from pettingzoo import ParallelEnv

from mcps_adapters import twins
from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.copying.chance import Dice
from mcps_adapters.copying.copies import Copies, SnapshotCopies, hook_copies, hooks_cover_step
from mcps_adapters.copying.instances import SecondInstance
from mcps_adapters.copying.rehearsal import rehearse
from mcps_adapters.copying.snapshot import CopyError
from mcps_adapters.hidden.secrets import (
    Converted,
    Redraw,
    collects_moves,
    own_redraw,
    refuse_hidden_information,
    warn_of_secret_deal,
)
from mcps_adapters.openspiel.route import open_state
from mcps_adapters.python.counted import Counted
from mcps_adapters.python.envs import AECSimulator, EnvSimulator, GymSimulator, Resample
from mcps_adapters.python.root import PythonRoot
from mcps_adapters.python.rounds import CycleSimulator, ParallelSimulator
from mcps_adapters.python.simulator import Simulator
from mcps_adapters.reading.actions import numbering
from mcps_adapters.reading.layers import peel
from mcps_adapters.reading.moves import Seat, mover_space
from mcps_adapters.reading.stock import facts
from mcps_adapters.root import Root
from mcps_envs import Coding, GameEnv, checks
from mcps_envs.rules import MAX_MOVE_CODES, Position

ROUTES = ("auto", "compiled", "twin", "hooks", "snapshot")
CODINGS = ("action", "counted")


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
    redraws: bool = False  # whether the agent can plan over many deals, and in rounds
    information_sets: bool = False

    def __post_init__(self) -> None:
        route, coding, resample = self.route, self.move_coding, self.resample
        checks.one_of("route", route, ROUTES)
        checks.flag("allow_peeking", self.allow_peeking)
        if resample is not None and not callable(resample):
            raise TypeError(f"resample must be a function (env, rng), not {resample!r}.")
        if is_jitted(coding):
            raise TypeError("A compiled move_coding reads a game's state: give it to the env.")
        if coding is not None and not callable(coding):
            checks.one_of("move_coding", coding, CODINGS)
        if self.num_move_codes is not None:
            checks.integer("num_move_codes", self.num_move_codes, 1, MAX_MOVE_CODES)
            if not callable(coding):
                raise ValueError("num_move_codes goes with a move_coding function of your own.")


class Router:
    """One agent's way into envs. It remembers which of them have passed their rehearsal."""

    def __init__(self, options: RouteOptions) -> None:
        self.options = options
        self._needs_python = callable(options.move_coding) or options.resample is not None
        self._redraws = options.redraws and not (options.allow_peeking or options.resample)
        self._compiled_policy = is_jitted(options.playout_policy)
        python_policy = callable(options.playout_policy) and not self._compiled_policy
        native = not (self._needs_python or python_policy)
        self._may_compile = options.route in ("auto", "compiled") and native
        self._may_twin = options.route in ("auto", "twin") and native
        if options.route in ("compiled", "twin") and not (self._may_compile or self._may_twin):
            raise ValueError(
                f"route={options.route!r} runs no Python, such as move_coding, resample or "
                "playout_policy."
            )
        self._rehearsed: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()
        self._instance = SecondInstance()

    def open(self, env: Any) -> Root:
        """The env's present position, on the best route that is honest."""
        route, found = self._open(env)
        given = None if isinstance(env, Position) else env.env if isinstance(env, Seat) else env
        if isinstance(found, Position):
            return CompiledRoot(route, found, given)
        return PythonRoot(found, given)

    def _open(self, env: Any) -> tuple[str, Position | Simulator]:
        if isinstance(env, Position):
            return "compiled", self._recoded(env)
        if spiel := open_state(env, self.options):
            if self._compiled_policy:
                raise ValueError("A jitted playout_policy needs a GameEnv, not an OpenSpiel game.")
            return spiel.route, self._counted(spiel)
        if isinstance(env, Seat):
            numbering(mover_space(env))
            return self._on_copies(env.env, env.env, None, env.player)
        if isinstance(env, Simulator) and not self._compiled_policy:
            return env.route, self._custom(env)
        (core, as_shipped), route = peel(env), self.options.route
        stock = core if as_shipped else None
        checks_itself = env is stock and isinstance(env, GameEnv)
        if not (checks_itself or isinstance(env, Simulator)):
            numbering(mover_space(env))
        own = stock.compiled_position() if isinstance(stock, GameEnv) else None
        if own and not (self.options.allow_peeking or self.options.resample):
            warn_of_secret_deal(core)
        if self._may_compile and own and own.coding.compiled and self._may_search(own):
            return "compiled", self._recoded(own)
        if self.takes("twin") and route != "compiled":
            wants = self.options.observes, self._redraws
            found = twins.read(env, route == "twin", *wants)
            if found:
                return "twin", self._recoded(found)
        most = own.rules.max_return if own else facts(type(stock)).max_return
        return self._on_copies(env, core, most, getattr(env, "agent_selection", None))

    def _on_copies(self, env: Any, core: Any, most: Any, player: Any) -> tuple[str, Simulator]:
        if self.options.route in ("compiled", "twin") or self._compiled_policy:
            raise ValueError(
                f"{'A jitted playout_policy' if self._compiled_policy else 'The compiled route'} "
                "needs a GameEnv with a compiled move coding, and no wrapper, subclass or patch "
                "that could change its rules."
            )
        simulator = self._in_python(env, core, player)
        simulator.max_return = most
        return simulator.route, self._counted(simulator)

    def takes(self, route: str) -> bool:
        """Whether a game that offers the route "compiled" or "twin" would be searched on it."""
        if route == "twin":
            return self._may_twin and not self._compiled_policy
        return self._may_compile

    def _may_search(self, position: Position) -> bool:
        is_open = self.options.allow_peeking or not position.rules.resample_hidden
        return is_open or (self._redraws and position.observer is not None)

    def _recoded(self, position: Position) -> Position:
        if self.options.allow_peeking:
            position = position._replace(rules=position.rules.in_the_open)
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

    def _in_python(self, env: Any, core: Any, player: Any) -> Simulator:
        options, given = self.options, self.options.resample
        redraw = Redraw(given, "resample") if given else self._redraws and own_redraw(env, player)
        # In the user's own AEC env, their `resample` may be what redraws the moves handed in.
        is_ours = options.information_sets or isinstance(env, Converted)
        rewinds = self._redraws or (given and is_ours and not options.allow_peeking)
        in_rounds = isinstance(env, ParallelEnv) or bool(rewinds and collects_moves(env))
        simulate = functools.partial(self._simulate, Seat(env, player), redraw or None, in_rounds)
        if not (given or options.allow_peeking):
            refuse_hidden_information([env], env if in_rounds else None, bool(redraw))
        route, covered = self.options.route, hooks_cover_step(core)
        if route == "hooks" and covered is None:
            raise ValueError("route='hooks' needs an env with clone_state() and restore_state().")
        if route == "snapshot" or covered is None:
            return simulate(SnapshotCopies(core, Dice()))
        hooks = hook_copies(core, self._instance)
        proven = covered or (id(env), hooks.route) in self._rehearsed
        if route == "auto" and not proven:
            try:
                return simulate(SnapshotCopies(core, Dice()))
            except CopyError:
                pass  # the inherited hooks may yet pass their rehearsal
            finally:
                hooks.finish()  # a snapshot may have moved state that only the hooks reach
        return simulate(hooks)

    def _simulate(
        self, seat: Seat, redraw: Redraw | None, in_rounds: bool, copies: Copies
    ) -> Simulator:
        env, options = seat.env, self.options
        if not (options.resample or options.allow_peeking):  # it may hold envs besides its layers
            refuse_hidden_information(copies.envs, env if in_rounds else None, bool(redraw))
        how = copies, options.move_coding, options.num_move_codes, redraw
        simulator: EnvSimulator
        if isinstance(env, ParallelEnv):
            simulator = ParallelSimulator(seat, *how)
        elif in_rounds:
            simulator = CycleSimulator(seat, *how)
        elif isinstance(env, gymnasium.Env):
            simulator = GymSimulator(env, *how)
        else:
            simulator = AECSimulator(env, *how)
        key = id(env), copies.route
        if key not in self._rehearsed and rehearse(simulator):
            self._rehearsed[key] = env
        return simulator
