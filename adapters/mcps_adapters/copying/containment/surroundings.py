"""What the copies of an env have in place of the world around it, for the length of a search."""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeVar

from mcps_adapters.copying.chance import TORCH_GENERATOR, Dice, after_fork, global_generators
from mcps_adapters.copying.containment import guard, sinks
from mcps_adapters.copying.containment.drafts import Content, Drafts
from mcps_adapters.copying.containment.undoing import Note
from mcps_adapters.copying.containment.variables import PLAYING, STARTING, Reach, Variable
from mcps_adapters.copying.snapshot import Snapshot, allows_side_effects
from mcps_adapters.errors import CopyError

T = TypeVar("T")


class Footprint:
    """The variables that a kind of env can reach, and those that its steps are known to change."""

    def __init__(self, reach: Reach) -> None:
        self.reach = reach
        self.tried: set[str] = set()
        """The routes on which a trial has passed."""
        self.is_prepared = False
        """Whether a match has asked for the trial, which it does once."""
        self.is_measured = False
        """Whether a trial has found the variables below. If not, a change to any is the env's."""
        self.state: list[Variable] = []
        """They may be a part of the game, so each copy has values of its own."""
        self.growing: list[Variable] = []
        """Caches and logs, of which one value serves all the copies in a search."""

    def knows(self, variable: Variable) -> bool:
        return variable in self.state or variable in self.growing

    def add(self, variable: Variable, has_grown: bool) -> None:
        if not self.knows(variable):
            (self.growing if has_grown else self.state).append(variable)


class Outside(NamedTuple):
    """The part of a position that is not in the env's attributes."""

    values: list[Any]  # of the footprint's `state`
    files: dict[str, Content]


class Surroundings:
    """While these are held, the variables that steps change have the values of the copy in play.

    Without a footprint they do nothing, and copies act on the real world.
    """

    _lock = threading.RLock()  # a variable has one value, so threads must take turns
    _in_place: "Surroundings | None" = None  # whose values the variables have
    _holders: ClassVar[list["Surroundings"]] = []  # that have moved in, from the outermost on

    def __init__(self, footprint: Footprint | None = None) -> None:
        self.footprint, self.effects = footprint, guard.Effects()
        self._state = [*footprint.state] if footprint else []
        self._values: dict[Variable, object] = {}
        self._real: dict[Variable, object] = {}

    @classmethod
    def of_resets(cls, env: object) -> "Surroundings":
        """For code that also makes, resets or closes copies of an env."""
        reach = None if allows_side_effects(env) else Reach(env, PLAYING + STARTING)
        return cls(Footprint(reach) if reach and reach.code else None)

    @contextlib.contextmanager
    def held(self, dice: Dice) -> Iterator[None]:
        """Afterwards the variables and the global generators are as they were."""
        with contextlib.ExitStack() as stack:
            if self.footprint:
                self._hold(self.footprint, dice, stack)
            stack.enter_context(global_generators.borrowed(dice.lent))
            yield

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Run code of a copy. The surroundings must be held."""
        if self.footprint is None:
            return function(*arguments)
        if self._values and Surroundings._in_place is not self:  # games are searched in step
            self._move_in()
        running, effects = guard.running, self.effects
        outer, running.effects = running.effects, effects
        try:
            return function(*arguments)
        finally:
            running.effects = outer
            if effects.refusal:
                refusal, effects.refusal = effects.refusal, None
                raise refusal

    def contain(self, owner: object, names: Iterable[str]) -> None:
        """Have those of these methods that an object has run by `call`."""
        find, call = weakref.ref(owner), self.call  # a cycle would keep its copies alive

        def contained(method: Callable[..., T]) -> Callable[..., T]:
            return lambda *arguments: call(method, find(), *arguments)

        for name in names if self.footprint else ():
            if method := getattr(type(owner), name, None):
                setattr(owner, name, contained(method))

    def outside(self) -> Outside | None:
        """That of the copy in play, or before a search that of the real env."""
        if self._values:
            self._move_in()
        with Surroundings._lock if self._state else contextlib.nullcontext():
            values, files = [each.get() for each in self._state], self.effects.drafts.contents()
        return Outside(values, files) if values or files else None

    def go_to(self, outside: Outside | None) -> None:
        """Make a copy of what `outside` gave the one in play."""
        if self.footprint:
            self.effects.drafts = Drafts(outside and outside.files)
            if outside and outside.values:
                self._move_in(dict(zip(self._state, outside.values, strict=True)))

    @classmethod
    def call_outside(cls, function: Callable[..., T], *arguments: object) -> T:
        """Run the user's code, in the middle of a search, with the real values of the variables."""
        if not cls._holders or guard.running.effects or not cls._lock.acquire(blocking=False):
            return function(*arguments)  # no search of this thread has given them other values
        keepers = {each: holder._real for holder in cls._holders[::-1] for each in holder._real}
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
        """Raise if one of the variables in which the game may live has no copy."""
        for variable in self._state:
            _copy_of(variable, Dice(), lenient=False)

    def _hold(self, footprint: Footprint, dice: Dice, stack: contextlib.ExitStack) -> None:
        reach, self.effects.entropy = footprint.reach, dice.default
        if footprint.state or footprint.growing:  # or the notes might be of another search's values
            stack.enter_context(Surroundings._lock)
        variables = [each for each in reach.variables if each not in footprint.growing]
        notes = [Note(each, reach, notes_all=not footprint.is_measured) for each in variables]
        generators = [generator for note in notes for generator in note.generators]
        dice.borrow(generators + [TORCH_GENERATOR] * reach.uses_torch)
        if footprint.is_measured:  # copies get other values, so a change to these is the user's
            notes = [note for note in notes if note.variable not in self._state]
        stack.callback(_undo, footprint, notes)
        streams = [at for note in notes if note.variable not in self._state for at in note.streams]
        changing = dict.fromkeys([*streams, *footprint.state, *footprint.growing])
        shared = [variable for variable in changing if variable not in self._state]
        if shared or self._state or generators or reach.uses_torch:
            global_generators.note_use()
        if shared or self._state:
            stack.enter_context(Surroundings._lock)
            self._real = {variable: variable.get() for variable in (*shared, *self._state)}
            own = {variable: _for_all_copies(variable, dice) for variable in shared}
            stack.callback(self._move_out, self._real, Surroundings._in_place)
            Surroundings._holders.append(self)
            stack.callback(Surroundings._holders.remove, self)
            self._move_in(own)
        if not self.effects.is_instance:
            stack.callback(self.effects.remove_temporary_files)
        stack.callback(self.go_to, None)
        stack.enter_context(guard.stand_ins.held(reach.aliases))

    def _move_in(self, news: dict[Variable, object] | None = None) -> None:
        if (other := Surroundings._in_place) is not self:
            if other:
                other._values = {variable: variable.get() for variable in other._values}
            Surroundings._in_place = self
            _assign(self._values)
        if news:
            self._values |= news
            _assign(news)

    def _move_out(self, found: dict[Variable, object], outer: "Surroundings | None") -> None:
        self._move_in()
        _assign(found)
        Surroundings._in_place, self._values, self._real = None, {}, {}
        if outer and outer is not self:
            outer._move_in()


after_fork(lambda: setattr(Surroundings, "_lock", threading.RLock()))


def _assign(values: dict[Variable, object]) -> None:
    for variable, value in values.items():
        variable.set(value)


def _undo(footprint: Footprint, notes: list[Note]) -> None:
    """Put back what no rehearsal has seen change, and treat it from now on as one that had."""
    for note in notes:
        has_grown = note.has_grown()
        if note.undo():
            footprint.add(note.variable, has_grown)


def _for_all_copies(variable: Variable, dice: Dice) -> object:
    """The value that it has during a search. The user's other code still gets a real stream."""
    real = variable.get()
    try:
        own = _copy_of(variable, dice, lenient=True)
    except CopyError as error:
        if isinstance(real, Iterator):  # which does no harm unless a copy does use it
            return sinks.Switch(real, functools.partial(_refuse, str(error)))
        raise
    return sinks.Switch(real, lambda: own) if sinks.drops_writes(own) else own


def _refuse(message: str) -> NoReturn:
    raise guard.kept(CopyError(message))


def _copy_of(variable: Variable, dice: Dice, lenient: bool) -> object:
    try:
        snapshot = Snapshot([variable.get()], dice, lenient=lenient, copied=[variable.get()])
        if not any(isinstance(handle, Iterator) for handle in snapshot.handles):
            return snapshot.thaw()[0]
    except CopyError:
        pass
    raise CopyError(
        f"The env's steps change {variable.label}, a {type(variable.get()).__name__} that cannot "
        "be copied, and so would every playout. Keep plain data there instead. " + guard.ALLOW
    )
