"""Objects with named fields that Python and compiled code share.

Compiled code receives a struct as one pointer and counts no references, where a tuple of arrays
would be unpacked on every call.
"""

import functools
import hashlib
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, get_args, get_origin

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.typing import templates
from numba.extending import NativeValue, infer_getattr, models, register_model, unbox

from mcps_envs.native.compiler import compile_for

Method = Callable[..., None]
"""A field that holds an entry, chosen at run time, whose first argument is the struct."""

_SCALARS = {int: np.int64, float: np.float64, bool: np.bool_, np.uint64: np.uint64}
_FORMATS = {np.dtype(kind).char for kind in _SCALARS.values()}
_WORD = ir.IntType(64)
_METHODS: dict[str, Any] = {}


class StructType(types.Type):
    def __init__(self, name: str, fields: dict[str, tuple[int, Any]]) -> None:
        self.fields = fields  # name -> its first word in memory, and its type; None for a method
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:16]}")


class FieldArray(types.Array):
    """An array in a struct. Its indices never count from the end, which saves a test on each."""

    def __init__(self, dtype: Any, ndim: int, layout: str) -> None:
        super().__init__(dtype, ndim, layout, name=f"field({dtype}, {ndim}d, {layout})")

    @property
    def key(self) -> Any:
        return self.name

    def __repr__(self) -> str:  # the disk cache knows types by this, and a plain array's differs
        return self.name

    def copy(self, dtype: Any = None, ndim: Any = None, layout: Any = None, **_: Any) -> Any:
        ndim = self.ndim if ndim is None else ndim
        return FieldArray(dtype or self.dtype, ndim, layout or self.layout)


class Struct:
    """Declare fields as `int`, `float`, `bool`, a struct, or `Annotated[np.ndarray, dtype, ndim]`.

    Scalars start at zero and either side may set them. Only Python sets arrays and structs.
    """

    _numba_type_: ClassVar[StructType]
    _size: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields, word = {}, 0
        for name, annotation in cls.__annotations__.items():
            if get_origin(annotation) is Annotated:
                _, dtype, ndim = get_args(annotation)
                kind = FieldArray(numba.from_dtype(np.dtype(dtype)), ndim, "C")
                setattr(cls, name, _reference(name, word, _locate_array(np.dtype(dtype), ndim)))
            elif annotation is Method:
                kind, ndim = None, 0
                _define_method(name)
            elif issubclass(annotation, Struct):
                kind, ndim = annotation._numba_type_, 0
                setattr(cls, name, _reference(name, word, lambda struct: [struct._address]))
            else:
                kind, ndim = numba.from_dtype(np.dtype(_SCALARS[annotation])), 0
                setattr(cls, name, _scalar(word, np.dtype(_SCALARS[annotation]).char))
            fields[name] = (word, kind)
            word += 1 + ndim  # an array is its address, then its shape
        cls._numba_type_, cls._size = StructType(cls.__name__, fields), word

    def __init__(self, **fields: Any) -> None:
        self._words = np.zeros(self._size, np.int64)
        self._address = self._words.ctypes.data
        memory: Any = self._words.data.cast("B")
        self._views: dict[str, Any] = {code: memory.cast(code) for code in _FORMATS}
        for name, value in fields.items():
            setattr(self, name, value)

    @property
    def nbytes(self) -> int:
        """The size of all its arrays, and of those of the structs in it."""
        return sum(getattr(value, "nbytes", 0) for value in vars(self).values())

    def bind(self, name: str, function: Any, *arguments: object) -> None:
        """Fill a `Method` field with an entry, compiled for arguments like these."""
        native = compile_for(function, self, *arguments)
        self._words[self._numba_type_.fields[name][0]] = native.address
        # Only the address, as a cycle would keep the arrays alive until the collector ran.
        setattr(self, name, functools.partial(native.call, SimpleNamespace(_address=self._address)))


def _scalar(word: int, code: str) -> property:
    index = word * 8 // np.dtype(code).itemsize

    def assign(struct: Struct, value: Any) -> None:
        struct._views[code][index] = value

    return property(lambda struct: struct._views[code][index], assign)


def _reference(name: str, word: int, locate: Callable[[Any], list[int]]) -> property:
    def assign(struct: Struct, value: Any) -> None:
        where = locate(value)
        vars(struct)[name] = value  # keeps the memory alive
        struct._words[word : word + len(where)] = where

    return property(lambda struct: vars(struct)[name], assign)


def _locate_array(dtype: np.dtype, ndim: int) -> Callable[[np.ndarray], list[int]]:
    def locate(array: np.ndarray) -> list[int]:
        if array.dtype != dtype or array.ndim != ndim or not array.flags.c_contiguous:
            raise TypeError(f"Expected a contiguous array of {dtype} with {ndim} dimensions.")
        return [array.ctypes.data, *array.shape]

    return locate


def _index_unsigned(function: Any, *rest: Any) -> None:
    """Lower an access to a `FieldArray` as numba would with an unsigned index."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, index, *others = signature.args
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
    def __init__(self, manager: Any, kind: StructType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(StructType)
def _unbox(kind: StructType, instance: Any, c: Any) -> Any:
    attribute = c.pyapi.object_getattr_string(instance, "_address")
    address = c.pyapi.long_as_voidptr(attribute)
    c.pyapi.decref(attribute)
    return NativeValue(c.builder.bitcast(address, _WORD.as_pointer()))


@infer_getattr
class _Fields(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        if name not in kind.fields:
            return None
        return kind.fields[name][1] or types.BoundFunction(_METHODS[name], kind)


def _slot(context: Any, builder: Any, struct: Any, word: int, kind: Any) -> Any:
    pointer = builder.gep(struct, [_WORD(word)])
    return builder.bitcast(pointer, context.get_data_type(kind).as_pointer())


@imputils.lower_getattr_generic(StructType)
def _get(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    def read(word: int, kind: Any) -> Any:
        return context.unpack_value(builder, kind, _slot(context, builder, struct, word, kind))

    word, field = kind.fields[name]
    if not isinstance(field, types.Array):
        return read(word, field)
    shape = [read(word + 1 + axis, types.intp) for axis in range(field.ndim)]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(field.dtype)))]
    for extent in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], extent))
    array = context.make_array(field)(context, builder)
    context.populate_array(
        array,
        data=builder.bitcast(read(word, types.voidptr), array.data.type),
        shape=cgutils.pack_array(builder, shape),
        strides=cgutils.pack_array(builder, strides),
        itemsize=strides[-1],
        meminfo=None,
    )
    return array._getvalue()


@imputils.lower_setattr_generic(StructType)
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    word, field = signature.args[0].fields[name]
    value = context.cast(builder, values[1], signature.args[1], field)
    context.pack_value(builder, field, value, _slot(context, builder, values[0], word, field))


@functools.cache
def _define_method(name: str) -> None:
    """Let compiled code call the entry whose address is in this field, and pass on its errors."""

    class Call(templates.AbstractTemplate):
        key = f"struct.{name}"

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return templates.signature(types.none, *arguments, recvr=self.this)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, signature.args
        address = builder.load(builder.gep(values[0], [_WORD(kinds[0].fields[name][0])]))
        pointer = convention.get_function_type(types.none, kinds).as_pointer()
        function = builder.inttoptr(address, pointer)
        status, _ = convention.call_function(builder, function, types.none, kinds, values)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    _METHODS[name] = Call
    imputils.lower_builtin(Call.key, StructType, types.VarArg(types.Any))(lower)
