"""Between text and the user's own objects: import paths one way, descriptions the other."""

import inspect
import pkgutil
import re
import zlib
from dataclasses import is_dataclass
from types import FunctionType
from typing import Any

from mcps_agents.specs import parse_options

_PLAIN = int | float | str | tuple
_IMPORT_PATH = re.compile(r"(?P<path>\w+(?:\.\w+)*[.:][A-Za-z_][\w.]*)(?::(?P<options>.*))?")


def is_import_path(text: str) -> bool:
    return bool(_IMPORT_PATH.fullmatch(text))


def load(text: str) -> tuple[Any, dict[str, Any]]:
    """The object and the options in `module:name:option=value` or `module.name:option=value`."""
    parts = _IMPORT_PATH.fullmatch(text)
    assert parts, "callers check is_import_path"
    try:
        target = pkgutil.resolve_name(parts["path"])
    except (ImportError, AttributeError) as error:
        raise ValueError(f"Cannot import {parts['path']!r}: {error}.") from error
    return target, parse_options(parts["options"] or "")


def short_name(thing: object) -> str:
    if isinstance(thing, str):
        return thing.strip()
    if isinstance(thing, list | tuple):
        return "script"
    return getattr(thing, "__name__", type(thing).__name__)


def describe(thing: object) -> str:
    """Text that tells players apart as far as can be seen, and is the same in every process."""
    if isinstance(thing, str):
        return thing.strip()
    if inspect.isclass(thing):
        return f"{thing.__module__}.{thing.__qualname__}"
    if isinstance(thing, FunctionType):  # one lambda differs from another only inside
        code, used = thing.__code__, inspect.getclosurevars(thing)
        values = *code.co_consts, *used.nonlocals.values(), *used.globals.values()
        inside = code.co_names, thing.__defaults__, [v for v in values if isinstance(v, _PLAIN)]
        return f"{thing.__qualname__} #{zlib.crc32(describe(inside).encode()):08x}"
    if type(thing).__repr__ is not object.__repr__:
        return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(thing))
    settings = [
        f"{name.lstrip('_')}={describe(value)}"
        for name, value in getattr(thing, "__dict__", {}).items()
        if isinstance(value, _PLAIN | FunctionType) or is_dataclass(value)
    ]
    return f"{type(thing).__qualname__}({', '.join(settings)})"
