"""Objects with named fields that Python and compiled code share.

Compiled code receives a struct as one pointer and counts no references, where a tuple of arrays
would be unpacked on every call.
"""

import functools
import hashlib
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, get_args, get_origin

import numba
import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.extending import NativeValue, infer_getattr, models, register_model, unbox

from mcps_envs.native.compiler import SHORT_INTEGERS, compile_for, entry
from mcps_envs.native.internals import (
    Context,
    DataModelManager,
    Signature,
    UnboxContext,
    as_dtype,
    cgutils,
    imputils,
    templates,
)
from mcps_envs.native.vectors import (
    LANES,
    Definition,
    Emitter,
    Values,
    VectorType,
    operation,
    padded,
)

Method = Callable[..., None]
"""A field that holds an entry and its first argument, as `bind` joins them, or a `call_back`."""

_SCALARS = {int: np.int64, float: np.float64, bool: np.bool_, np.uint64: np.uint64}
_FORMATS = {np.dtype(kind).char for kind in _SCALARS.values()}
_WORD = ir.IntType(64)
_BYTES = ir.IntType(8).as_pointer()
_METHODS: dict[str, type] = {}


class StructType(types.Type):
    def __init__(
        self, name: str, fields: dict[str, tuple[int, types.Type | None]], words: int
    ) -> None:
        self.words = words
        self.fields = fields  # name -> its first word in memory, and its type; None for a method
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:16]}")


class FieldArray(types.Array):
    """An array in a struct. Its indices never count from the end, which saves a test on each."""

    def __init__(self, dtype: types.Type, ndim: int, layout: str) -> None:
        super().__init__(dtype, ndim, layout, name=f"field({dtype}, {ndim}d, {layout})")

    @property
    def key(self) -> str:
        return self.name

    def __repr__(self) -> str:  # the disk cache knows types by this, and a plain array's differs
        return self.name

    def copy(
        self,
        dtype: types.Type | None = None,
        ndim: int | None = None,
        layout: str | None = None,
        **_: object,
    ) -> "FieldArray":
        ndim = self.ndim if ndim is None else ndim
        return FieldArray(dtype or self.dtype, ndim, layout or self.layout)


class Struct:
    """Declare fields as `int`, `float`, `bool`, a struct, or `Annotated[np.ndarray, dtype, ndim]`.

    Scalars start at zero and either side may set them. Only Python sets arrays and methods. A
    struct that lives `on_stack` may also hold vectors, as `Annotated[Vector, dtype]`.
    """

    _numba_type_: ClassVar[StructType]
    _size: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields, word = {}, 0
        declared = map(inspect.get_annotations, cls.__mro__[-3::-1])
        for name, annotation in (item for each in declared for item in each.items()):
            details = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
            size = 1
            if len(details) == 2:  # an array is its address, then its shape
                dtype, ndim = np.dtype(details[0]), details[1]
                kind, size = FieldArray(numba.from_dtype(dtype), ndim, "C"), 1 + ndim
                setattr(cls, name, _Reference(name, word, _locate_array(dtype, ndim)))
            elif details:
                kind, word, size = VectorType(numba.from_dtype(details[0])), padded(word), LANES
            elif annotation is Method:  # the address of its code, then that of its first argument
                kind, size = None, 2
                setattr(cls, name, _Reference(name, word, lambda f: getattr(f, "addresses", [])))
                _define_method(name)
            elif issubclass(annotation, Struct):
                kind = annotation._numba_type_
                setattr(cls, name, _Reference(name, word, lambda struct: [address_of(struct)]))
            else:
                kind = numba.from_dtype(np.dtype(_SCALARS[annotation]))
                setattr(cls, name, _scalar(word, np.dtype(_SCALARS[annotation]).char))
            fields[name], word = (word, kind), word + size
        cls._numba_type_, cls._size = StructType(cls.__name__, fields, word), word

    def __init__(self, **fields: object) -> None:
        self._words = np.zeros(self._size, np.int64)
        self._address = self._words.ctypes.data
        memory: Any = self._words.data.cast("B")
        self._views: dict[str, Any] = {code: memory.cast(code) for code in _FORMATS}
        for name, value in fields.items():
            setattr(self, name, value)


def address_of(struct: Struct) -> int:
    """Where a struct's fields are. It is a function so that it cannot collide with a field."""
    return struct._address


def bind(function: Callable[..., object], struct: Struct, *arguments: object) -> Callable[..., Any]:
    """An entry, compiled for arguments like these, as a method of `struct`.

    It holds only the struct's address, as a cycle would keep arrays alive until the collector ran.
    """
    native = compile_for(function, struct, *arguments)
    method: Any = functools.partial(native.call, SimpleNamespace(_address=struct._address))
    method.addresses = [native.address, struct._address]
    return method


def call_back(function: Callable[..., object], *examples: int) -> Method:
    """A Python function as a `Method`, which compiled code calls with as many integers as these.

    Each call takes the GIL. An exception reaches the Python code that called the compiled code.
    """
    native = compile_for(_enter_python, 0, tuple(0 for _ in examples))
    method: Any = functools.partial(function)  # a field holds this, and this holds the function
    method.addresses = [native.address, id(method)]
    return method


@entry
def _enter_python(function: int, arguments: tuple[int, ...]) -> None:
    _call_object(function, arguments)  # a tuple is passed as its items, as a method's arguments are


@operation
def _call_object(address: types.Integer, integers: types.BaseTuple) -> Definition:
    def emit(out: Emitter, a: Value, items: Value) -> None:
        builder, python = out.builder, out.context.get_python_api(out.builder)
        lock = python.gil_ensure()
        given = [python.long_from_longlong(item) for item in cgutils.unpack_tuple(builder, items)]
        result = python.call_function_objargs(builder.inttoptr(a, python.pyobj), given)
        for each in (*given, result):
            python.decref(each)  # which allows a null
        python.gil_release(lock)
        with builder.if_then(cgutils.is_null(builder, result), likely=False):
            out.context.call_conv.return_exc(builder)

    return types.none, emit


@operation
def struct_at(address: types.Integer, kind: types.TypeRef) -> Definition:
    """The struct at an `address_of`, given its class's `_numba_type_`."""
    return kind.instance_type, lambda out, a, _: out.builder.inttoptr(a, _WORD.as_pointer())


@operation
def array_at(address: types.Integer, shape: types.BaseTuple, dtype: types.DTypeSpec) -> Definition:
    """The memory at an address, as a contiguous array."""
    kind = types.Array(dtype.dtype, len(shape), "C")

    def emit(out: Emitter, a: Value, s: Value, _: Value) -> Value:
        extents = cgutils.unpack_tuple(out.builder, s)
        return _array(out.context, out.builder, kind, out.builder.inttoptr(a, _BYTES), extents)

    return kind, emit


@operation
def on_stack(kind: types.TypeRef) -> Definition:
    """A zeroed struct for one call, given its `_numba_type_`. Fields that nobody reads are free."""

    def emit(out: Emitter, _: Value) -> Value:
        memory = cgutils.alloca_once(out.builder, ir.ArrayType(_WORD, kind.instance_type.words))
        memory.align = LANES * 8
        return out.builder.bitcast(memory, _WORD.as_pointer())

    return kind.instance_type, emit


@operation
def stack_bytes(size: types.Integer) -> Definition:
    """The address of so much uncleared memory. It lasts until the kernel that asks returns."""
    return types.int64, lambda out, count: out.builder.ptrtoint(
        out.builder.alloca(_WORD, out.builder.udiv(count, _WORD(8))), _WORD
    )


def _scalar(word: int, code: str) -> property:
    index = word * 8 // np.dtype(code).itemsize

    def assign(struct: Struct, value: float) -> None:
        struct._views[code][index] = value

    return property(lambda struct: struct._views[code][index], assign)


class _Reference:
    """A field that points at an object. With no `__get__`, Python reads it as a plain attribute."""

    def __init__(self, name: str, word: int, locate: Callable[[Any], list[int]]) -> None:
        self._name, self._word, self._locate = name, word, locate

    def __set__(self, struct: Struct, value: object) -> None:
        where = self._locate(value)
        vars(struct)[self._name] = value  # keeps the memory alive
        struct._words[self._word : self._word + len(where)] = where


def _locate_array(dtype: np.dtype, ndim: int) -> Callable[[np.ndarray], list[int]]:
    def locate(array: np.ndarray) -> list[int]:
        if array.dtype != dtype or array.ndim != ndim or not array.flags.c_contiguous:
            raise TypeError(f"Expected a contiguous array of {dtype} with {ndim} dimensions.")
        return [array.ctypes.data, *array.shape]

    return locate


def _index_unsigned(function: Callable[..., object], *rest: types.Type) -> None:
    """Lower an access to a `FieldArray` as numba would with an unsigned index, in less code."""

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        array, index, *others = signature.args
        axes = list(index) if isinstance(index, types.BaseTuple) else [index]
        is_item = len(axes) == array.ndim
        if (is_item or not others) and array.layout == "C" and not context.enable_boundscheck:
            out, model = Emitter(context, builder), context.data_model_manager[array]
            given = [values[1]] if axes == [index] else cgutils.unpack_tuple(builder, values[1])
            zeros = [_WORD(0)] * (array.ndim - len(axes))
            item = out.item(array, values[0], [*map(out.widen, given, axes), *zeros])
            if not is_item:
                shape = cgutils.unpack_tuple(builder, model.get(builder, values[0], "shape"))
                return _array(context, builder, signature.return_type, item, shape[len(axes) :])
            if not others:
                return context.unpack_value(builder, array.dtype, item)
            new = context.cast(builder, values[2], others[0], array.dtype)
            return context.pack_value(builder, array.dtype, new, item)
        unsigned = (
            types.UniTuple(types.uintp, len(index))
            if isinstance(index, types.BaseTuple)
            else types.uintp
        )
        plain = signature.replace(
            args=(types.Array(array.dtype, array.ndim, array.layout), unsigned, *others)
        )
        at = context.cast(builder, values[1], index, unsigned)
        return context.get_function(function, plain)(builder, (values[0], at, *values[2:]))

    for index in (types.Integer, types.BaseTuple):
        imputils.lower_builtin(function, FieldArray, index, *rest)(lower)


register_model(FieldArray)(models.ArrayModel)
_index_unsigned(operator.getitem)
_index_unsigned(operator.setitem, types.Any)


@register_model(StructType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: StructType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(StructType)
def _unbox(kind: StructType, instance: Value, c: UnboxContext) -> NativeValue:
    attribute = c.pyapi.object_getattr_string(instance, "_address")
    address = c.pyapi.long_as_voidptr(attribute)
    c.pyapi.decref(attribute)
    return NativeValue(c.builder.bitcast(address, _WORD.as_pointer()))


@infer_getattr
class _Fields(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> types.Type | None:
        if name not in kind.fields:
            return None
        return kind.fields[name][1] or types.BoundFunction(_METHODS[name], kind)


def _slot(
    context: Context, builder: IRBuilder, struct: Value, word: int, kind: types.Type
) -> Value:
    pointer = builder.gep(struct, [_WORD(word)])
    return builder.bitcast(pointer, context.get_data_type(kind).as_pointer())


@imputils.lower_getattr_generic(StructType)
def _get(context: Context, builder: IRBuilder, kind: StructType, struct: Value, name: str) -> Value:
    def read(word: int, kind: types.Type) -> Value:
        return context.unpack_value(builder, kind, _slot(context, builder, struct, word, kind))

    word, field = kind.fields[name]
    if not isinstance(field, types.Array):
        return read(word, field)
    shape = [read(word + 1 + axis, types.intp) for axis in range(field.ndim)]
    return _array(context, builder, field, read(word, types.CPointer(field.dtype)), shape)


def _array(
    context: Context,
    builder: IRBuilder,
    kind: types.Array,
    data: Value,
    shape: list[Value],
) -> Value:
    strides = [_WORD(as_dtype(kind.dtype).itemsize)]
    for extent in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], extent))
    model = context.data_model_manager[kind]
    parts = {
        "data": builder.bitcast(data, context.get_data_type(kind.dtype).as_pointer()),
        "shape": cgutils.pack_array(builder, shape, _WORD),
        "strides": cgutils.pack_array(builder, strides[: len(shape)], _WORD),
        "itemsize": strides[-1],
        "nitems": functools.reduce(builder.mul, shape) if shape else _WORD(1),
    }
    array = model.get_value_type()(None)
    for name, part in parts.items():
        array = model.set(builder, array, part, name)
    return array


@imputils.lower_setattr_generic(StructType)
def _set(
    context: Context,
    builder: IRBuilder,
    signature: Signature,
    values: Values,
    name: str,
) -> None:
    word, field = signature.args[0].fields[name]
    value = context.cast(builder, values[1], signature.args[1], field)
    context.pack_value(builder, field, value, _slot(context, builder, values[0], word, field))


@functools.cache
def _define_method(name: str) -> None:
    """Let compiled code call the entry whose address is in this field, and pass on its errors."""

    class Call(templates.AbstractTemplate):
        key = f"struct.{name}"

        def generic(
            self, arguments: Sequence[types.Type], keywords: Mapping[str, types.Type]
        ) -> Signature:
            # The callee was compiled for Python's integers, which have 64 bits.
            kinds = [types.int64 if kind in SHORT_INTEGERS else kind for kind in arguments]
            return templates.signature(types.none, *kinds, recvr=self.this)

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        convention, kinds = context.call_conv, signature.args
        code, first = (
            builder.gep(values[0], [_WORD(kinds[0].fields[name][0] + i)]) for i in (0, 1)
        )
        pointer = convention.get_function_type(types.none, kinds).as_pointer()
        function = builder.inttoptr(builder.load(code), pointer)
        values = builder.inttoptr(builder.load(first), _WORD.as_pointer()), *values[1:]
        status, _ = convention.call_function(builder, function, types.none, kinds, values)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    _METHODS[name] = Call
    imputils.lower_builtin(Call.key, StructType, types.VarArg(types.Any))(lower)
