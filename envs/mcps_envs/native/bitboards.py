"""Sets of board points, as vectors of 64-bit words in which bit `i` is point `i`.

The operators `&`, `|`, `^` and `~` are the set operations. A game keeps its bitboards in fields of
its state whose last axis is the words.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.ir import Value
from numba import types

from mcps_envs.native.compiler import kernel
from mcps_envs.native.internals import cgutils
from mcps_envs.native.random import Random, below, next_word
from mcps_envs.native.vectors import (
    INT32,
    LANES,
    Definition,
    Emitter,
    Index,
    VectorType,
    load,
    lowest_bit,
    nth_bit,
    operation,
    popcount,
    store,
    to_mask,
    where,
)

Bitboard = Any  # for annotations; such a value exists only in compiled code
_WORD = ir.IntType(64)
MIDDLE = 32  # of a word


def words_for(points: int) -> int:
    """The words in a bitboard. Each width is compiled by itself, and narrow ones run faster."""
    return next(words for words in (2, 4, 8) if points <= 64 * words)


def pack(points: np.ndarray, words: int) -> np.ndarray:
    flags = np.zeros(64 * words, bool)
    flags[points] = True
    return np.packbits(flags, bitorder="little").view(np.uint64)


def unpack(board: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(board.view(np.uint8), bitorder="little"))


@operation
def read(field: types.Array, index: Index) -> Definition:
    """The bitboard `field[index]`. The index is 0 where the field is a single bitboard."""
    kind = VectorType(types.uint64, field.shape[-1])
    return kind, lambda out, f, i: out.builder.load(
        out.locate(field, f, index, i, kind.lanes), align=8
    )


@operation
def read_like(like: VectorType, array: types.Array, index: Index) -> Definition:
    """The same from any array whose last axis is as wide as `like`."""
    return like, lambda out, _, a, i: out.builder.load(
        out.locate(array, a, index, i, like.lanes), align=8
    )


def _shift(board: VectorType, distance: types.Integer, direction: int) -> Definition:
    def emit(out: Emitter, b: Value, d: Value) -> Value:
        zero, lanes = b.type(None), board.lanes
        source = [lane - direction for lane in range(lanes)]
        carried = out.shuffle(b, zero, [lane if 0 <= lane < lanes else lanes for lane in source])
        name, pair = ("fshl", (b, carried)) if direction > 0 else ("fshr", (carried, b))
        return out.llvm(f"{name}.{board.suffix}", b.type, *pair, out.spread(d, distance, board))

    return board, emit


@operation
def forward(board: VectorType, distance: types.Integer) -> Definition:
    """Each point `i` becomes `i + distance`, for a distance under 64."""
    return _shift(board, distance, +1)


@operation
def backward(board: VectorType, distance: types.Integer) -> Definition:
    return _shift(board, distance, -1)


def _reduce(out: Emitter, name: str, board: VectorType, value: Value) -> Value:
    return out.llvm(f"vector.reduce.{name}.{board.suffix}", _WORD, value)


@operation
def is_thin(board: VectorType) -> Definition:
    """Whether the set has at most one point, as a condition for `where` that never branches."""

    def swaps(lanes: int) -> list[list[int]]:
        """Swapping the words by each of these in turn brings every word to every lane."""
        return [[lane ^ half for lane in range(lanes)] for half in (4, 2, 1) if half < lanes]

    def emit(out: Emitter, b: Value) -> Value:
        builder = out.builder
        if out.cpu_has("avx512vpopcntdq"):  # it counts a vector's bits in one instruction
            total = out.llvm(f"ctpop.{board.suffix}", b.type, b)
            for swap in swaps(board.lanes):
                total = builder.add(total, out.shuffle(total, total, swap))
            return builder.icmp_unsigned("<=", total, b.type([1] * board.lanes))
        # Fold the words onto one another, and note each bit that two of them have.
        twice = b.type(None)
        if board.lanes == 8:  # which is two registers, and one will do from here on
            low, high = (out.shuffle(b, b, [*range(first, first + 4)]) for first in (0, 4))
            twice, b = builder.and_(low, high), builder.or_(low, high)
        for swap in swaps(b.type.count):
            other = out.shuffle(b, b, swap)
            twice = builder.or_(twice, out.shuffle(twice, twice, swap))
            twice, b = builder.or_(twice, builder.and_(b, other)), builder.or_(b, other)
        rest = builder.and_(b, builder.sub(b, b.type([1] * b.type.count)))
        thin = builder.icmp_unsigned("==", builder.or_(twice, rest), b.type(None))
        return out.shuffle(thin, thin, [lane % b.type.count for lane in range(board.lanes)])

    return VectorType(types.boolean, board.lanes), emit


@operation
def some(board: VectorType) -> Definition:
    """Whether the set has any point."""
    return types.boolean, lambda out, b: out.builder.icmp_unsigned(
        "!=", _reduce(out, "or", board, b), _WORD(0)
    )


@operation
def single(like: VectorType, point: types.Integer) -> Definition:
    """The set of one point, as wide as `like`. A negative point gives the empty set."""

    def emit(out: Emitter, b: Value, p: Value) -> Value:
        builder, starts = out.builder, b.type([64 * lane for lane in range(like.lanes)])
        offsets = builder.sub(out.spread(p, point, like), starts)
        inside = builder.icmp_unsigned("<", offsets, b.type([64] * like.lanes))
        return builder.select(inside, builder.shl(b.type([1] * like.lanes), offsets), b.type(None))

    return like, emit


@operation
def placed(like: VectorType, shape: types.Integer, point: types.Integer) -> Definition:
    """The bits of the word `shape`, laid on the board with bit `MIDDLE` at `point`."""

    def emit(out: Emitter, b: Value, s: Value, p: Value) -> Value:
        builder, zero = out.builder, b.type(None)
        starts = b.type([64 * lane + MIDDLE for lane in range(like.lanes)])
        up, s = builder.sub(out.spread(p, point, like), starts), out.spread(s, shape, like)

        def shifted(shift: Callable[..., Value], by: Value) -> Value:
            inside = builder.icmp_unsigned("<", by, b.type([64] * like.lanes))
            return builder.select(inside, shift(s, by), zero)

        return builder.or_(shifted(builder.shl, up), shifted(builder.lshr, builder.sub(zero, up)))

    return like, emit


@operation
def width(board: VectorType) -> Definition:
    return types.int64, lambda out, b: _WORD(board.lanes)


@operation
def word(board: VectorType, index: Index) -> Definition:
    return types.uint64, lambda out, b, i: out.builder.extract_element(b, i)


@operation
def with_word(board: VectorType, index: Index, value: types.Integer) -> Definition:
    return board, lambda out, b, i, v: out.builder.insert_element(b, v, i)


def _as_mask(out: Emitter, board: Value, like: ir.VectorType) -> Value:
    """For each lane of the vector type `like`, whether its point is in `board`."""
    builder, lanes = out.builder, range(like.count)
    # Without mask registers, LLVM would test the bits one by one. So each lane is given the piece
    # of the board that has its bit, and tests it there.
    piece = ir.IntType(1) if out.cpu_has("avx512bw") else like.element
    pieces = builder.bitcast(board, ir.VectorType(piece, 64 * board.type.count // piece.width))
    spread = out.shuffle(pieces, pieces, [lane // piece.width for lane in lanes])
    own_bit = spread.type([1 << lane % piece.width for lane in lanes])
    return builder.icmp_unsigned("==", builder.and_(spread, own_bit), own_bit)


def _overwrite(out: Emitter, pointer: Value, board: Value, new: Value) -> None:
    """Store the lanes of `new` whose points are in `board`, and keep the others."""
    builder, mask = out.builder, _as_mask(out, board, new.type)
    builder.store(builder.select(mask, new, builder.load(pointer, align=1)), pointer, align=1)


@operation
def to_flags(board: VectorType, flags: types.Array, index: Index) -> Definition:
    """Set to 1 the byte of each point in the set, where `flags[index]` is that of point 0."""
    kind = VectorType(flags.dtype, 64 * board.lanes)
    return types.none, lambda out, b, f, i: _overwrite(
        out, out.locate(flags, f, index, i, kind.lanes), b, out.spread(INT32(1), types.int32, kind)
    )


@operation
def to_planes(boards: types.UniTuple, planes: types.Array) -> Definition:
    """Draw a tuple of sets in bytes: `planes[row, column, i]` tells whether set `i` has the point.

    The last axis of `planes` must be as long as the tuple.
    """
    depth, words = len(boards), boards[0].lanes
    byte, piece, places = ir.IntType(8), ir.IntType(LANES), range(LANES * depth)
    drawn = ir.VectorType(byte, LANES * depth)
    assert planes.layout == "C"

    def emit(out: Emitter, sets: Value, p: Value) -> None:
        builder, array = out.builder, out.array(planes, p)
        source = builder.bitcast(cgutils.alloca_once_value(builder, sets), piece.as_pointer())
        pieces_in_a_set, capacity = 64 * words // LANES, _WORD(64 * words * depth)
        # The points seldom fill whole vectors, so they are drawn on the stack and then copied.
        canvas = cgutils.alloca_once(builder, byte, size=capacity.constant)
        size = out.llvm("umin.i64", _WORD, array.nitems, capacity)
        with cgutils.for_range_slice(builder, _WORD(0), size, _WORD(drawn.count)) as (first, part):
            pieces = ir.VectorType(piece, depth)(None)
            for plane in range(depth):
                at = builder.gep(source, [builder.add(part, _WORD(plane * pieces_in_a_set))])
                pieces = builder.insert_element(pieces, builder.load(at), INT32(plane))
            # Each place is given the byte that has its bit, and tests it there.
            bits = builder.bitcast(pieces, ir.VectorType(byte, 2 * depth))
            spread = out.shuffle(bits, bits, [2 * (i % depth) + i // depth // 8 for i in places])
            own_bit = builder.and_(spread, drawn([1 << i // depth % 8 for i in places]))
            flags = builder.zext(builder.icmp_unsigned("!=", own_bit, drawn(None)), drawn)
            target = builder.bitcast(builder.gep(canvas, [first]), drawn.as_pointer())
            builder.store(flags, target, align=1)
        cgutils.raw_memcpy(builder, array.data, canvas, size, 1)

    return types.none, emit


@operation
def label(labels: types.Array, row: Index, board: VectorType, value: types.Integer) -> Definition:
    """`labels[row, point] = value` for each point in the set."""
    kind = VectorType(labels.dtype, labels.shape[-1])
    return types.none, lambda out, a, r, b, v: _overwrite(
        out, out.locate(labels, a, row, r, kind.lanes), b, out.spread(v, value, kind)
    )


@kernel
def add_at(values: np.ndarray, board: Bitboard, amount: float) -> None:
    """`values[point] += amount` for each point in the set. `values` covers the whole width."""
    for index in range(width(board)):
        for part in range(0, 64, LANES):
            old = load(values, 64 * index + part)
            inside = to_mask(word(board, index) >> np.uint64(part))
            store(values, 64 * index + part, where(inside, old + amount, old))


@kernel
def count(board: Bitboard) -> int:
    """Word by word, as few CPUs count the bits of a vector quickly."""
    total = 0
    for index in range(width(board)):
        total += popcount(word(board, index))
    return total


@kernel
def nth_point(board: Bitboard, n: int) -> int:
    """Point number `n` of the set, counted from 0 in increasing order."""
    holder, first, rank = word(board, 0), 0, n
    for index in range(1, width(board)):
        n -= popcount(word(board, index - 1))
        if n >= 0:
            holder, first, rank = word(board, index), 64 * index, n
    return first + nth_bit(holder, rank)


@kernel
def first_point(board: Bitboard) -> int:
    """The lowest point of a set that is not empty."""
    point = 0
    for index in range(width(board) - 1, -1, -1):
        point = 64 * index + lowest_bit(word(board, index)) if word(board, index) else point
    return point


@kernel
def random_point(board: Bitboard, rng: Random) -> int:
    return nth_point(board, below(rng, count(board)))


@kernel
def random_bits(board: Bitboard, rng: Random) -> Bitboard:
    """Each point of the set with even odds."""
    heads = board
    for index in range(width(board)):
        heads = with_word(heads, index, next_word(rng))
    return heads & board


@kernel
def random_subset(board: Bitboard, size: int, rng: Random) -> Bitboard:
    """`size` points of the set, each such subset as likely as any other.

    A coin is tossed for every point, and random points then leave whichever side has too many.
    Nothing in that tells one point from another, which is why the result is uniform.
    """
    heads = random_bits(board, rng)
    excess = count(heads) - size
    larger = heads if excess > 0 else board ^ heads
    left = count(larger)
    for removed in range(abs(excess)):
        larger ^= single(board, nth_point(larger, below(rng, left - removed)))
    return larger if excess > 0 else board ^ larger
