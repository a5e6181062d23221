"""The sources of private copies of an env: a snapshot of all of it, or its own hooks."""

import io
import threading
from collections.abc import Callable
from typing import Any

from mcps_adapters.copying.chance import Dice
from mcps_adapters.copying.instances import SecondInstance, records_its_arguments
from mcps_adapters.copying.snapshot import WRITE_HOOKS, Snapshot, hide_and_seed, key_of, uncopyable
from mcps_adapters.errors import CopyError
from mcps_adapters.reading.layers import Env, base_of, definer, layers

HOOKS = ("clone_state", "restore_state")
_FIRST_CHECKS, _CHECK_EVERY = 16, 64  # which restores of a search are compared
_HOLD_NO_GAME = (io.IOBase, type(threading.Lock()), type(threading.RLock()))


class SnapshotCopies:
    route = "snapshot"
    advice = (
        "The env may keep state in a global, a class attribute or native code, which its copies "
        f"share with it: reset it before you play on. {WRITE_HOOKS.format('the env')}"
    )

    def __init__(self, env: Env, dice: Dice) -> None:
        self.dice, self._snapshot, self._seeded = dice, Snapshot(env, dice), False
        self.envs = self._snapshot.envs

    def fresh(self, seed: Callable[[], int]) -> Any:
        """The env as it was, with randomness of its own."""
        if not self._seeded:  # once is enough, as all copies draw from the same dice
            self.dice.reseed(seed)
            self._seeded = True
        return self._snapshot.thaw()

    def of(self, copy: Env) -> "SnapshotCopies":
        """Copies of one of these copies."""
        return SnapshotCopies(copy, self.dice)

    def finish(self) -> None:
        self._seeded = False


class HookCopies:
    """Restores a double of the layer that has the hooks, inside a snapshot of its wrappers.

    The real env is never stepped, but it may share with its double what only the hooks can copy.
    If the hooks are seen to leave an attribute changed, each playout gets a new double.
    """

    route = "hooks"
    advice = (
        "clone_state() must return, and restore_state() bring back, all that step() changes "
        "outside the env's attributes or in objects that cannot be copied."
    )

    def __init__(self, env: Env, dice: Dice, state: object) -> None:
        core = definer(env, *HOOKS)
        self.dice, self._root = dice, state
        # The state is thawed for each playout, so that hooks need not guard against aliasing.
        self._state = Snapshot(self._root, dice, lenient=True)
        inner = tuple(layers(core))
        self._shared: dict[int, Any] = {}
        try:
            self._whole = Snapshot((env, *inner), dice, lenient=True)
            _, *doubles = self._whole.thaw()
        except CopyError:
            stuck = [vars(layer)[name] for layer, name in uncopyable(core, {}, lenient=True)]
            self._shared = {id(value): value for value in stuck}
            self._whole = Snapshot((env, *inner), dice, self._shared, lenient=True)
            _, *doubles = self._whole.thaw()
        self._double = doubles[0]
        self._wrappers = Snapshot(env, dice, dict(zip(map(id, inner), doubles, strict=True)))
        self.envs = self._whole.envs
        self._makes_generators = True  # until a restore shows otherwise
        self._restores, self._restored = 0, set[bytes]()

    def fresh(self, seed: Callable[[], int]) -> Any:
        if self._restores_all():
            env, double = self._wrappers.thaw(), self._double
        else:
            env, double, *_ = self._whole.thaw()
            double.restore_state(self._state.thaw())
        restored = self.dice.strangers_in(double) if self._makes_generators else []
        self._makes_generators = bool(restored)
        self.dice.reseed(seed, restored)  # the hooks may have brought back the real dice
        return env

    def _restores_all(self) -> bool:
        """Restore the double, unless that has ever left it other than the first time."""
        if len(self._restored) <= 1:
            self._double.restore_state(self._state.thaw())
            self._restores += 1
            if self._restores <= _FIRST_CHECKS or self._restores % _CHECK_EVERY == 0:
                self._restored.add(
                    Snapshot(self._double, Dice(), self._shared, lenient=True).frozen
                )
        return len(self._restored) == 1

    def of(self, copy: Env) -> "HookCopies":
        return HookCopies(copy, self.dice, _clone(copy))

    def finish(self) -> None:
        self._double.restore_state(self._root)


class InstanceCopies:
    """Restores a second instance of an env that holds native objects, such as an emulator.

    The hooks restore the attributes in `native`. All others, and the wrappers, are snapshotted.
    """

    route, advice = HookCopies.route, HookCopies.advice

    def __init__(self, env: Env, dice: Dice, state: object, second: Env, native: list[str]) -> None:
        base = base_of(env)
        self.dice, self._second, self._native = dice, second, native
        own = {name: vars(second)[name] for name in native if name in vars(second)}
        given = {id(vars(base)[name]): own[name] for name in own} | {id(base): second}
        plain = {name: value for name, value in vars(base).items() if name not in own}
        self._state = Snapshot(state, dice, given, lenient=True)
        self._whole = Snapshot((env, definer(env, *HOOKS), plain), dice, given, lenient=True)
        self._own = list(own)
        self.envs = [*self._whole.envs, base]

    def fresh(self, seed: Callable[[], int]) -> Any:
        env = self._restore()
        self.dice.reseed(seed, self.dice.strangers_in(env))
        return env

    def _restore(self) -> Any:
        env, core, plain = self._whole.thaw()
        attributes = vars(self._second)
        own = {name: attributes[name] for name in self._own}
        attributes.clear()
        attributes.update(plain, **own)
        hide_and_seed(self._second, self.dice.default)
        core.restore_state(self._state.thaw())
        return env

    def of(self, copy: Env) -> "InstanceCopies":
        return InstanceCopies(copy, self.dice, _clone(copy), self._second, self._native)

    def finish(self) -> None:
        self._restore()  # the hooks may also reach a global, which the instances share


Copies = SnapshotCopies | HookCopies | InstanceCopies


def hook_copies(env: Env, instance: SecondInstance) -> HookCopies | InstanceCopies:
    """Copies by the env's hooks, in a second instance if it needs one and one can be made."""
    *_, base = stack = list(layers(env))
    state = _clone(env)  # first, as a new instance may reset a global that the hooks cover
    if records_its_arguments(base):
        outside = {id(layer): layer for layer in stack}
        handles = {name: _handles(value, outside) for name, value in vars(base).items()}
        if not all(isinstance(each, _HOLD_NO_GAME) for found in handles.values() for each in found):
            native = [name for name, found in handles.items() if found]
            if (second := instance.of(base)) is not None:
                return InstanceCopies(env, Dice(), state, second, native)
    return HookCopies(env, Dice(), state)


def state_key(copy: Env, copies: Copies) -> bytes | None:
    """Bytes for the whole state of one of the copies, wrappers included, if it can be pickled."""
    if copies.route == "snapshot":
        return key_of(copy, copies.dice, {})
    hooked = dict.fromkeys(map(id, layers(definer(copy, *HOOKS))))
    return key_of((copy, _clone(copy)), copies.dice, hooked)


def _clone(env: Env) -> Any:
    return definer(env, *HOOKS).clone_state()


def _handles(value: object, given: dict[int, Any]) -> list[Any]:
    """What `value` holds that cannot be copied."""
    try:
        snapshot = Snapshot([value], Dice(), given, lenient=True)
        snapshot.thaw()
    except CopyError:
        return [value]
    return snapshot.handles


def hooks_cover_step(env: Env) -> bool | None:
    """Whether the hooks were written for this `step` and not a base's, or `None` without hooks."""
    if (layer := definer(env, *HOOKS)) is None:
        return None
    scopes = map(vars, (layer, *type(layer).__mro__))
    return "clone_state" in next(s for s in scopes if "clone_state" in s or "step" in s)
