"""Reading from a function's bytecode which names it uses, and which it writes to."""

import dis
import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

_STORES = re.compile(r"(STORE|DELETE)_(ATTR|DEREF|GLOBAL|SLICE|SUBSCR)")
_MUTATORS = frozenset(
    {"add", "append", "appendleft", "clear", "discard", "extend", "fill", "insert", "pop"}
    | {"popitem", "popleft", "remove", "reverse", "rotate", "setdefault", "sort", "update"}
)


class Names(NamedTuple):
    globals: frozenset[str]
    attributes: frozenset[str]
    stored: frozenset[str]  # the attributes that it may set on a class or a module
    prefixes: tuple[str, ...]  # of the names that it may build for `getattr`
    written: frozenset[str]  # see `_written_in`


@functools.lru_cache(maxsize=8192)
def names_in(code: CodeType) -> Names:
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
    return Names(frozenset(found), frozenset(names), frozenset(stored), prefixes, written)


def _written_in(code: CodeType) -> Iterator[str]:
    """The names that lead to what the code changes, as `a` and `.b` do in `a.b[c].append(d)`.

    The instructions of such a chain all begin at the same place in the source. If the chain begins
    at a global, which may be a module, each attribute is also given without its dot.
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
