"""What threads need to share memory without the GIL. A counter is an item of an `int64` array."""

import sys

from llvmlite import ir
from llvmlite.ir import Value
from numba import types

from mcps_envs.native.internals import cgutils
from mcps_envs.native.vectors import INT32, INT64, Definition, Emitter, Index, operation

_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


def _item(out: Emitter, counters: types.Array, array: Value, index: Index, at: Value) -> Value:
    return out.builder.bitcast(out.locate(counters, array, index, at, 1), INT64.as_pointer())


def _change(
    instruction: str, counters: types.Array, index: Index, value: types.Integer
) -> Definition:
    return types.int64, lambda out, c, i, v: out.builder.atomic_rmw(
        instruction, _item(out, counters, c, index, i), out.widen(v, value), "acq_rel"
    )


@operation
def atomic_read(counters: types.Array, index: Index) -> Definition:
    return types.int64, lambda out, c, i: out.builder.load_atomic(
        _item(out, counters, c, index, i), "acquire", 8
    )


@operation
def atomic_write(counters: types.Array, index: Index, value: types.Integer) -> Definition:
    return types.none, lambda out, c, i, v: out.builder.store_atomic(
        out.widen(v, value), _item(out, counters, c, index, i), "release", 8
    )


@operation
def atomic_add(counters: types.Array, index: Index, value: types.Integer) -> Definition:
    return _change("add", counters, index, value)


@operation
def atomic_swap(counters: types.Array, index: Index, value: types.Integer) -> Definition:
    """Store `value`, and return what was there."""
    return _change("xchg", counters, index, value)


@operation
def publish() -> Definition:
    """Let other threads see all writes so far before any later one. It is free on x86."""
    return types.none, lambda out: out.builder.fence("release")


@operation
def subscribe() -> Definition:
    """Make all reads so far before any later one, to see what was published. It is free on x86."""
    return types.none, lambda out: out.builder.fence("acquire")


@operation
def give_way() -> Definition:
    """Offer the core to another thread."""

    def emit(out: Emitter) -> None:
        kind = ir.FunctionType(INT32, [])
        out.builder.call(cgutils.get_or_insert_function(out.builder.module, kind, _YIELD), [])

    return types.none, emit
