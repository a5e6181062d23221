"""The ways in which a function becomes machine code, with every compiler option in one place."""

import contextlib
import functools
import gc
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar

import numba
from llvmlite import ir
from numba import types

from mcps_envs.native import diagnostics, internals
from mcps_envs.native.cache import ContentCache
from mcps_envs.native.internals import CompileResult, CPUDispatcher, cgutils, global_compiler_lock
from mcps_envs.native.pipeline import EntryPipeline, KernelPipeline, VectorisedPipeline
from mcps_envs.native.user_code import WATCHED, UsersFunction, Watch, pipeline
from mcps_envs.native.vectors import Definition, Emitter, operation

Function = TypeVar("Function", bound=Callable[..., Any])

# No reference counts and no zero-division checks: both cost time in inner loops.
_FAST = {internals.REFERENCE_COUNTS: False, "error_model": "numpy", "no_cfunc_wrapper": True}
# Always inlining also keeps symbols from separately cached libraries from colliding.
_INNER = {"forceinline": True, "no_cpython_wrapper": True}
SHORT_INTEGERS = {types.int8, types.int16, types.int32, types.uint8, types.uint16, types.uint32}


class _Inner(CPUDispatcher):
    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:  # numba's would crash
        raise TypeError(f"Only compiled code can call {self.py_func.__name__}.")


class _Kernel(_Inner):
    def get_call_template(
        self, arguments: Sequence[types.Type], keywords: Mapping[str, types.Type]
    ) -> object:
        """numba would compile it again for each constant, and for each width of an integer."""
        kinds = [types.unliteral(kind) for kind in arguments]
        kinds = [types.int64 if kind in SHORT_INTEGERS else kind for kind in kinds]
        return super().get_call_template(kinds, keywords)

    def add_overload(self, result: CompileResult) -> None:
        self.overloads[tuple(result.signature.args)] = result  # with no machine code to register


class _Checked(_Inner, UsersFunction):
    def __init__(self, *arguments: object, **options: object) -> None:
        """Only unpickling calls this, in another process, and a pickle holds no pipeline."""
        super().__init__(*arguments, **options | {"pipeline_class": pipeline(None)})


class _Entry(CPUDispatcher):
    @functools.cached_property
    def _numba_type_(self) -> types.Type:
        """Compiled code sees a kernel, so that no machine code is made only to be thrown away."""
        self._as_kernel = kernel(self.py_func)  # a type does not keep its function alive
        return numba.typeof(self._as_kernel)

    def add_overload(self, result: CompileResult) -> None:
        internals.let_kernels_print(result)
        super().add_overload(result)

    def compile(self, signature: tuple[types.Type, ...]) -> Callable[..., object]:
        with global_compiler_lock, _no_collection(), diagnostics.collecting() as causes:
            try:
                return _with_room(super().compile, signature)
            except Exception as error:
                if not (causes or internals.is_untested()) or os.environ.get("MCPS_TRACEBACK"):
                    raise
                summary = diagnostics.summary(str(error))
                cause = next(
                    iter(causes.values()), f"numba cannot compile {self.__name__}: {summary}"
                )
        if internals.is_untested():
            cause += f"\n{internals.version_advice()}"
        raise TypeError(cause)  # out here, it has none of numba's traceback


def _with_room(compile: Callable[..., Function], signature: object) -> Function:
    """Call the compiler with half a megabyte of free space for its frames.

    Python keeps frames in blocks of 16 KB, and gives a block back to the system as soon as it is
    empty. The compiler's deep calls would cross from one to the next 200,000 times for one game.
    """
    return compile(signature)


# A frame that needs just over half of a megabyte gets a block of a whole one.
_with_room.__code__ = _with_room.__code__.replace(co_stacksize=2**16)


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


def _refuse(*arguments: object, **keywords: object) -> NoReturn:
    raise RuntimeError("NUMBA_DISABLE_JIT is set, but this code runs only when compiled: unset it.")


vars(_refuse).update(py_func=_refuse, trusted=True)  # it stands in for every compiled function


def _inner(function: Callable[..., object], kind: type, **options: object) -> CPUDispatcher:
    if numba.config.DISABLE_JIT:
        return _refuse
    compiled = numba.njit(**options, **_INNER)(function)
    compiled.__class__ = kind
    return compiled


def kernel(function: Function) -> Function:
    """Compile for use by other compiled code only. It may not allocate, and checks no index."""
    compiled = _inner(function, _Kernel, **_FAST, pipeline_class=KernelPipeline)
    compiled.trusted = True
    return compiled


def entry(function: Function) -> Function:
    """A kernel that Python calls too. It releases the GIL, and is cached on disk."""
    return _entry(function, EntryPipeline)


def vectorised_entry(function: Function) -> Function:
    """An entry whose plain loops LLVM also unrolls and vectorises. It takes longer to compile."""
    return _entry(function, VectorisedPipeline)


def _entry(function: Function, pipeline_class: type) -> Function:
    if numba.config.DISABLE_JIT:
        return _refuse  # type: ignore[return-value]
    options = {**_FAST, "nogil": True, "forceinline": True, "pipeline_class": pipeline_class}
    compiled = numba.njit(**options)(function)
    compiled.__class__, compiled.trusted = _Entry, True
    internals.use_cache(compiled, ContentCache(function))
    return compiled


def checked(function: Function, watch: Watch | None = None) -> Function:
    """Compile a user's function, jitted already or not, so that a bad index raises.

    With a `watch`, so do a division by zero and all its helpers, and negative indices are noted.
    """
    if getattr(function, "trusted", False) or getattr(function, "watch", None):
        return function
    options: dict[str, object] = {"boundscheck": True, internals.REFERENCE_COUNTS: True}
    options |= WATCHED if watch else {}
    compiled = _inner(uncompiled(function), _Checked, **options, pipeline_class=pipeline(watch))
    compiled.watch = watch
    return compiled


def uncompiled(function: Function) -> Function:
    """The Python function that was compiled, to run on Python objects."""
    return getattr(function, "py_func", function)


class Native(NamedTuple):
    """An entry's machine code for one set of argument types."""

    call: Callable[..., Any]
    """Three times as quick to call as the entry, because it trusts the types."""
    address: int


def compile_for(function: Callable[..., object], *arguments: object) -> Native:
    """Compile an entry for arguments like these."""
    if numba.config.DISABLE_JIT:
        _refuse()
    return _native(function, tuple(_type_of(argument) for argument in arguments))


def _type_of(argument: object) -> types.Type:
    return getattr(argument, "_numba_type_", None) or numba.typeof(argument)  # the first is quick


@functools.cache
def _native(function: CPUDispatcher, signature: tuple[types.Type, ...]) -> Native:
    function.compile(signature)
    result = function.overloads[signature]
    address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return Native(result.entry_point, int(address))


def fixed_entry(function: Function) -> Function:
    """A vectorised entry that only Python calls, always with the same types, and so quickly."""
    compiled, call = vectorised_entry(function), None

    def quick(*arguments: object) -> object:
        nonlocal call
        call = call or compile_for(compiled, *arguments).call
        return call(*arguments)

    return quick  # type: ignore[return-value]


@operation
def as_record(memory: types.Array, dtype: types.DType) -> Definition:
    """See an array of bytes as one record of the given dtype."""
    return dtype.dtype, lambda out, m, _: out.builder.bitcast(
        out.array(memory, m).data, out.context.get_value_type(dtype.dtype)
    )


@operation
def copy_bytes(target: types.Array, source: types.Array) -> Definition:
    """Copy one contiguous array over another that is at least as large."""

    def emit(out: Emitter, t: ir.Value, s: ir.Value) -> None:
        to, of = out.array(target, t), out.array(source, s)
        cgutils.raw_memcpy(out.builder, to.data, of.data, of.nitems, of.itemsize)

    return types.none, emit
