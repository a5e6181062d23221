"""Finding the variables outside an env that its code can reach.

They are the globals, class attributes and closure cells that `step` names, or that the functions do
which it may call. The search goes by names alone, and so finds more than any game would touch.
"""

import dis
import functools
import gc
import inspect
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum
from logging import Logger
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from mcps_adapters.copying.containment import sinks
from mcps_adapters.reading.layers import through_conversions
from mcps_envs.native.internals import CPUDispatcher

PLAYING = (
    *("step", "observe", "last", "action_masks", "move_code", "resample_hidden"),
    *("clone_state", "restore_state", "observation", "action", "reward"),
)
STARTING = ("__init__", "reset", "close")
_KNOWN = {"gymnasium", "pettingzoo", "mcps_adapters", "mcps_agents", "mcps_envs"}
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_MOST_OBJECTS = 20_000  # in one value, among which code is looked for
_STORES = re.compile(r"(STORE|DELETE)_(ATTR|DEREF|GLOBAL|SLICE|SUBSCR)")
_MUTATORS = frozenset(
    {"add", "append", "appendleft", "clear", "discard", "extend", "fill", "insert", "pop"}
    | {"popitem", "popleft", "remove", "reverse", "rotate", "setdefault", "sort", "update"}
)


class Unset(Enum):
    UNSET = 0


UNSET = Unset.UNSET
"""The value of a variable that does not exist."""


class Variable:
    """A name in a module, a class or a function, or else the content of a cell."""

    def __init__(self, owner: Any, name: str, label: str) -> None:
        self.owner, self.name, self.label = owner, name, label
        self._is_slot = isinstance(owner, CellType) or name == "__defaults__"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variable) and self.owner is other.owner and self.name == other.name

    def __hash__(self) -> int:
        return hash((id(self.owner), self.name))

    def get(self) -> Any:
        if not self._is_slot:
            return vars(self.owner).get(self.name, UNSET)
        try:
            return getattr(self.owner, self.name)
        except ValueError:  # an empty cell
            return UNSET

    def set(self, value: object) -> None:
        if value is not UNSET:
            setattr(self.owner, self.name, value)
        elif self.get() is not UNSET:
            delattr(self.owner, self.name)


class Item(Variable):
    """An entry of a dict, which may be the `__dict__` of an object."""

    def get(self) -> Any:
        return self.owner.get(self.name, UNSET)

    def set(self, value: object) -> None:
        if value is UNSET:
            self.owner.pop(self.name, None)
        else:
            self.owner[self.name] = value


class _Names(NamedTuple):
    globals: frozenset[str]
    attributes: frozenset[str]
    stored: frozenset[str]  # the attributes that it sets on something else than `self`
    prefixes: tuple[str, ...]  # of the names that it may build for `getattr`
    written: frozenset[str]  # see `_written_in`


class Reach:
    """What the methods of an env that have these `names` can reach."""

    def __init__(self, env: object, names: Iterable[str] = PLAYING) -> None:
        stack = list(through_conversions(env))
        self._layers = {base for layer in stack for base in type(layer).__mro__}
        self._packages = {_package(kind.__module__) for kind in self._layers} - _KNOWN
        self._packages -= sys.stdlib_module_names - {"__main__"}
        self._names, self._stored, self._prefixes = set(names), set[str](), set[str]()
        self._seen: dict[int, object] = {}
        self._scopes: list[type | ModuleType | FunctionType] = []
        self._found: dict[Variable, str] = {}  # each with its name in the code
        self._written = {"__defaults__"}
        self.code: set[type | CodeType] = set()
        """The classes and functions that are the user's or of the env's package."""
        self.aliases: list[tuple[Any, str]] = []
        """The globals that hold other people's functions."""
        self.uses_torch = False
        self._look_into(env)
        known = None
        while known != (known := (len(self._names), len(self._seen), len(self._prefixes))):
            for scope in self._scopes[:]:
                self._look_up(scope)
        self.variables = list(self._found)
        self._seen.clear()

    def is_own(self, kind: type) -> bool:
        return kind in self.code or kind is SimpleNamespace

    def is_named(self, attribute: str) -> bool:
        return attribute in self._names or attribute.startswith(tuple(self._prefixes))

    def is_written(self, variable: Variable) -> bool:
        """Whether the code plainly assigns to it, or changes its value in place."""
        name, is_of_class = self._found[variable], isinstance(variable.owner, type)
        return name in self._written or (is_of_class and self.is_written_attribute(name))

    def is_written_attribute(self, name: str) -> bool:
        return f".{name}" in self._written

    def _is_own(self, module: str | None) -> bool:
        package = _package(module)
        return package in self._packages or (package not in _KNOWN and _is_users(package))

    def _look_into(self, root: object) -> None:
        """Follow the code that an object holds, and that of its parts."""
        level, count = [root], 0
        while level and count < _MOST_OBJECTS:
            holders = []
            for value in filter(gc.is_tracked, level):
                if id(value) not in self._seen:
                    self._seen[id(value)], count = value, count + 1
                    kind: Any = type(value)
                    if issubclass(kind, type | ModuleType | FunctionType):
                        self._follow(value)
                    elif not (issubclass(kind, CPUDispatcher | Logger) or sinks.is_outlet(kind)):
                        holders.append(value)
            level = gc.get_referents(*holders)

    def _follow(self, code: Any) -> None:
        if isinstance(code, ModuleType):
            self._scopes += [code] * self._is_own(code.__name__)
        elif isinstance(code, FunctionType):
            self._follow_function(code)
        elif self._is_own(getattr(code, "__module__", "builtins")) and not issubclass(code, Enum):
            self.code.add(code)
            self._scopes.append(code)
            self._look_into([*code.__mro__])
            # Copies share these as constants, so an attribute may lead to them too.
            module = sys.modules.get(code.__module__)
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if name.isupper() and type(value) is code:
                    self._add(Variable(module, name, f"{code.__module__}.{name}"))

    def _follow_function(self, function: FunctionType) -> None:
        scope, code = function.__globals__, function.__code__
        if not self._is_own(home := scope.get("__name__")):
            self._look_into([getattr(function, "__wrapped__", None)])
            return
        self.code.add(code)
        self._scopes.append(function)
        names = _names_in(code)
        self._names |= names.attributes
        self._stored |= names.stored
        self._written |= names.written
        self._prefixes.update(names.prefixes)
        module: object = sys.modules.get(home or "")
        module = module if module and vars(module) is scope else _Globals(scope)
        for name in sorted(names.globals):
            self._add(Variable(module, name, f"{home}.{name}"))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            label = f"{name}, which {code.co_qualname} encloses"
            self._add(Variable(cell, "cell_contents", label), name)
        if any(isinstance(each, list | dict | set) for each in function.__defaults__ or ()):
            self._add(Variable(function, "__defaults__", f"a default of {code.co_qualname}"))

    def _look_up(self, scope: Any) -> None:
        """Follow the members that the code found so far may name."""
        is_class, prefixes = isinstance(scope, type), tuple(self._prefixes)
        for name, value in list(vars(scope).items()):
            is_special = name.startswith("__")
            if name in self._names or name.startswith(prefixes):
                if is_special:
                    self._look_into(value if isinstance(value, FunctionType) else None)
                else:
                    self._add(Variable(scope, name, f"{scope.__name__}.{name}"))
            elif is_special and is_class and isinstance(value, FunctionType):
                self._look_into(None if scope in self._layers else value)
        for name in sorted(self._stored - vars(scope).keys()):
            if not (name.startswith("__") or isinstance(scope, FunctionType)):
                self._add(Variable(scope, name, f"{scope.__name__}.{name}"))

    def _add(self, variable: Variable, name: str | None = None) -> None:
        if variable in self._found:
            return
        self._look_into(value := variable.get())
        self.uses_torch |= value is sys.modules.get("torch", self)
        if not _is_code(value):
            if value is not UNSET or not hasattr(sys.modules["builtins"], variable.name):
                self._found[variable] = name or variable.name
        elif inspect.isroutine(value) and isinstance(variable.owner, ModuleType):
            self.aliases.append((variable.owner, variable.name))


class _Globals:
    """The globals of code that has no module, such as that which `exec` ran."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.__dict__ = scope


def _is_code(value: object) -> bool:
    kind = type(value)
    is_member = hasattr(kind, "__get__")  # a function, a property, a slot or a cached method
    return is_member or issubclass(kind, type | ModuleType | type(len) | Logger)


@functools.lru_cache(maxsize=8192)
def _names_in(code: CodeType) -> _Names:
    found, stored, before = set(), set(), None
    for each in (each for part in _nested(code) for each in dis.get_instructions(part)):
        if each.opname in ("LOAD_GLOBAL", "STORE_GLOBAL"):
            found.add(each.argval)
        elif each.opname == "STORE_ATTR" and not _is_local(before):
            stored.add(each.argval)
        before = each
    names = {name for part in _nested(code) for name in part.co_names}
    texts = {c for part in _nested(code) for c in part.co_consts if isinstance(c, str) and c}
    is_dynamic = not names.isdisjoint(("getattr", "setattr"))
    prefixes = tuple(sorted(filter(str.isidentifier, texts))) if is_dynamic else ()
    written = frozenset(name for part in _nested(code) for name in _written_in(part))
    return _Names(frozenset(found), frozenset(names), frozenset(stored), prefixes, written)


def _written_in(code: CodeType) -> Iterator[str]:
    """The names that lead to what the code changes, as `a` and `.b` do in `a.b[c].append(d)`.

    Their instructions all begin at the same place in the source. An attribute is also given without
    its dot if the chain begins at a global, which may be a module.
    """
    chains = defaultdict[object, list[dis.Instruction]](list)
    for each in dis.get_instructions(code):
        chains[each.positions and (each.positions.lineno, each.positions.col_offset)].append(each)
    for chain in chains.values():
        attributes = {x.argval for x in chain if x.opname.endswith(("_ATTR", "_METHOD"))}
        if attributes & _MUTATORS or any(_STORES.fullmatch(each.opname) for each in chain):
            roots = {x.argval for x in chain if x.opname.endswith(("_GLOBAL", "_DEREF"))}
            if roots or not code.co_name.endswith("init__"):  # a constructor fills a new object
                yield from (f".{name}" for name in attributes)
            yield from roots | attributes if roots else ()


def _is_local(load: dis.Instruction | None) -> bool:
    """Whether an instruction loads a local variable that is no class."""
    return load is not None and "LOAD_FAST" in load.opname and "cls" not in load.argrepr


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _package(module: object) -> str:
    return str(module).partition(".")[0]


@functools.lru_cache(maxsize=1024)
def _is_users(package: str) -> bool:
    """Whether it is neither installed nor a part of Python."""
    if package == "__main__" or package in sys.stdlib_module_names:
        return package == "__main__"
    module = sys.modules.get(package)
    home = next(iter(getattr(module, "__path__", ())), None) or getattr(module, "__file__", None)
    if not home:
        return True
    if home.startswith(_INSTALLED) or Path(home).parent.name == "dist-packages":  # as in Debian
        return False
    return Path(home).name not in _installed_in(Path(home).parent)


@functools.lru_cache(maxsize=64)
def _installed_in(folder: Path) -> set[str]:
    """The files and folders that an installer has put there, as with `pip install --user`."""
    records = (each.read_text("utf-8") for each in folder.glob("*.dist-info/RECORD"))
    return {name for text in records for name in re.findall(r"^[^/,\n]+", text, re.MULTILINE)}
