"""Text that names and describes the user's own objects in a log."""

import inspect
import os
import re
import zlib
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from mcps_agents.agents.search_agent import SearchAgent

_DEEPEST, _LONGEST = 4, 200  # of a description: objects within objects, and a part's characters


def short_name(thing: object) -> str:
    if isinstance(thing, str):
        return thing.strip()
    if isinstance(thing, list | tuple):
        return "script"
    if isinstance(thing, SearchAgent):
        return describe(thing)
    return getattr(thing, "__name__", type(thing).__name__)


def describe(thing: object) -> str:
    """Text that tells players apart as far as can be seen, and is the same in every process."""
    return thing.strip() if isinstance(thing, str) else _describe(thing, _DEEPEST)


def _describe(thing: Any, depth: int) -> str:
    def parts(*values: object) -> str:
        texts = [_describe(value, depth - 1) for value in values]
        return ", ".join(_digest(text) if len(text) > _LONGEST else text for text in texts)

    kind = type(thing)
    if thing is None or isinstance(thing, int | float | str | bytes | np.generic | os.PathLike):
        return repr(thing)
    if inspect.isclass(thing):
        return f"{thing.__module__}.{thing.__qualname__}"
    if depth == 0 or inspect.ismodule(thing):
        return getattr(thing, "__name__", kind.__qualname__)
    if isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
        return f"array {_digest(thing.tobytes())}"
    if isinstance(thing, list | tuple):
        return f"[{parts(*thing)}]"
    if isinstance(thing, set | frozenset):
        return f"{{{', '.join(sorted(map(parts, thing)))}}}"
    if isinstance(thing, dict):
        return f"{{{', '.join(sorted(f'{parts(k)}: {parts(v)}' for k, v in thing.items()))}}}"
    if isinstance(thing, CodeType):
        return _digest(parts(thing.co_code, thing.co_names, *thing.co_consts))
    if isinstance(thing, FunctionType):  # one lambda differs from another only inside
        used = inspect.getclosurevars(thing)
        inside = thing.__code__, thing.__defaults__, *used.nonlocals.values()
        named = (used.globals[name] for name in sorted(used.globals))
        return f"{thing.__qualname__} {_digest(parts(*inside, *named))}"
    if isinstance(thing, MethodType):
        return f"{parts(thing.__self__)}.{thing.__name__}"
    if isinstance(thing, partial):
        return f"partial({parts(thing.func, *thing.args, thing.keywords)})"
    if kind.__repr__ is not object.__repr__:
        return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(thing))
    fields = getattr(thing, "__dict__", {}).items()
    return f"{kind.__qualname__}({', '.join(f'{k}={parts(v)}' for k, v in fields)})"


def _digest(content: str | bytes) -> str:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return f"#{zlib.crc32(data):08x}"
