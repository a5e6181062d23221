"""Short vectors as values, for loops that must use the CPU's vector instructions.

They are LLVM's portable vectors, so the same code is right on a CPU without such instructions.
Operators work lane by lane, as in numpy, and a scalar stands for itself in every lane.
"""

import inspect
import math
import mmap
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import config, types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from mcps_envs.native.internals import Context, DataModelManager, Signature, TypingContext, cgutils

LANES = 16
Vector = Any  # for annotations; such a value exists only in compiled code
Index: TypeAlias = types.Integer | types.BaseTuple
Values = Sequence[Value]
Definition = tuple[types.Type, Callable[..., Value]]
"""What an `operation` gives: the type of its result, and the function that emits its code."""
Instruction = Callable[[IRBuilder, "VectorType", Value, Value], Value]
INT32, INT64 = ir.IntType(32), ir.IntType(64)
_SLOW_PDEP = "bdver4", "znver1", "znver2"  # AMD's CPUs before Zen 3 take cycles for each set bit
_NTH_BIT_OF_BYTE = b"".join(
    bytes(bit for bit in range(8) if byte >> bit & 1).ljust(8, b"\0") for byte in range(256)
)


def padded(count: int) -> int:
    """`count`, rounded up to whole vectors."""
    return -(-count // LANES) * LANES


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """A zeroed array that starts on a cache line. Its pages take memory only once written."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < 2**21:
        memory = np.zeros(size + 64, np.uint8)
    else:  # numpy would ask for huge pages, and the first touch of one can stall for milliseconds
        memory = np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


class VectorType(types.Type):
    def __init__(self, dtype: types.Type, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")

    @property
    def is_float(self) -> bool:
        return isinstance(self.dtype, types.Float)

    @property
    def suffix(self) -> str:
        """How LLVM spells this type in the name of an intrinsic."""
        return f"v{self.lanes}{'f' if self.is_float else 'i'}{self.dtype.bitwidth}"


MASK = VectorType(types.boolean)
Operand: TypeAlias = VectorType | types.Number | types.Boolean


@register_model(VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: VectorType) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


class Emitter:
    """Writes the LLVM instructions of one operation."""

    def __init__(self, context: Context, builder: IRBuilder) -> None:
        self.context, self.builder = context, builder

    def llvm(self, name: str, result: ir.Type, *values: Value) -> Value:
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, values)

    def cpu_has(self, feature: str) -> bool:
        return f"+{feature}" in self.context.codegen().magic_tuple()[2].split(",")

    def cpu_name(self) -> str:
        return self.context.codegen().magic_tuple()[1]

    def array(self, kind: types.Array, array: Value) -> Any:
        """An array's parts, such as `data` and `nitems`, as attributes."""
        return self.context.make_array(kind)(self.context, self.builder, array)

    def widen(self, value: Value, given: types.Type) -> Value:
        return self.context.cast(self.builder, value, given, types.int64)

    def shuffle(self, first: Value, second: Value, lanes: list[int]) -> Value:
        order = ir.Constant(ir.VectorType(INT32, len(lanes)), lanes)
        return self.builder.shuffle_vector(first, second, order)

    def spread(self, value: Value, given: types.Type, kind: VectorType) -> Value:
        """`value` if it is a vector already, else a vector with it in every lane."""
        if isinstance(given, VectorType):
            return value
        blank = self.context.get_value_type(kind)(None)
        lane = self.context.cast(self.builder, value, given, kind.dtype)
        first = self.builder.insert_element(blank, lane, INT32(0))
        return self.shuffle(first, blank, [0] * kind.lanes)

    def item(self, kind: types.Array, array: Value, indices: list[Value]) -> Value:
        """A pointer into a contiguous array. numba's way takes many more instructions to say."""
        builder, model, place = self.builder, self.context.data_model_manager[kind], indices[0]
        assert kind.layout == "C"
        for axis in range(1, len(indices)):
            extent = builder.extract_value(array, [model.get_field_position("shape"), axis])
            place = builder.add(builder.mul(place, extent), indices[axis])
        return builder.gep(model.get(builder, array, "data"), [place])

    def locate(
        self, kind: types.Array, array: Value, given: Index, index: Value, lanes: int
    ) -> Value:
        """A pointer to `lanes` items from `array[index]` on. Indices left out are zero."""
        context, builder = self.context, self.builder
        pairs = [(index, given)]
        if isinstance(given, types.BaseTuple):
            pairs = list(zip(cgutils.unpack_tuple(builder, index), given, strict=True))
        indices = [self.widen(value, of) for value, of in pairs]
        indices += [INT64(0)] * (kind.ndim - len(indices))
        if config.BOUNDSCHECK:
            view = self.array(kind, array)
            for last in (indices[-1], builder.add(indices[-1], INT64(lanes - 1))):
                cgutils.get_item_pointer(context, builder, kind, view, [*indices[:-1], last])
        first = self.item(kind, array, indices)
        lane = context.get_data_type(kind.dtype)
        return builder.bitcast(first, ir.VectorType(lane, lanes).as_pointer())


def operation(define: Callable[..., Definition]) -> Callable[..., Any]:
    """Make an intrinsic of a function that maps numba types to `(result type, emit)`.

    `emit` takes an `Emitter` and the LLVM values of the arguments.
    """

    def stub(*arguments: object) -> None:
        raise TypeError(f"{define.__name__} exists only in compiled code.")

    def typer(context: TypingContext) -> Callable[..., types.Type]:
        def result_type(*kinds: types.Type) -> types.Type:
            return define(*map(types.unliteral, kinds))[0]

        result_type.pysig = inspect.signature(define)  # type: ignore[attr-defined]
        return result_type

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        result, emit = define(*map(types.unliteral, signature.args))
        value = emit(Emitter(context, builder), *values)
        return context.get_dummy_value() if result is types.none else value

    stub.__name__ = stub.__qualname__ = define.__name__
    type_callable(stub)(typer)
    lower_builtin(stub, types.VarArg(types.Any))(lower)
    return stub


def _define_operator(
    function: Callable[..., object], emit: Instruction, compares: bool = False
) -> None:
    def vector_among(*kinds: types.Type) -> VectorType | None:
        vectors = {kind for kind in kinds if isinstance(kind, VectorType)}
        return vectors.pop() if len(vectors) == 1 else None

    def result_type(left: types.Type, right: types.Type) -> VectorType | None:
        kind = vector_among(left, right)
        return VectorType(types.boolean, kind.lanes) if kind and compares else kind

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        out, kind = Emitter(context, builder), vector_among(*signature.args)
        assert kind is not None
        operands = (out.spread(v, of, kind) for v, of in zip(values, signature.args, strict=True))
        return emit(builder, kind, *operands)

    type_callable(function)(lambda context: result_type)
    for pair in [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]:
        lower_builtin(function, *pair)(lower)


def _arithmetic(on_integers: str, on_floats: str = "") -> Instruction:
    return lambda builder, kind, a, b: getattr(
        builder, on_floats if kind.is_float else on_integers
    )(a, b)


def _comparison(symbol: str) -> Instruction:
    return lambda builder, kind, a, b: (
        builder.fcmp_ordered if kind.is_float else builder.icmp_signed
    )(symbol, a, b)


for _name, _instructions in {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("", "fdiv"),
    "and": ("and_",),
    "or": ("or_",),
    "xor": ("xor",),
    "rshift": ("ashr",),
}.items():
    _define_operator(getattr(operator, f"__{_name}__"), _arithmetic(*_instructions))
    _define_operator(getattr(operator, f"__i{_name}__"), _arithmetic(*_instructions))
for _name, _symbol in {
    "eq": "==",
    "ne": "!=",
    "gt": ">",
    "lt": "<",
    "ge": ">=",
    "le": "<=",
}.items():
    _define_operator(getattr(operator, _name), _comparison(_symbol), compares=True)


@type_callable(operator.invert)
def _type_invert(context: TypingContext) -> Callable[..., VectorType | None]:
    return lambda kind: kind if isinstance(kind, VectorType) else None


@lower_builtin(operator.invert, VectorType)
def _invert(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
    return builder.not_(values[0])


@operation
def block_of(index: Index) -> Definition:
    """`index // LANES`, for an index that is not negative."""
    return types.int64, lambda out, i: out.builder.udiv(out.widen(i, index), INT64(LANES))


@operation
def lane_of(index: Index) -> Definition:
    """`index % LANES`, for an index that is not negative."""
    return types.int64, lambda out, i: out.builder.urem(out.widen(i, index), INT64(LANES))


@operation
def load(array: types.Array, index: Index) -> Definition:
    """The items from `array[index]` on, along the last axis."""
    return VectorType(array.dtype), lambda out, a, i: out.builder.load(
        out.locate(array, a, index, i, LANES), align=1
    )


@operation
def gather(array: types.Array, indices: VectorType) -> Definition:
    """The items at a vector of places in an array, counted through its rows."""

    def emit(out: Emitter, a: Value, i: Value) -> Value:
        builder, view = out.builder, out.array(array, a)
        items = out.context.get_value_type(VectorType(array.dtype))(None)
        for lane in map(INT32, range(LANES)):
            place = builder.zext(builder.extract_element(i, lane), INT64)
            if config.BOUNDSCHECK:
                cgutils.do_boundscheck(out.context, builder, place, view.nitems)
            item = builder.load(builder.gep(view.data, [place]))
            items = builder.insert_element(items, item, lane)
        return items

    return VectorType(array.dtype), emit


@operation
def zero_bytes(address: types.Integer, size: types.Integer) -> Definition:
    return types.none, lambda out, a, s: cgutils.memset(
        out.builder, out.builder.inttoptr(a, cgutils.voidptr_t), s, 0
    )


@operation
def move_bytes(target: types.Integer, source: types.Integer, size: types.Integer) -> Definition:
    def emit(out: Emitter, t: Value, s: Value, count: Value) -> None:
        ends = (out.builder.inttoptr(address, cgutils.voidptr_t) for address in (t, s))
        cgutils.raw_memcpy(out.builder, *ends, count, 1)

    return types.none, emit


@operation
def store(array: types.Array, index: Index, value: Operand) -> Definition:
    kind = value if isinstance(value, VectorType) else VectorType(array.dtype)
    assert kind.dtype == array.dtype
    return types.none, lambda out, a, i, v: out.builder.store(
        out.spread(v, value, kind), out.locate(array, a, index, i, kind.lanes), align=1
    )


@operation
def where(
    condition: Operand,
    yes: Operand,
    no: Operand,
) -> Definition:
    """`yes` where the condition holds and `no` elsewhere, without a branch."""
    vectors = [kind for kind in (yes, no) if isinstance(kind, VectorType)]
    kind = vectors[0] if vectors else VectorType(yes)
    return kind, lambda out, c, y, n: out.builder.select(
        c, out.spread(y, yes, kind), out.spread(n, no, kind)
    )


@operation
def repeat(value: Operand) -> Definition:
    kind = VectorType(value)
    return kind, lambda out, v: out.spread(v, value, kind)


@operation
def convert(vector: VectorType, dtype: types.DTypeSpec | VectorType) -> Definition:
    """The same numbers as `np.float32`, `np.float64`, `np.int32`, or like another vector's."""
    kind = VectorType(dtype.dtype, vector.lanes)
    if kind == vector:
        return kind, lambda out, v, _: v
    if vector.is_float != kind.is_float:
        instruction = "sitofp" if kind.is_float else "fptosi"
    else:
        instruction = "fpext" if kind.dtype.bitwidth > vector.dtype.bitwidth else "fptrunc"
    return kind, lambda out, v, _: getattr(out.builder, instruction)(
        v, out.context.get_value_type(kind)
    )


@operation
def sqrt(vector: VectorType) -> Definition:
    return vector, lambda out, v: out.llvm(f"sqrt.{vector.suffix}", v.type, v)


@operation
def multiply_add(number: Operand, vector: VectorType, total: VectorType) -> Definition:
    """`number * vector + total`, rounded only once where the CPU can do that."""
    return vector, lambda out, n, v, t: out.llvm(
        f"fmuladd.{vector.suffix}", v.type, out.spread(n, number, vector), v, t
    )


def _fold(vector: VectorType, combine: Callable[..., Value]) -> Definition:
    def emit(out: Emitter, v: Value) -> Value:
        for half in (8, 4, 2, 1):
            v = combine(out.builder, v, out.shuffle(v, v, [lane ^ half for lane in range(LANES)]))
        return out.builder.extract_element(v, INT32(0))

    return vector.dtype, emit


@operation
def highest(vector: VectorType) -> Definition:
    """The largest lane of a vector that holds no NaN."""
    is_more = _comparison(">")
    return _fold(vector, lambda to, a, b: to.select(is_more(to, vector, a, b), a, b))


@operation
def lane_sum(vector: VectorType) -> Definition:
    return _fold(vector, lambda to, a, b: to.fadd(a, b) if vector.is_float else to.add(a, b))


@operation
def to_bits(mask: VectorType) -> Definition:
    """A mask as an integer, with lane 0 in the lowest bit."""
    return types.uint16, lambda out, m: out.builder.bitcast(m, ir.IntType(LANES))


@operation
def flag_bits(flags: types.Array, index: Index) -> Definition:
    """The 64 flags from `flags[index]` on, as an integer with the first in the lowest bit."""

    def emit(out: Emitter, f: Value, i: Value) -> Value:
        items = out.builder.load(out.locate(flags, f, index, i, 64), align=1)
        return out.builder.bitcast(out.builder.icmp_unsigned("!=", items, items.type(None)), INT64)

    return types.uint64, emit


@operation
def to_mask(bits: types.Integer) -> Definition:
    return MASK, lambda out, b: out.builder.bitcast(
        out.context.cast(out.builder, b, bits, types.uint16), out.context.get_value_type(MASK)
    )


@operation
def popcount(value: types.Integer | VectorType) -> Definition:
    """The number of set bits in an integer, or in each lane of a vector."""
    if isinstance(value, VectorType):
        return value, lambda out, v: out.llvm(f"ctpop.{value.suffix}", v.type, v)
    return types.int64, lambda out, v: out.builder.zext(out.builder.ctpop(v), INT64)


@operation
def lowest_bit(word: types.Integer) -> Definition:
    """The position of the lowest set bit."""
    return types.int64, lambda out, w: out.builder.zext(
        out.builder.cttz(w, cgutils.false_bit), INT64
    )


@operation
def nth_bit(word: types.Integer, n: types.Integer) -> Definition:
    """The position of set bit number `n`, counted from 0 at the low end."""

    def emit(out: Emitter, w: Value, n_: Value) -> Value:
        builder, w = out.builder, out.widen(w, word)
        if out.cpu_has("bmi2") and out.cpu_name() not in _SLOW_PDEP:
            w = out.llvm("x86.bmi.pdep.64", w.type, builder.shl(INT64(1), n_), w)
            return builder.cttz(w, cgutils.false_bit)
        return _select(out, w, n_)

    return types.int64, emit


def _select(out: Emitter, word: Value, n: Value) -> Value:
    """`nth_bit` without branches: find the byte by all bytes' running counts, then look it up.

    This is the broadword selection of Vigna, "Broadword implementation of rank/select queries".
    """
    builder, ones, highs = out.builder, INT64(0x0101010101010101), INT64(0x8080808080808080)
    counts = word
    for width, pattern in (1, 0x55), (2, 0x33), (4, 0x0F):
        halves = INT64(pattern * ones.constant)
        upper = builder.and_(builder.lshr(counts, INT64(width)), halves)
        counts = builder.add(builder.and_(counts, halves), upper)
    totals = builder.mul(counts, ones)  # each byte: the set bits in it and in those below
    passed = builder.and_(builder.sub(builder.or_(builder.mul(n, ones), highs), totals), highs)
    shift = builder.and_(builder.shl(builder.ctpop(passed), INT64(3)), INT64(63))
    rank = builder.and_(
        builder.sub(n, builder.lshr(builder.shl(totals, INT64(8)), shift)), INT64(7)
    )
    byte = builder.and_(builder.lshr(word, shift), INT64(255))
    table = out.context.insert_const_bytes(builder.module, _NTH_BIT_OF_BYTE)
    place = builder.load(builder.gep(table, [builder.add(builder.shl(byte, INT64(3)), rank)]))
    return builder.add(shift, builder.zext(place, INT64))
