"""What the copies of an env have in place of the world around it, for the length of a search."""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeVar

from mcps_adapters.copying.chance import TORCH_GENERATOR, Dice, after_fork, global_generators
from mcps_adapters.copying.containment import sinks
from mcps_adapters.copying.containment.effects import ALLOW, Effects, recorded, running
from mcps_adapters.copying.containment.footprint import Footprint
from mcps_adapters.copying.containment.memory_files import Content, MemoryFiles
from mcps_adapters.copying.containment.patching import patches
from mcps_adapters.copying.containment.reach import PLAYING, STARTING, Reach
from mcps_adapters.copying.containment.threads import check_threads
from mcps_adapters.copying.containment.undoing import Backup
from mcps_adapters.copying.containment.variables import Variable
from mcps_adapters.copying.snapshot import Snapshot, allows_side_effects
from mcps_adapters.errors import CopyError

T = TypeVar("T")


class Outside(NamedTuple):
    """The part of a position that is not in the env's attributes."""

    values: list[Any]  # of the footprint's `state`
    files: dict[str, Content]


class Surroundings:
    """While these are held, the variables that steps change have the values of the copy in play.

    Without a footprint they do nothing, and copies act on the real world.
    """

    _lock = threading.RLock()  # a variable has one value, so threads must take turns
    _active: "Surroundings | None" = None  # the one whose values the variables have now
    _entered: ClassVar[list["Surroundings"]] = []  # nested searches, the outermost first

    def __init__(self, footprint: Footprint | None = None) -> None:
        self.footprint, self.effects = footprint, Effects()
        self._state = [*footprint.state] if footprint else []
        self._values: dict[Variable, object] = {}  # for its copies, kept while another is active
        self._real: dict[Variable, object] = {}  # to put back after the search

    @classmethod
    def of_resets(cls, env: object) -> "Surroundings":
        """For code that also makes, resets or closes copies of an env."""
        reach = None if allows_side_effects(env) else Reach(env, PLAYING + STARTING)
        return cls(Footprint(reach) if reach and reach.code else None)

    @contextlib.contextmanager
    def held(self, dice: Dice) -> Iterator[None]:
        """Hold them for a search, after which variables and global generators are as they were."""
        with contextlib.ExitStack() as stack:
            if self.footprint:
                self._hold(self.footprint, dice, stack)
            stack.enter_context(global_generators.borrowed(dice.lent))
            yield

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Run code of a copy. The surroundings must be held."""
        if self.footprint is None:
            return function(*arguments)
        if self._values and Surroundings._active is not self:  # searches may take turns
            self._activate()
        effects = self.effects
        outer, running.effects = running.effects, effects
        try:
            return function(*arguments)
        finally:
            running.effects = outer
            if effects.refusal:
                refusal, effects.refusal = effects.refusal, None
                raise refusal

    def contain(self, owner: object, names: Iterable[str]) -> None:
        """Make the owner's methods with these names run through `call`."""
        find, call = weakref.ref(owner), self.call  # a cycle would keep its copies alive

        def contained(method: Callable[..., T]) -> Callable[..., T]:
            return lambda *arguments: call(method, find(), *arguments)

        for name in names if self.footprint else ():
            if method := getattr(type(owner), name, None):
                setattr(owner, name, contained(method))

    def outside(self) -> Outside | None:
        """The variables and files of the copy in play, or before a search those of the real env."""
        if self._values:
            self._activate()
        with Surroundings._lock if self._state else contextlib.nullcontext():
            values, files = [each.get() for each in self._state], self.effects.files.contents()
        return Outside(values, files) if values or files else None

    def go_to(self, outside: Outside | None) -> None:
        """Put these variables and files in play. They must be a copy of what `outside` returned."""
        if self.footprint:
            self.effects.files = MemoryFiles(outside and outside.files)
            if outside and outside.values:
                self._activate(dict(zip(self._state, outside.values, strict=True)))

    @classmethod
    def call_outside(cls, function: Callable[..., T], *arguments: object) -> T:
        """Run the user's code, in the middle of a search, with the real values of the variables."""
        if not cls._entered or running.effects or not cls._lock.acquire(blocking=False):
            return function(*arguments)  # no search of this thread has given them other values
        keepers = {each: holder._real for holder in cls._entered[::-1] for each in holder._real}
        of_copies = {variable: variable.get() for variable in keepers}
        try:
            _assign({variable: real[variable] for variable, real in keepers.items()})
            try:
                return function(*arguments)
            finally:
                for variable, real in keepers.items():
                    real[variable] = variable.get()
        finally:
            _assign(of_copies)
            cls._lock.release()

    def check_state(self) -> None:
        """Raise `CopyError` if a variable that may be a part of the game cannot be copied."""
        for variable in self._state:
            _copy_of(variable, Dice(), lenient=False)

    def _hold(self, footprint: Footprint, dice: Dice, stack: contextlib.ExitStack) -> None:
        reach, self.effects.entropy = footprint.reach, dice.default
        if footprint.state or footprint.growing:  # so as not to save another search's values
            stack.enter_context(Surroundings._lock)
            check_threads(footprint)  # only now, when no other thread is stepping a copy
        variables = [each for each in reach.variables if each not in footprint.growing]
        backups = [Backup(each, reach, saves_all=not footprint.is_measured) for each in variables]
        generators = [generator for backup in backups for generator in backup.generators]
        dice.borrow(generators + [TORCH_GENERATOR] * reach.uses_torch)
        others = [backup for backup in backups if backup.variable not in self._state]
        # Copies get other values for the state, so after a trial a change to it is the user's.
        stack.callback(_undo, footprint, others if footprint.is_measured else backups)
        streams = [place for backup in others for place in backup.streams]
        changing = dict.fromkeys([*streams, *footprint.state, *footprint.growing])
        shared = [variable for variable in changing if variable not in self._state]
        if shared or self._state or generators or reach.uses_torch:
            global_generators.note_use()
        if shared or self._state:
            self._take_over(shared, dice, stack)
        if not self.effects.is_second_instance:
            stack.callback(self.effects.remove_temporary_files)
        stack.callback(self.go_to, None)
        stack.enter_context(patches.held(reach.aliases))

    def _take_over(self, shared: list[Variable], dice: Dice, stack: contextlib.ExitStack) -> None:
        """Set the real values aside until the stack closes. All copies share those of `shared`."""
        stack.enter_context(Surroundings._lock)
        self._real = {variable: variable.get() for variable in (*shared, *self._state)}
        own = {variable: _shared_value(variable, dice) for variable in shared}
        stack.callback(self._deactivate, self._real, Surroundings._active)
        Surroundings._entered.append(self)
        stack.callback(Surroundings._entered.remove, self)
        self._activate(own)

    def _activate(self, new_values: dict[Variable, object] | None = None) -> None:
        """Give the variables the values of this search, and keep those of the one before."""
        if (other := Surroundings._active) is not self:
            if other:
                other._values = {variable: variable.get() for variable in other._values}
            Surroundings._active = self
            _assign(self._values)
        if new_values:
            self._values |= new_values
            _assign(new_values)

    def _deactivate(self, real: dict[Variable, object], outer: "Surroundings | None") -> None:
        self._activate()
        _assign(real)
        Surroundings._active, self._values, self._real = None, {}, {}
        if outer and outer is not self:
            outer._activate()


after_fork(lambda: setattr(Surroundings, "_lock", threading.RLock()))


def _assign(values: dict[Variable, object]) -> None:
    for variable, value in values.items():
        variable.set(value)


def _undo(footprint: Footprint, backups: list[Backup]) -> None:
    """Undo the changes that no trial has foreseen, and add their variables to the footprint."""
    for backup in backups:
        has_grown = backup.has_grown()
        if backup.undo():
            footprint.add(backup.variable, has_grown)


def _shared_value(variable: Variable, dice: Dice) -> object:
    """One value for all copies in a search. The user's other code still gets a real stream."""
    real = variable.get()
    try:
        own = _copy_of(variable, dice, lenient=True)
    except CopyError as error:
        if isinstance(real, Iterator):  # it is refused only if a copy does use it
            return sinks.Proxy(real, functools.partial(_refuse, str(error)))
        raise
    return sinks.Proxy(real, lambda: own) if sinks.drops_writes(own) else own


def _refuse(message: str) -> NoReturn:
    raise recorded(CopyError(message))


def _copy_of(variable: Variable, dice: Dice, lenient: bool) -> object:
    try:
        snapshot = Snapshot([variable.get()], dice, lenient=lenient, copied=[variable.get()])
        if not any(isinstance(handle, Iterator) for handle in snapshot.handles):
            return snapshot.thaw()[0]
    except CopyError:
        pass
    raise CopyError(
        f"The env's steps change {variable.label}, a {type(variable.get()).__name__} that cannot "
        "be copied, and so would every playout. Keep plain data there instead. " + ALLOW
    )
