"""Short LLVM code for what kernels do most: loops, calls, `min` and `max`.

numba's own code for these is several times as long. LLVM reduces both to the same machine code, but
every stage of the compiler takes time in proportion to what was written.
"""

import operator
from collections.abc import Callable

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.extending import lower_builtin, models, register_model

from mcps_envs.native.internals import (
    Context,
    DataModelManager,
    FunctionDescriptor,
    Signature,
    cgutils,
    cpu_target,
)
from mcps_envs.native.vectors import INT64, Definition, Emitter, Values, operation

Implementation = Callable[[Context, IRBuilder, Signature, Values], Value]
_COUNTER = ir.LiteralStructType([INT64.as_pointer(), INT64, INT64])  # next value, stop and step


class _CounterType(types.SimpleIteratorType):
    def __init__(self, has_step: bool) -> None:
        self.has_step = has_step
        super().__init__(f"counter({has_step})", types.int64)


@register_model(_CounterType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: _CounterType) -> None:
        super().__init__(manager, kind, _COUNTER)


def _count(*limits: types.Type) -> Definition:
    def emit(out: Emitter, *values: Value) -> Value:
        given = list(map(out.widen, values, limits))
        start, stop, *step = given if len(given) > 1 else [INT64(0), *given]
        parts = [cgutils.alloca_once_value(out.builder, start), stop, *step]
        counter = _COUNTER(None)
        for place, part in enumerate(parts):
            counter = out.builder.insert_value(counter, part, place)
        return counter

    are_integers = all(isinstance(kind, types.Integer | types.Boolean) for kind in limits)
    return _CounterType(len(limits) == 3) if are_integers else None, emit


COUNTERS = {
    1: operation(lambda stop: _count(stop)),
    2: operation(lambda start, stop: _count(start, stop)),
    3: operation(lambda start, stop, step: _count(start, stop, step)),
}
"""What stands for the `range` of a `for` loop, by the number of its arguments."""


@lower_builtin("iternext", _CounterType)
def _next(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
    place, stop = builder.extract_value(values[0], 0), builder.extract_value(values[0], 1)
    value, step = builder.load(place), INT64(1)
    goes_on = builder.icmp_signed("<", value, stop)
    if signature.args[0].has_step:
        step = builder.extract_value(values[0], 2)
        is_down = builder.icmp_signed("<", step, INT64(0))
        goes_on = builder.select(is_down, builder.icmp_signed(">", value, stop), goes_on)
    builder.store(builder.add(value, step, flags=["nsw"]), place)
    return cgutils.make_anonymous_struct(builder, [value, goes_on])


def _either(prefers: Callable[..., object]) -> Callable[..., object]:
    @operation
    def either(first: types.Number, second: types.Number) -> Definition:
        kind = cpu_target.typing_context.unify_types(first, second)

        def emit(out: Emitter, a: Value, b: Value) -> Value:
            a = out.context.cast(out.builder, a, first, kind)
            b = out.context.cast(out.builder, b, second, kind)
            compare = out.context.get_function(prefers, types.boolean(kind, kind))
            return out.builder.select(compare(out.builder, (b, a)), b, a)

        return kind if isinstance(kind, types.Number | types.Boolean) else None, emit

    return either


smaller, larger = _either(operator.lt), _either(operator.gt)


def can_fail(function: ir.Function) -> bool:
    """A function that numba has compiled returns a status, which is 0 if all went well."""
    ends = [block.terminator for block in function.blocks]
    statuses = [end.return_value for end in ends if isinstance(end, ir.Ret)]
    return any(getattr(status, "constant", None) != 0 for status in statuses)


def plain_call(callee: FunctionDescriptor) -> Implementation:
    """A call of a function that cannot fail, which need not look at its status."""

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        function = context.declare_function(builder.module, callee)
        with builder.goto_entry_block():
            result = builder.alloca(function.args[0].type.pointee)
        arguments = context.get_arg_packer(callee.argtypes).as_arguments(builder, values)
        builder.call(function, [result, function.args[1].type(None), *arguments])
        return context.get_returned_value(builder, callee.restype, builder.load(result))

    return lower
