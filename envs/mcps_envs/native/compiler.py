"""The three ways a function becomes machine code, with every compiler option in one place."""

import contextlib
import functools
import gc
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn, TypeVar

import numba
from numba import types
from numba.extending import intrinsic

from mcps_envs.native import inlining, slips
from mcps_envs.native.cache import ContentCache
from mcps_envs.native.internals import CPUDispatcher, cgutils, global_compiler_lock
from mcps_envs.native.user_code import WATCHED, UsersFunction, Watch, pipeline

Function = TypeVar("Function", bound=Callable[..., Any])

# No reference counts and no zero-division checks: both cost time in inner loops.
_FAST = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# Always inlining also keeps symbols from separately cached libraries from colliding.
_INNER = {"forceinline": True, "no_cpython_wrapper": True}
_SHORT = {types.int8, types.int16, types.int32, types.uint8, types.uint16, types.uint32}


class _Inner(CPUDispatcher):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:  # numba's own call would crash
        raise TypeError(f"Only compiled code can call {self.py_func.__name__}.")


class _Kernel(_Inner):
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """numba would compile it again for each constant, and for each width of an integer."""
        kinds = [types.unliteral(kind) for kind in arguments]
        kinds = [types.int64 if kind in _SHORT else kind for kind in kinds]
        return super().get_call_template(kinds, keywords)

    def add_overload(self, result: Any) -> None:
        self.overloads[tuple(result.signature.args)] = result  # with no machine code to register


class _Checked(_Inner, UsersFunction):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        """Only unpickling calls this, in another process, and a pickle holds no pipeline."""
        super().__init__(*arguments, **options | {"pipeline_class": pipeline(None)})


class _Entry(CPUDispatcher):
    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, _no_collection(), slips.collecting() as causes:
            try:
                return super().compile(signature)
            except Exception:
                if not causes or os.environ.get("MCPS_TRACEBACK"):
                    raise
        raise TypeError(next(iter(causes.values())))  # out here, it has none of numba's traceback


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """The compiler makes so many objects that looking for garbage takes a fifth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _refuse(*arguments: Any, **keywords: Any) -> NoReturn:
    raise RuntimeError("NUMBA_DISABLE_JIT is set, but this code runs only when compiled: unset it.")


vars(_refuse).update(py_func=_refuse, trusted=True)  # it stands in for every compiled function


def _inner(function: Any, kind: type, **options: Any) -> Any:
    if numba.config.DISABLE_JIT:
        return _refuse
    compiled = numba.njit(**options, **_INNER)(function)
    compiled.__class__ = kind
    return compiled


def kernel(function: Function) -> Function:
    """Compile for use by other compiled code only. It may not allocate, and checks no index."""
    compiled = _inner(function, _Kernel, **_FAST, pipeline_class=inlining.Pipeline)
    compiled.trusted = True
    return compiled


def entry(function: Function) -> Function:
    """A kernel that Python calls too. It releases the GIL, and is cached on disk."""
    if numba.config.DISABLE_JIT:
        return _refuse  # type: ignore[return-value]
    compiled = numba.njit(**_FAST, nogil=True)(function)
    compiled.__class__, compiled.trusted = _Entry, True
    compiled._cache = ContentCache(function)
    return compiled


def checked(function: Function, watch: Watch | None = None) -> Function:
    """Compile a user's function, jitted already or not, so that a bad index raises.

    With a `watch`, so do a division by zero and all its helpers, and negative indices are noted.
    """
    if getattr(function, "trusted", False) or getattr(function, "watch", None):
        return function
    source = getattr(function, "py_func", function)
    options: dict[str, Any] = {"boundscheck": True, "_nrt": True}
    options |= WATCHED if watch else {}
    compiled = _inner(source, _Checked, **options, pipeline_class=pipeline(watch))
    compiled.watch = watch
    return compiled


class Native(NamedTuple):
    """An entry's machine code for one set of argument types."""

    call: Callable[..., Any]
    """Three times as quick to call as the entry, because it trusts the types."""
    address: int


def compile_for(function: Any, *arguments: object) -> Native:
    """Compile an entry for arguments like these."""
    if numba.config.DISABLE_JIT:
        _refuse()
    return _native(function, tuple(_type_of(argument) for argument in arguments))


def _type_of(argument: object) -> Any:
    return getattr(argument, "_numba_type_", None) or numba.typeof(argument)  # the first is quick


@functools.cache
def _native(function: Any, signature: tuple[Any, ...]) -> Native:
    function.compile(signature)
    result = function.overloads[signature]
    address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return Native(result.entry_point, int(address))


def fixed_entry(function: Function) -> Function:
    """An entry that only Python calls, and always with the same types. It is quick to call."""
    compiled, call = entry(function), None

    def quick(*arguments: Any) -> Any:
        nonlocal call
        call = call or compile_for(compiled, *arguments).call
        return call(*arguments)

    return quick  # type: ignore[return-value]


@intrinsic
def as_record(typing: Any, memory: Any, dtype: Any) -> Any:
    """See an array of bytes as one record of the given dtype."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(memory)(context, builder, values[0]).data
        return builder.bitcast(data, context.get_value_type(dtype.dtype))

    return dtype.dtype(memory, dtype), build


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any) -> Any:
    """Copy one contiguous array over another that is at least as large."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to = context.make_array(target)(context, builder, values[0])
        of = context.make_array(source)(context, builder, values[1])
        cgutils.raw_memcpy(builder, to.data, of.data, of.nitems, of.itemsize)
        return context.get_dummy_value()

    return types.none(target, source), build
