"""Convolutions over a batch of boards in floats, with the gradients of their weights."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from mcps_agents.models.convolutions.grid import AT_ONCE, Grid
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Struct, address_of, struct_at
from mcps_envs.native.vectors import LANES, aligned, load, multiply_add, repeat, store, where

_CACHED = 96  # cells, whose inputs and errors stay in the quickest cache


class Layer(Struct):
    source: Annotated[np.ndarray, np.float32, 2]  # [row, channel]
    flat_source: Annotated[np.ndarray, np.float32, 1]
    target: Annotated[np.ndarray, np.float32, 2]
    weights: Annotated[np.ndarray, np.float32, 2]  # [tap and channel, then the bias; channel]
    cells: Annotated[np.ndarray, np.int64, 1]
    count: int  # of the cells, without repeats
    taps: Annotated[np.ndarray, np.int64, 1]
    reach: Annotated[np.ndarray, np.int64, 1]  # [row of weights] -> its input, from a cell's first
    gradient: Annotated[np.ndarray, np.float32, 2]  # as `weights`, with rows to spare
    floor: float  # of its results: 0 makes it a ReLU

    def __init__(self, grid: Grid, source: np.ndarray, weights: np.ndarray, floor: float) -> None:
        """The number of weights tells a 3x3 convolution from a 1x1."""
        channels = source.shape[1]
        taps = grid.taps if len(weights) > channels + 1 else np.zeros(1, np.int64)
        super().__init__(
            source=source,
            flat_source=source.ravel(),
            reach=np.pad((channels * taps[:, None] + np.arange(channels)).ravel(), (0, AT_ONCE)),
            target=grid.table(weights.shape[1]),
            weights=aligned(weights.shape, np.float32),
            cells=grid.in_groups(),
            taps=taps,
            gradient=aligned((len(weights) + AT_ONCE, weights.shape[1]), np.float32),
            count=grid.cells.size,
            floor=floor,
        )
        self.weights[:] = weights


class Stack(Struct):
    addresses: Annotated[np.ndarray, np.int64, 1]  # of the layers
    inputs: Annotated[np.ndarray, np.float32, 2]  # [row, plane]
    outputs: Annotated[np.ndarray, np.float32, 2]  # [row, channel]

    def __init__(self, grid: Grid, weights: Sequence[np.ndarray]) -> None:
        inputs = source = grid.table(len(weights[0]) // len(grid.taps))
        self.layers: list[Layer] = []
        for each in weights:
            self.layers.append(Layer(grid, source, each, -np.inf if each is weights[-1] else 0.0))
            source = self.layers[-1].target
        addresses = np.array([address_of(layer) for layer in self.layers])
        super().__init__(addresses=addresses, inputs=inputs, outputs=source)


_LAYER = Layer._numba_type_


@entry
def forward(stack: Stack) -> None:
    for address in stack.addresses:
        convolve(struct_at(address, _LAYER))


@entry
def convolve(layer: Layer) -> None:
    for first in range(0, layer.target.shape[1], LANES):
        for place in range(0, len(layer.cells), AT_ONCE):
            _convolve_some(layer, layer.cells[place : place + AT_ONCE], first)


@kernel
def _convolve_some(layer: Layer, cells: np.ndarray, first: int) -> None:
    """`LANES` channels of six cells. Each sum has a name of its own, to stay in registers."""
    source, weights, row = layer.source, layer.weights, 0
    a = b = c = d = e = f = load(weights, (len(weights) - 1, first))
    for tap in layer.taps:
        for channel in range(source.shape[1]):
            weight = load(weights, (row + channel, first))
            a = multiply_add(source[cells[0] + tap, channel], weight, a)
            b = multiply_add(source[cells[1] + tap, channel], weight, b)
            c = multiply_add(source[cells[2] + tap, channel], weight, c)
            d = multiply_add(source[cells[3] + tap, channel], weight, d)
            e = multiply_add(source[cells[4] + tap, channel], weight, e)
            f = multiply_add(source[cells[5] + tap, channel], weight, f)
        row += source.shape[1]
    floor = np.float32(layer.floor)
    for place, total in enumerate((a, b, c, d, e, f)):
        store(layer.target, (cells[place], first), where(total > floor, total, floor))


@entry
def find_gradient(layer: Layer, errors: np.ndarray) -> None:
    """`errors` has the loss's derivatives by the layer's results. Biases are left out."""
    layer.gradient[:] = 0
    for start in range(0, layer.count, _CACHED):
        cells = layer.cells[start : min(start + _CACHED, layer.count)]
        for first in range(0, errors.shape[1], LANES):
            for row in range(0, len(layer.weights) - 1, AT_ONCE):
                _add_to_gradient(layer, errors, cells, row, first)


@kernel
def _add_to_gradient(
    layer: Layer, errors: np.ndarray, cells: np.ndarray, row: int, first: int
) -> None:
    """`LANES` channels of six rows of weights."""
    source, reach = layer.flat_source, layer.reach[row : row + AT_ONCE]
    a = b = c = d = e = f = repeat(np.float32(0))
    for cell in cells:
        error, at = load(errors, (cell, first)), cell * layer.source.shape[1]
        a = multiply_add(source[np.uint64(at + reach[0])], error, a)
        b = multiply_add(source[np.uint64(at + reach[1])], error, b)
        c = multiply_add(source[np.uint64(at + reach[2])], error, c)
        d = multiply_add(source[np.uint64(at + reach[3])], error, d)
        e = multiply_add(source[np.uint64(at + reach[4])], error, e)
        f = multiply_add(source[np.uint64(at + reach[5])], error, f)
    for place, total in enumerate((a, b, c, d, e, f)):
        index = row + place, first
        store(layer.gradient, index, load(layer.gradient, index) + total)
