"""Learning what an env's steps touch, by rehearsing it in a throw-away process.

Nothing that happens there reaches the user's process or files. What the trial finds is either
contained by `Surroundings` from then on, or the env is refused before any copy has moved here.
"""

import contextlib
import functools
import os
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mcps_adapters.copying.containment import libraries
from mcps_adapters.copying.containment.effects import refusal
from mcps_adapters.copying.containment.footprint import Footprint
from mcps_adapters.copying.containment.reach import Reach
from mcps_adapters.copying.containment.surroundings import Surroundings
from mcps_adapters.copying.containment.undoing import size_of
from mcps_adapters.copying.containment.variables import Variable
from mcps_adapters.copying.copies import (
    HOOKS,
    HookCopies,
    InstanceCopies,
    clone_state,
    native_attributes,
)
from mcps_adapters.copying.rehearsal import Divergence, rehearse
from mcps_adapters.copying.replaying import Replayable
from mcps_adapters.copying.snapshot import frozen_or_none
from mcps_adapters.errors import CopyError
from mcps_adapters.isolation import Attempt, Unfinished, attempts, is_inside, isolated, landlock
from mcps_adapters.python.envs import EnvSimulator
from mcps_adapters.reading.layers import Env, definer, name_of
from mcps_envs import GAME_OVER

_SECONDS = 15.0  # after which a trial is given up, and the env is rehearsed in this process
_IDLE_SECONDS = 4.0  # without any work, after which a fork counts as stuck
_EPISODES, _MOVES, _CPU_SECONDS = 3, 1_000, 0.15  # the most that is played to meet late effects
_LARGEST_IN_LIBRARY = 2**16  # bytes of a variable. A larger one is taken for a table.
_COMPARED_MOVES, _MOST_TRIALS = 8, 5
_HARMLESS = ("<stdout>", "<stderr>", "a temporary file")
_VERBS = {"write": "writes to", "remove": "removes", "connect": "connects to", "start": "starts"}

NewSimulator = Callable[[Surroundings], EnvSimulator]


class _Report(NamedTuple):
    """What a trial found. Variables go by their labels, which are the same in both processes."""

    state: set[str]
    growing: set[str]
    failure: str | None = None  # copies misbehaved, which containing more variables may cure
    refusal: str | None = None  # a side effect that cannot be contained
    is_rehearsed: bool = False
    is_finished: bool = True


def try_out(env: Env, footprint: Footprint, new_simulator: NewSimulator) -> bool:
    """Fill in the footprint, or raise `CopyError`. Return whether a whole rehearsal has passed.

    The trial is repeated with the variables that it has found contained, until it finds no more.
    """
    if is_inside():  # this agent is the opponent inside an env that is on trial itself
        return False
    state, growing = _labels(footprint.state), _labels(footprint.growing)
    for _ in range(_MOST_TRIALS):
        try:
            report = isolated(
                functools.partial(_trial, env, new_simulator, state, growing),
                _SECONDS,
                _IDLE_SECONDS,
            )
        except Unfinished:
            report = _Report(state, growing, is_finished=False)
        if report.refusal:
            raise CopyError(report.refusal)
        is_settled, state, growing = report.state == state, report.state, report.growing
        if is_settled and not (report.failure and growing):
            break
        if is_settled:  # what looked like a log is a part of the game
            state, growing = state | growing, set()
    if report.failure:
        raise CopyError(report.failure)
    _fill(footprint, state, growing)
    footprint.is_measured = report.is_finished
    return report.is_rehearsed


def _labels(variables: list[Variable]) -> set[str]:
    return {variable.label for variable in variables}


def _fill(footprint: Footprint, state: set[str], growing: set[str]) -> None:
    for label in sorted(state | growing):
        if ":" in label:
            footprint.reach.adopt(libraries.variable_of(label))
    variables = footprint.reach.variables
    footprint.state = [each for each in variables if each.label in state]
    footprint.growing = [each for each in variables if each.label in growing - state]


# All that follows runs in the throw-away process.


def _trial(env: Env, new_simulator: NewSimulator, state: set[str], growing: set[str]) -> _Report:
    _fill(footprint := Footprint(Reach(env)), state, growing)
    changes, failure, is_rehearsed = _Changes(footprint), None, False
    attempts()
    try:
        simulator = new_simulator(Surroundings(footprint))
        failure = _moves_real_env(env, simulator, changes)
        try:
            is_rehearsed = rehearse(simulator, lambda: _play_further(simulator, changes))
        except Divergence as error:
            failure = failure or str(error)
        except CopyError:
            raise
        except Exception as error:  # a rehearsal in the user's process will show it to them
            if "permission denied" in str(error).lower():
                raise refusal(f"writes a file from native code ({error})") from None
        for attempt in attempts():
            if _is_harmful(attempt, simulator):
                raise refusal(f"{_VERBS.get(attempt.verb, 'signals')} {attempt.target}")
    except CopyError as error:
        return _Report(state, growing, refusal=str(error))
    changes.record()
    return _Report(
        _labels(footprint.state), _labels(footprint.growing), failure, None, is_rehearsed
    )


class _Changes:
    """Finds the changed variables by comparing whole snapshots, which is too slow for a search."""

    def __init__(self, footprint: Footprint) -> None:
        self._footprint, variables = footprint, footprint.reach.variables
        self._before = {
            each: (frozen_or_none(each.get()), size_of(each.get())) for each in variables
        }

    def watch(self, calls: libraries.Calls) -> None:
        """From now on, compare the variables of these libraries' functions too."""
        for each in set(libraries.variables_in(calls, self._footprint.reach)) - self._before.keys():
            if (frozen := frozen_or_none(each.get())) and len(frozen) <= _LARGEST_IN_LIBRARY:
                self._before[each] = frozen, size_of(each.get())

    def record(self) -> None:
        for variable, (frozen, size) in self._before.items():
            if not self._footprint.knows(variable) and frozen_or_none(variable.get()) != frozen:
                self._footprint.add(variable, has_grown=size_of(variable.get()) > size)


def _play_further(simulator: EnvSimulator, changes: _Changes) -> None:
    """Many envs write a file or count a game only when an episode ends."""
    with libraries.watching() as calls:
        was_denied = _play(simulator, _COMPARED_MOVES, _CPU_SECONDS / 5)
    changes.watch(calls)
    was_denied |= _play(simulator, _MOVES, _CPU_SECONDS)
    changes.record()
    if was_denied:
        raise refusal("writes a file from native code")


def _play(simulator: EnvSimulator, moves: int, seconds: float) -> bool:
    """Make at least one random move. Return whether native code was denied a file in any."""
    rng, episodes, deadline = np.random.default_rng(0), 1, time.process_time() + seconds
    with contextlib.suppress(Exception):  # the search itself may never get as far as the error
        for _ in range(moves):
            if simulator.player == GAME_OVER:
                if (episodes := episodes + 1) > _EPISODES:
                    break
                simulator.take_up(simulator.copies.fresh(lambda: 0))
            action = int(rng.choice(simulator.legal_actions()))
            if landlock.is_denied(functools.partial(simulator.step, action)):
                return True
            if time.process_time() > deadline:
                break
    return False


def _is_harmful(attempt: Attempt, simulator: EnvSimulator) -> bool:
    verb, target, _ = attempt
    if target in _HARMLESS or target in simulator.copies.surroundings.effects.bystander_paths:
        return False
    if target.startswith("pipe:"):  # a second instance has an engine of its own
        return not isinstance(simulator.copies, InstanceCopies)
    is_real = os.path.lexists(target) and not target.startswith(tempfile.gettempdir())
    return verb != "remove" or is_real


def _moves_real_env(env: Env, simulator: EnvSimulator, changes: _Changes) -> str | None:
    """An error's text, if a copy's moves show in the state that the real env's hooks return."""
    copies = simulator.copies
    if copies.route != "hooks":
        return None
    shared = native_attributes(env) if isinstance(copies, HookCopies) else []
    is_moved = bool(shared) and isinstance(definer(env, *HOOKS), Replayable)  # a replay resets them
    if not is_moved:
        with contextlib.suppress(Exception), simulator.searching():  # the rehearsal reports errors
            is_moved = _shows_in_hooks(env, simulator)
            changes.record()
    if not is_moved:
        return None
    what = f"its attribute {', '.join(shared)}" if shared else "native or global state"
    why = f" {copies.why_no_instance}" if shared and isinstance(copies, HookCopies) else ""
    return (
        f"Playouts would step the real {name_of(env)}, as its copies share {what} with it.{why} If "
        "restore_state() brings back all that matters, set env.unwrapped.allow_side_effects = True."
    )


def _shows_in_hooks(env: Env, simulator: EnvSimulator) -> bool:
    copies, rng = simulator.copies, np.random.default_rng(0)

    def real_state() -> bytes | None:
        copies.dice.reseed(lambda: 0)  # as hooks may save the global generators
        return Surroundings.call_outside(lambda: frozen_or_none(clone_state(env)))

    if (before := real_state()) != real_state():
        return False
    simulator.take_up(copies.fresh(lambda: 0))
    for _ in range(_COMPARED_MOVES):
        if simulator.player != GAME_OVER:
            simulator.step(int(rng.choice(simulator.legal_actions())))
            if real_state() != before:
                return True
    return False
