"""The sources of private copies of an env: a snapshot of all of it, or its own hooks."""

import contextlib
import io
import threading
from collections.abc import Callable, Iterator
from typing import Any

from mcps_adapters.copying.chance import Dice
from mcps_adapters.copying.containment.surroundings import Surroundings
from mcps_adapters.copying.instances import Instance, SecondInstance, records_its_arguments
from mcps_adapters.copying.snapshot import WRITE_HOOKS, Snapshot, hide_and_seed, key_of, uncopyable
from mcps_adapters.errors import CopyError
from mcps_adapters.reading.layers import Env, base_of, definer, layers

HOOKS = ("clone_state", "restore_state")
_FIRST_CHECKS, _CHECK_EVERY = 16, 64  # which restores of a search are compared
_HOLD_NO_GAME = (io.IOBase, type(threading.Lock()), type(threading.RLock()))
_NOT_RECORDED = (
    "The planner would step a second instance, if gymnasium.make or EzPickle had recorded the "
    "arguments to make one with."
)


class _Source:
    """Its copies may be made and played only during `searching`, and one at a time."""

    def __init__(self, dice: Dice, surroundings: Surroundings | None) -> None:
        self.dice, self.surroundings = dice, surroundings or Surroundings()

    @contextlib.contextmanager
    def searching(self) -> Iterator[None]:
        with self.surroundings.held(self.dice):
            try:
                yield
            finally:
                self.surroundings.call(self.finish)

    def finish(self) -> None:
        raise NotImplementedError


class SnapshotCopies(_Source):
    route = "snapshot"
    advice = (
        "The env may keep state where its copies cannot follow, such as in native code. "
        + WRITE_HOOKS.format("the env")
    )

    def __init__(self, env: Env, dice: Dice, surroundings: Surroundings | None = None) -> None:
        super().__init__(dice, surroundings)
        # They are frozen together, as an attribute and a global may be one object.
        outside = self.surroundings.outside()
        self._snapshot = Snapshot((env, outside), dice, copied=outside.values if outside else ())
        self.envs, self._seeded = self._snapshot.envs, False

    def fresh(self, seed: Callable[[], int]) -> Any:
        """The env as it was, with randomness of its own."""
        if not self._seeded:  # once is enough, as all copies draw from the same dice
            self.dice.reseed(seed)
            self._seeded = True
        env, outside = self.surroundings.call(self._snapshot.thaw)
        self.surroundings.go_to(outside)
        return env

    def of(self, copy: Env) -> "SnapshotCopies":
        """Copies of the one of these copies that is in play."""
        return SnapshotCopies(copy, self.dice, self.surroundings)

    def finish(self) -> None:
        self._seeded = False


class _Hooked(_Source):
    route = "hooks"
    advice = (
        "clone_state() must return, and restore_state() bring back, all that step() changes in "
        "objects that cannot be copied."
    )

    def __init__(self, dice: Dice, surroundings: Surroundings | None) -> None:
        super().__init__(dice, surroundings)
        outside = self.surroundings.outside()
        self._outside = outside and Snapshot(outside, dice, lenient=True, copied=outside.values)

    def fresh(self, seed: Callable[[], int]) -> Any:
        self.surroundings.go_to(self._outside.thaw() if self._outside else None)
        return self.surroundings.call(self._fresh, seed)

    def _fresh(self, seed: Callable[[], int]) -> Any:
        raise NotImplementedError


class HookCopies(_Hooked):
    """Restores a double of the layer that has the hooks, inside a snapshot of its wrappers.

    The real env is never stepped, but it may share with its double what only the hooks can copy.
    If the hooks are seen to leave an attribute changed, each playout gets a new double.
    """

    why_no_instance = _NOT_RECORDED

    def __init__(
        self, env: Env, dice: Dice, state: object, surroundings: Surroundings | None = None
    ) -> None:
        super().__init__(dice, surroundings)
        core = definer(env, *HOOKS)
        self._root = state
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

    def _fresh(self, seed: Callable[[], int]) -> Any:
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
        state = self.surroundings.call(clone_state, copy)
        return HookCopies(copy, self.dice, state, self.surroundings)

    def finish(self) -> None:
        self._double.restore_state(self._root)


class InstanceCopies(_Hooked):
    """Restores a second instance of an env that holds native objects, such as an emulator.

    The hooks restore the attributes in `native`. All others, and the wrappers, are snapshotted.
    """

    def __init__(
        self,
        env: Env,
        dice: Dice,
        state: object,
        instance: Instance,
        native: list[str],
        surroundings: Surroundings | None,
    ) -> None:
        super().__init__(dice, surroundings)
        base, second = base_of(env), instance.env
        self._instance, self._second, self._native = instance, second, native
        own = {name: vars(second)[name] for name in native if name in vars(second)}
        given = {id(vars(base)[name]): own[name] for name in own} | {id(base): second}
        plain = {name: value for name, value in vars(base).items() if name not in own}
        self._state = Snapshot(state, dice, given, lenient=True)
        self._whole = Snapshot((env, definer(env, *HOOKS), plain), dice, given, lenient=True)
        self._own = list(own)
        self.envs = [*self._whole.envs, base]

    def _fresh(self, seed: Callable[[], int]) -> Any:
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
        state, around = self.surroundings.call(clone_state, copy), self.surroundings
        return InstanceCopies(copy, self.dice, state, self._instance, self._native, around)

    def finish(self) -> None:
        self._restore()  # the hooks may also reach a global, which the instances share


Copies = SnapshotCopies | HookCopies | InstanceCopies


def hook_copies(
    env: Env, instance: SecondInstance, surroundings: Surroundings | None = None
) -> HookCopies | InstanceCopies:
    """Copies by the env's hooks, in a second instance if it needs one and one can be made."""
    base, state = base_of(env), clone_state(env)  # first, as a new instance may reset a global
    if records_its_arguments(base) and (native := native_attributes(env)):
        if second := instance.of(base):
            return InstanceCopies(env, Dice(), state, second, native, surroundings)
        copies = HookCopies(env, Dice(), state, surroundings)
        copies.why_no_instance = f"A second instance cannot be made ({instance.failure})."
        return copies
    return HookCopies(env, Dice(), state, surroundings)


def native_attributes(env: Env) -> list[str]:
    """Those of the innermost env that have no copy, unless all they hold is locks and files."""
    *_, base = stack = list(layers(env))
    outside = {id(layer): layer for layer in stack}
    handles = {name: _handles(value, outside) for name, value in vars(base).items()}
    if all(isinstance(each, _HOLD_NO_GAME) for found in handles.values() for each in found):
        return []
    return [name for name, found in handles.items() if found]


def state_key(copy: Env, copies: Copies) -> bytes | None:
    """Bytes for the whole state of the copy in play, wrappers included, if it can be pickled."""
    values, files = copies.surroundings.outside() or ([], {})
    outside = values, {path: each.data for path, each in files.items() if not each.is_appended}
    if copies.route == "snapshot":
        return key_of((copy, outside), copies.dice, {}, values)
    hooked = dict.fromkeys(map(id, layers(definer(copy, *HOOKS))))
    state = copies.surroundings.call(clone_state, copy)
    return key_of((copy, state, outside), copies.dice, hooked, values)


def clone_state(env: Env) -> Any:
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
