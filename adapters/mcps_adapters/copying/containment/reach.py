"""Finding the variables outside an env that its code can reach.

They are the globals, class attributes and closure cells that `step` names, or that are named by
a function which it may call. Only names are followed, so more is found than any game would touch.
"""

import copy
import functools
import gc
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterable
from enum import Enum
from logging import Logger
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from mcps_adapters.copying.containment import sinks
from mcps_adapters.copying.containment.bytecode import names_in
from mcps_adapters.copying.containment.variables import UNSET, Variable
from mcps_adapters.reading.layers import through_conversions
from mcps_envs.native.internals import CPUDispatcher

PLAYING = (
    *("step", "observe", "last", "action_masks", "move_code", "resample_hidden"),
    *("clone_state", "restore_state", "observation", "action", "reward"),
)
STARTING = ("__init__", "reset", "close")
TRUSTED = {"gymnasium", "pettingzoo", "mcps_adapters", "mcps_agents", "mcps_envs"}
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_MOST_OBJECTS = 20_000  # that are searched for code in one value


class Reach:
    """The variables and the code that can be reached from the env's methods with these `names`."""

    def __init__(self, env: object, names: Iterable[str] = PLAYING) -> None:
        stack = list(through_conversions(env))
        self._layers = {base for layer in stack for base in type(layer).__mro__}
        self._packages = {_package(kind.__module__) for kind in self._layers} - TRUSTED
        self._packages -= sys.stdlib_module_names - {"__main__"}
        self._skipped: set[type] = set()  # the classes whose instances are not looked into
        self._start_from(env, names)

    def from_code(self, holder: object, enters_envs: bool) -> "Reach":
        """What the functions in `holder` can reach, such as those that another thread runs."""
        other = copy.copy(self)
        other._skipped = set() if enters_envs else self._layers
        other._start_from(holder, ())
        return other

    def adopt(self, variable: Variable) -> None:
        """Count a library's variable, which steps were seen to change."""
        if variable not in self._found:
            self._found[variable] = variable.name
            self._written.add(variable.name)
            self.variables.append(variable)

    def _start_from(self, root: object, names: Iterable[str]) -> None:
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
        self._look_into(root)
        known = None  # repeat until nothing new is found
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

    def is_own_module(self, module: str | None) -> bool:
        package = _package(module)
        return package in self._packages or (package not in TRUSTED and _is_users(package))

    def _look_into(self, root: object) -> None:
        """Follow the code that an object holds, and that of its parts."""
        level, count = [root], 0
        while level and count < _MOST_OBJECTS:
            holders = []
            for value in filter(gc.is_tracked, level):
                if id(value) not in self._seen and type(value) not in self._skipped:
                    self._seen[id(value)], count = value, count + 1
                    kind: Any = type(value)
                    if issubclass(kind, type | ModuleType | FunctionType):
                        self._follow(value)
                    elif not (issubclass(kind, CPUDispatcher | Logger) or sinks.is_output(kind)):
                        holders.append(value)
            level = gc.get_referents(*holders)

    def _follow(self, code: Any) -> None:
        if isinstance(code, ModuleType):
            self._scopes += [code] * self.is_own_module(code.__name__)
        elif isinstance(code, FunctionType):
            self._follow_function(code)
        elif self.is_own_module(getattr(code, "__module__", "builtins")) and not issubclass(
            code, Enum
        ):
            self.code.add(code)
            self._scopes.append(code)
            self._look_into([*code.__mro__])
            # Copies share upper-case instances as constants, so `self.x` may lead to one.
            module = sys.modules.get(code.__module__)
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if name.isupper() and type(value) is code:
                    self._add(Variable(module, name, f"{code.__module__}.{name}"))

    def _follow_function(self, function: FunctionType) -> None:
        scope, code = function.__globals__, function.__code__
        if not self.is_own_module(home := scope.get("__name__")):
            self._look_into([getattr(function, "__wrapped__", None)])
            return
        self.code.add(code)
        self._scopes.append(function)
        names = names_in(code)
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
        if not is_code(value):
            if value is not UNSET or not hasattr(sys.modules["builtins"], variable.name):
                self._found[variable] = name or variable.name
        elif inspect.isroutine(value) and isinstance(variable.owner, ModuleType):
            self.aliases.append((variable.owner, variable.name))


class _Globals:
    """The globals of code that has no module, such as that which `exec` ran."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.__dict__ = scope


def is_code(value: object) -> bool:
    kind = type(value)
    is_member = hasattr(kind, "__get__")  # a function, a property, a slot or a cached method
    return is_member or issubclass(kind, type | ModuleType | type(len) | Logger)


def _package(module: object) -> str:
    return str(module).partition(".")[0]


@functools.lru_cache(maxsize=1024)
def _is_users(package: str) -> bool:
    """Whether a package is neither installed nor a part of Python."""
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
