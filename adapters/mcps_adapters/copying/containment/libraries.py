"""Finding the variables of other installed packages that an env's steps use.

To read all the code of every library would take too long, so only the functions that a trial has
run are read. Such a variable's label is `module:name` or `module:Class.name`.
"""

import contextlib
import pkgutil
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from mcps_adapters.copying.containment.bytecode import names_in
from mcps_adapters.copying.containment.reach import TRUSTED, Reach, is_code
from mcps_adapters.copying.containment.variables import Variable

_KEEP_NO_GAME = {"numpy", "scipy", "numba", "llvmlite", "torch", "jax", "tensorflow", "pandas"}
Calls = dict[CodeType, str]  # each function that ran, with its module


@contextlib.contextmanager
def watching() -> Iterator[Calls]:
    calls = Calls()

    def note(frame: FrameType, *_: object) -> None:
        calls[frame.f_code] = frame.f_globals.get("__name__", "")

    sys.setprofile(note)
    try:
        yield calls
    finally:
        sys.setprofile(None)


def variables_in(calls: Calls, reach: Reach) -> Iterator[Variable]:
    """The globals and class attributes that these functions name, if `reach` has not read them."""
    known = TRUSTED | _KEEP_NO_GAME | sys.stdlib_module_names
    for code, module in calls.items():
        if module.partition(".")[0] in known or reach.is_own_module(module):
            continue
        scope, names = getattr(sys.modules.get(module), "__dict__", {}), names_in(code)
        for name in scope.keys() & {*names.globals, code.co_qualname.partition(".")[0]}:
            if isinstance(value := scope[name], type):
                members = (each for each in names.attributes if each in vars(value))
                paths = [f"{name}.{each}" for each in members if not is_code(vars(value)[each])]
            else:
                paths = [] if is_code(value) else [name]
            yield from (variable_of(f"{module}:{path}") for path in paths)


def variable_of(label: str) -> Variable:
    module, _, path = label.partition(":")
    kind, _, name = path.rpartition(".")
    owner: Any = pkgutil.resolve_name(f"{module}:{kind}")
    return Variable(owner, name, label)
