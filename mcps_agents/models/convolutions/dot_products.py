"""Sums of products of bytes, by the best instruction that the CPU has.

Each lane of a sum gains the products of four inputs from 0 to 127 and of its own four weights. With
AVX2 a lane is two 16-bit sums until `settled`, and these must not overflow. Every CPU then gets the
same whole numbers.
"""

import functools
from collections.abc import Sequence

from llvmlite import ir
from llvmlite.ir import Value
from numba import types

from mcps_envs.native.vectors import INT32, LANES, Definition, Emitter, Index, VectorType, operation

QUAD = 4  # inputs for each lane
LARGEST_HALF = 2**15 - 1  # for the sum over the first two of each quad, and over the last two
SUMS = VectorType(types.int32)


@operation
def add_products(
    sums: VectorType, inputs: types.Array, place: Index, weights: VectorType
) -> Definition:
    """`inputs[place]` and each lane of `weights` are 32 bits that hold four bytes."""

    def emit(out: Emitter, s: Value, i: Value, p: Value, w: Value) -> Value:
        builder = out.builder
        quad = builder.load(out.item(inputs, i, [out.widen(p, place)]))
        quads = out.spread(quad, types.int32, SUMS)
        if out.cpu_has("avx512vnni"):
            return out.llvm("x86.avx512.vpdpbusd.512", s.type, s, quads, w)
        if out.cpu_has("avxvnni"):
            return _in_parts(out, "x86.avx512.vpdpbusd.256", 256, (32, 32, 32, 32), s, quads, w)
        if out.cpu_has("dotprod") or out.cpu_name().startswith("apple"):
            return _in_parts(out, "aarch64.neon.sdot.v4i32.v16i8", 128, (32, 32, 8, 8), s, quads, w)
        if out.cpu_has("avx2"):
            pairs = _in_parts(out, "x86.avx2.pmadd.ub.sw", 256, (16, 8, 8), quads, w)
            return builder.bitcast(builder.add(_cut(out, s, 16), _cut(out, pairs, 16)), s.type)
        wide = ir.VectorType(INT32, QUAD * LANES)
        products = builder.mul(*(builder.sext(_cut(out, each, 8), wide) for each in (quads, w)))
        for first in range(QUAD):
            s = builder.add(s, out.shuffle(products, products, [*range(first, wide.count, QUAD)]))
        return s

    return SUMS, emit


@operation
def settled(sums: VectorType) -> Definition:
    """The sums as ordinary numbers."""

    def emit(out: Emitter, s: Value) -> Value:
        if out.cpu_has("avx512vnni") or out.cpu_has("avxvnni") or not out.cpu_has("avx2"):
            return s
        ones = ir.Constant(s.type, [0x0001_0001] * LANES)
        return _in_parts(out, "x86.avx2.pmadd.wd", 256, (32, 16, 16), s, ones)

    return SUMS, emit


@operation
def as_bytes(numbers: VectorType) -> Definition:
    """Floats from 0 to 127, rounded down."""

    def emit(out: Emitter, n: Value) -> Value:
        whole = out.builder.fptosi(n, ir.VectorType(INT32, LANES))
        return out.builder.trunc(whole, ir.VectorType(ir.IntType(8), LANES))

    return VectorType(types.uint8), emit


def _cut(out: Emitter, vector: Value, bits: int) -> Value:
    """The same bits, in lanes of another width."""
    lanes = vector.type.count * vector.type.element.width // bits
    return out.builder.bitcast(vector, ir.VectorType(ir.IntType(bits), lanes))


def _in_parts(out: Emitter, name: str, size: int, bits: Sequence[int], *vectors: Value) -> Value:
    """Apply an instruction for vectors of `size` bits, part by part.

    `bits` has the width of a lane in its result, and then in each operand.
    """
    result, lanes, parts = ir.VectorType(ir.IntType(bits[0]), size // bits[0]), size // 32, []
    for first in range(0, LANES, lanes):
        cuts = (out.shuffle(each, each, [*range(first, first + lanes)]) for each in vectors)
        operands = map(functools.partial(_cut, out), cuts, bits[1:])
        parts.append(_cut(out, out.llvm(name, result, *operands), 32))
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [out.shuffle(one, two, [*range(2 * one.type.count)]) for one, two in pairs]
    return parts[0]
