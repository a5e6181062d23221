"""A stack of convolutions over one board, in 8-bit arithmetic.

Each layer rounds its inputs to 128 levels, which span the largest that this position has. Weights
are rounded with a step for each output channel. The weight by which a channel of a cell passes
itself on is far the largest, so that one is applied without rounding. So are the weights of the
inputs' means over the board, by which every cell knows of the whole.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from mcps_agents.models.convolutions.dot_products import (
    LARGEST_HALF,
    QUAD,
    add_products,
    as_bytes,
    settled,
)
from mcps_agents.models.convolutions.grid import AT_ONCE, Grid
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Struct, address_of, struct_at
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    aligned,
    convert,
    highest,
    load,
    multiply_add,
    padded,
    repeat,
    store,
    where,
)

_TOP = 127  # the highest level of an input, and of a weight
_MIDDLE = 64  # the level of 0 in the first layer, whose inputs go from -1 to 1
_RUN = 12  # quads whose products are summed before they are `settled`


class Rounded(NamedTuple):
    """A layer's weights, for any size of board."""

    quads: np.ndarray  # [block of output channels, run, quad and lane] -> four weights
    steps: np.ndarray  # [output channel]: what a weight of 1 stands for
    biases: np.ndarray
    of_means: np.ndarray  # [input channel, output channel]
    passed_on: np.ndarray  # [channel]: its own weight in its own cell, which `quads` lacks
    side: int  # of its square: 3, or 1 in the last layer


def round_layers(layers: Sequence[np.ndarray]) -> tuple[Rounded, ...]:
    """Each is a matrix as `shapes.py` describes it."""
    sides = [*[3] * (len(layers) - 1), 1]
    return tuple(_round(each, sides[n], n == 0) for n, each in enumerate(layers))


def _round(layer: np.ndarray, side: int, is_first: bool) -> Rounded:
    outputs = layer.shape[1]
    weights = layer[:-1].reshape(side * side + 1, -1, outputs)
    weights = np.pad(weights, [(0, 0), (0, -weights.shape[1] % LANES), (0, 0)])
    weights, of_means = weights[:-1], weights[-1]
    passed_on = np.zeros(outputs, np.float32)
    if side > 1 and not is_first:
        passed_on[:] = weights[4].diagonal()
        np.fill_diagonal(weights[4], 0)
    # The inputs of the neighbours in a row lie side by side, so a run goes on from one to the next.
    halves = _in_runs(weights, side).reshape(-1, _RUN, 2, 2, outputs)
    sums = np.maximum(*(np.maximum(sign * halves, 0).sum((1, 3)) for sign in (1, -1)))
    room = LARGEST_HALF // _TOP - 2 * _RUN  # as rounding may add 1 to each weight
    steps = np.maximum(abs(weights).max((0, 1)) / (_TOP - 1), sums.max((0, 1)) / room).clip(1e-12)
    whole = _round_with_sums(weights / steps)
    # What rounding takes off the weights would shift every cell alike, and so bias the value.
    of_means = of_means + (weights - whole * steps).sum(0)
    biases = layer[-1] - is_first * steps * whole.sum((0, 1)) * _MIDDLE / (_TOP - _MIDDLE)
    lanes = _in_runs(whole, side).reshape(-1, _RUN, QUAD, outputs // LANES, LANES)
    quads = aligned((outputs // LANES, len(lanes), _RUN * LANES), np.int32)
    quads.view(np.int8).ravel()[:] = lanes.transpose(3, 0, 1, 4, 2).ravel()
    steps, biases, of_means = (each.astype(np.float32) for each in (steps, biases, of_means))
    return Rounded(quads, steps, biases, of_means, passed_on, side)


def _in_runs(weights: np.ndarray, side: int) -> np.ndarray:
    """`[row of the square, input, output channel]`, with zeros that fill each row's last run."""
    rows = weights.reshape(side, -1, weights.shape[2])
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % (QUAD * _RUN)), (0, 0)])


def _round_with_sums(weights: np.ndarray) -> np.ndarray:
    """Keep each sum over the taps as well, since neighbours tend to have like inputs."""
    floors = np.floor(weights)
    ranks = (floors - weights).argsort(0).argsort(0)  # the largest remainder has rank 0
    return (floors + (ranks < np.rint((weights - floors).sum(0)))).astype(np.int8)


class Layer(Struct):
    source: Annotated[np.ndarray, np.float32, 1]  # a table [row, channel], as are the next three
    levels: Annotated[np.ndarray, np.uint8, 1]  # the same, rounded
    inputs: Annotated[np.ndarray, np.int32, 1]  # those, four at a time
    target: Annotated[np.ndarray, np.float32, 1]
    quads: Annotated[np.ndarray, np.int32, 3]
    steps: Annotated[np.ndarray, np.float32, 1]
    biases: Annotated[np.ndarray, np.float32, 1]
    of_means: Annotated[np.ndarray, np.float32, 2]
    passed_on: Annotated[np.ndarray, np.float32, 1]
    means: Annotated[np.ndarray, np.float32, 1]  # [input channel]
    share: float  # of one cell in those
    cells: Annotated[np.ndarray, np.int64, 1]
    runs: Annotated[np.ndarray, np.int64, 1]  # where each begins in `inputs`, from a cell's own
    row_quads: int
    zero: float  # the level of an input of 0
    floor: float  # of its results: 0 makes it a ReLU

    def __init__(self, grid: Grid, source: np.ndarray, weights: Rounded, zero: int) -> None:
        self.outputs = grid.table(len(weights.steps))
        levels, row_quads = aligned((source.size + QUAD * _RUN,), np.uint8), source.shape[1] // QUAD
        lines = grid.taps[::3] if weights.side > 1 else np.zeros(1, np.int64)
        within = np.arange(0, weights.side * row_quads, _RUN)
        super().__init__(
            source=source.ravel(),
            levels=levels,
            inputs=levels.view(np.int32),
            target=self.outputs.ravel(),
            means=aligned(source.shape[1:], np.float32),
            share=1 / grid.cells.size,
            cells=grid.in_groups(),
            runs=(row_quads * lines[:, None] + within).ravel(),
            row_quads=row_quads,
            zero=zero,
            floor=0.0 if weights.side > 1 else -np.inf,
            **{name: getattr(weights, name) for name in Rounded._fields[:-1]},
        )


class Stack(Struct):
    addresses: Annotated[np.ndarray, np.int64, 1]  # of the layers
    inputs: Annotated[np.ndarray, np.float32, 2]  # [row, plane], from -1 to 1
    outputs: Annotated[np.ndarray, np.float32, 2]  # [row, channel]

    def __init__(self, grid: Grid, planes: int, weights: Sequence[Rounded]) -> None:
        inputs = source = grid.table(padded(planes))
        self.layers: list[Layer] = []
        for each in weights:
            self.layers.append(Layer(grid, source, each, 0 if self.layers else _MIDDLE))
            source = self.layers[-1].outputs
        addresses = np.array([address_of(layer) for layer in self.layers])
        super().__init__(addresses=addresses, inputs=inputs, outputs=source)


_LAYER = Layer._numba_type_


@entry
def forward(stack: Stack) -> None:
    largest = np.float32(1)
    for address in stack.addresses:
        largest = _convolve(struct_at(address, _LAYER), largest)


@kernel
def _convolve(layer: Layer, largest: np.float32) -> np.float32:
    """Given the largest of its inputs, it returns the largest of its results."""
    step = np.float32((largest + 1e-12) / (_TOP - layer.zero))
    _round_inputs(layer, step)
    found = np.float32(0)
    for block in range(len(layer.quads)):
        biases = load(layer.biases, LANES * block)
        for channel, mean in enumerate(layer.means):
            biases = multiply_add(mean, load(layer.of_means, (channel, LANES * block)), biases)
        for place in range(0, len(layer.cells), AT_ONCE):
            cells = layer.cells[place : place + AT_ONCE]
            found = max(found, _convolve_some(layer, cells, block, step, biases))
    return found


@kernel
def _round_inputs(layer: Layer, step: np.float32) -> None:
    """Fill `levels`, and in the same pass `means`."""
    per_step, rounding = np.float32(1) / step, repeat(np.float32(layer.zero + 0.5))
    for first in range(0, len(layer.means), LANES):
        total = repeat(np.float32(0))
        for item in range(first, len(layer.source), len(layer.means)):
            inputs = load(layer.source, item)
            total = total + inputs
            store(layer.levels, item, as_bytes(multiply_add(per_step, inputs, rounding)))
        store(layer.means, first, total * np.float32(layer.share))


@kernel
def _convolve_some(
    layer: Layer, cells: np.ndarray, block: int, step: np.float32, biases: Vector
) -> np.float32:
    """`LANES` channels of six cells. Each sum has a name of its own, to stay in registers."""
    inputs, size, first = layer.inputs, layer.row_quads, LANES * block
    a = b = c = d = e = f = none = repeat(np.int32(0))
    for run, start in enumerate(layer.runs):
        p = q = r = s = t = u = none
        quads = layer.quads[block, run]
        for quad in range(_RUN):
            weights, at = load(quads, LANES * quad), start + quad
            p = add_products(p, inputs, size * cells[0] + at, weights)
            q = add_products(q, inputs, size * cells[1] + at, weights)
            r = add_products(r, inputs, size * cells[2] + at, weights)
            s = add_products(s, inputs, size * cells[3] + at, weights)
            t = add_products(t, inputs, size * cells[4] + at, weights)
            u = add_products(u, inputs, size * cells[5] + at, weights)
        a, b, c = a + settled(p), b + settled(q), c + settled(r)
        d, e, f = d + settled(s), e + settled(t), f + settled(u)
    scales, floor = step * load(layer.steps, first), np.float32(layer.floor)
    width, largest = len(layer.steps), repeat(np.float32(0))
    for place, total in enumerate((a, b, c, d, e, f)):
        item = width * cells[place] + first
        result = multiply_add(scales, convert(total, np.float32), biases)
        if layer.zero == 0 and floor == 0:  # a hidden layer, whose source has the same channels
            result = multiply_add(load(layer.passed_on, first), load(layer.source, item), result)
        store(layer.target, item, where(result > floor, result, floor))
        largest = where(result > largest, result, largest)
    return highest(largest)
