"""The two sources of private copies of an env: a snapshot of all of it, or its own hooks."""

from collections.abc import Callable
from typing import Any

from mcps_adapters.chance import Dice
from mcps_adapters.layers import definer, layers
from mcps_adapters.snapshot import WRITE_HOOKS, Snapshot

HOOKS = ("clone_state", "restore_state")
_CHECKED_RESTORES = 16  # of each search


class SnapshotCopies:
    route = "snapshot"
    advice = (
        "The env may keep state in a global, a class attribute or native code, which its copies "
        f"share with it: reset it before you play on. {WRITE_HOOKS}"
    )

    def __init__(self, env: Any, dice: Dice) -> None:
        self.dice, self._snapshot, self._seeded = dice, Snapshot(env, dice), False
        self.envs = self._snapshot.envs

    def fresh(self, seed: Callable[[], int]) -> Any:
        """The env as it was, with randomness of its own."""
        if not self._seeded:  # once is enough, as all copies draw from the same dice
            self.dice.reseed(seed)
            self._seeded = True
        return self._snapshot.thaw()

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

    def __init__(self, env: Any, dice: Dice) -> None:
        core = definer(env, *HOOKS)
        self.dice, self._root = dice, core.clone_state()
        # The state is thawed for each playout, so that hooks need not guard against aliasing.
        self._state = Snapshot(self._root, dice, lenient=True)
        inner = tuple(layers(core))
        self._whole = Snapshot((env, *inner), dice, lenient=True)
        _, *doubles = self._whole.thaw()
        self._double = doubles[0]
        self._wrappers = Snapshot(env, dice, dict(zip(map(id, inner), doubles, strict=True)))
        self.envs = self._whole.envs
        self._makes_generators = True  # until a restore shows otherwise
        self._restores, self._looks = 0, set[bytes]()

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
        if len(self._looks) <= 1:
            self._double.restore_state(self._state.thaw())
            self._restores += 1
            if self._restores <= _CHECKED_RESTORES:
                self._looks.add(Snapshot(self._double, Dice(), lenient=True).frozen)
        return len(self._looks) == 1

    def finish(self) -> None:
        self._double.restore_state(self._root)


Copies = SnapshotCopies | HookCopies


def hooks_cover_step(env: Any) -> bool | None:
    """Whether the hooks were written for this `step` and not a base's, or `None` without hooks."""
    if (layer := definer(env, *HOOKS)) is None:
        return None
    scopes = map(vars, (layer, *type(layer).__mro__))
    return "clone_state" in next(s for s in scopes if "clone_state" in s or "step" in s)
