"""Text that names and describes the user's own objects in a log."""

import inspect
import os
import re
import zlib
from functools import partial
from types import CodeType, FunctionType, MethodType

import numpy as np

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.models.checkpoints.network import SavedNetwork
from mcps_envs.moved import MOVED

_DEEPEST, _LONGEST = 4, 200  # of a description: objects within objects, and a part's characters
_OURS = ("mcps_agents.", "mcps_adapters.", "mcps_envs")
_USES_OURS = " with parts of mcps-agents"
# A class of ours keeps the name under which it was first released.
_FIRST_MODULES = {new: old for old, modules in reversed(MOVED.items()) for new in modules}


def short_name(thing: object) -> str:
    if isinstance(thing, str):
        return thing.strip()
    if isinstance(thing, os.PathLike):
        return os.fsdecode(thing)
    if isinstance(thing, list | tuple):
        return "script"
    if isinstance(thing, SearchAgent | SavedNetwork):
        return describe(thing)
    return getattr(thing, "__name__", type(thing).__name__)


def describe(thing: object) -> str:
    """Text that tells players apart as far as can be seen, and is the same in every process."""
    if isinstance(thing, str | os.PathLike):
        return short_name(thing)
    ours: list[object] = []
    return _describe(thing, _DEEPEST, ours) + (_USES_OURS if ours else "")


def could_be(logged: str, now: str) -> bool:
    """Whether version 0.2 may have described as `logged` what is described as `now` today.

    It looked inside our own functions and objects, which have changed since. So where one of those
    takes part, only the outermost name can be compared.
    """
    old_name, new_name = (re.split(r"[ (]", text)[0] for text in (logged, now))
    return logged == now or (now.endswith(_USES_OURS) and old_name == new_name)


def _describe(thing: object, depth: int, ours: list[object]) -> str:
    """`ours` collects the functions and the plain objects of ours that are met."""

    def parts(*values: object) -> str:
        texts = [_describe(value, depth - 1, ours) for value in values]
        return ", ".join(_digest(text) if len(text) > _LONGEST else text for text in texts)

    kind = type(thing)
    if thing is None or isinstance(thing, int | float | str | bytes | np.generic | os.PathLike):
        return repr(thing)
    if inspect.isclass(thing):
        return f"{_FIRST_MODULES.get(thing.__module__, thing.__module__)}.{thing.__qualname__}"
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
    if isinstance(thing, FunctionType) and str(thing.__module__).startswith(_OURS):
        ours.append(thing)
        return thing.__qualname__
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
    if any(base.__module__.startswith(_OURS) for base in kind.__mro__):
        ours.append(thing)
    fields = getattr(thing, "__dict__", {}).items()
    return f"{kind.__qualname__}({', '.join(f'{k}={parts(v)}' for k, v in fields)})"


def _digest(content: str | bytes) -> str:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return f"#{zlib.crc32(data):08x}"
