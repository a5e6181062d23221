"""One short message, with the file and line, for a mistake in a user's compiled function.

numba reports a failure once for each function that it was compiling, in hundreds of lines. So the
innermost of the user's functions notes the cause, and the entry around them raises only that.
"""

import contextlib
import dis
import inspect
import linecache
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

from numba import types

from mcps_envs import checks

_LONGEST_CAUSE = 300  # characters
_callers: list[dict[object, str]] = []  # for each compilation under way; numba's lock guards it


class SourceLine(NamedTuple):
    file: str
    line: int
    function: str

    @classmethod
    def of(cls, function: Callable[..., object], line: int | None = None) -> Self:
        code = function.__code__
        return cls(code.co_filename, line or code.co_firstlineno, code.co_name)

    def message(self, cause: str) -> str:
        source = linecache.getline(self.file, self.line).strip()
        text = f"{self.file}, line {self.line}, in {self.function}: {cause}"
        return f"{text}\n    {source}" if source else text


class BadIndex(IndexError):
    """A user's compiled code indexed out of bounds. The arguments are a `SourceLine`'s."""

    def __str__(self) -> str:
        return SourceLine(*self.args).message("An index is out of bounds.")


@contextlib.contextmanager
def collecting() -> Iterator[dict[object, str]]:
    """Collect, by function, why users' functions failed to compile within this block."""
    _callers.append({})
    try:
        yield _callers[-1]
    finally:
        _callers.pop()


@contextlib.contextmanager
def noting(function: Callable[..., object], arguments: Sequence[types.Type]) -> Iterator[None]:
    """Note why a user's function fails to compile in this block. numba may try other types."""
    callers_causes = _callers[-1] if _callers else {}
    callers_causes.pop(function, None)
    with collecting() as causes:
        try:
            yield
        except Exception as error:
            cause = next(iter(causes.values()), None) or _explain(function, arguments, error)
            # numba keeps the error, and raises it again without compiling.
            callers_causes[function] = vars(error).setdefault("mcps_cause", cause)
            raise


def takes(function: Callable[..., object], arguments: Sequence[types.Type]) -> bool:
    """Whether the function can be called with this many arguments."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*arguments)
    except TypeError:
        return False
    return True


def _explain(
    function: Callable[..., object], arguments: Sequence[types.Type], error: Exception
) -> str:
    if not takes(function, arguments):
        hint = " It gets rng if the rules have chance=True." * (function.__name__ == "play")
        return SourceLine.of(function).message(
            f"It is called with {len(arguments)} arguments.{hint}"
        )
    fields = [name for kind in arguments if isinstance(kind, types.Record) for name in kind.fields]
    if isinstance(error, KeyError) and fields:
        for step in dis.get_instructions(function):
            if (
                step.opname.endswith(("_ATTR", "_METHOD", "_CONST"))
                and (step.argval,) == error.args
            ):
                cause = str(checks.unknown("field", step.argval, fields))
                return SourceLine.of(function, step.positions and step.positions.lineno).message(
                    cause
                )
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))  # without its colours
    file = re.escape(function.__code__.co_filename)
    named = re.search(rf'{file}(?: \(|", line )(\d+)', text)
    location = getattr(error, "loc", None)
    is_here = getattr(location, "filename", None) == function.__code__.co_filename
    line = location.line if location and is_here else named and int(named[1])
    return SourceLine.of(function, line).message(f"numba cannot compile this. {summary(text)}")


def summary(text: str) -> str:
    """The first sentence of a message from numba, with the state's long type cut out."""
    text = re.sub(r"Failed in \w+ mode pipeline .*\n", "", text)
    text = re.sub(r"Record\(.*?;(?:True|False)\)", "state", text)
    if call := re.match(r"\s*No implementation of function .*\s*>>> (.*)", text):
        text = f"It has no {call[1]}"
    if binding := re.match(r'\s*Cannot bind .* due to "TypeError: (.*)"', text):
        text = f"The call has the wrong arguments: {binding[1]}"
    gist = text.strip().partition("\n")[0].rstrip(".")
    return f"{gist[:_LONGEST_CAUSE]}."
