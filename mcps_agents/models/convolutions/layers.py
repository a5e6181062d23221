"""A stack of convolutions over one board or a batch of them.

Boards lie end to end in the rows of one table, a row for each cell, with zero rows between their
lines. So a neighbour is always the same number of rows away, and beyond the edge there are zeros.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Struct, address_of, struct_at
from mcps_envs.native.vectors import LANES, aligned, load, multiply_add, store, where

_AT_ONCE = 6  # cells, whose sums fill twelve of AVX2's sixteen registers


class Grid:
    """Where the cells of some boards are among the rows."""

    def __init__(self, boards: int, rows: int, columns: int) -> None:
        line = columns + 1
        places = np.arange(boards * (rows + 1) * line).reshape(boards, rows + 1, line)
        self.cells = places[:, :rows, :columns].reshape(boards, -1) + line + 1
        self.taps = (line * np.arange(-1, 2)[:, None] + np.arange(-1, 2)).ravel()  # a 3x3 square
        self.length = places.size + 2 * (line + 1)

    def table(self, channels: int) -> np.ndarray:
        return aligned((self.length, channels), np.float32)

    def by_board(self, table: np.ndarray, tap: int = 0) -> np.ndarray:
        """A view `[board, row, channel]`, moved by a tap. It has the zero rows too."""
        margin = self.taps[-1]
        return table[margin + tap :][: self.length - 2 * margin].reshape(
            len(self.cells), -1, table.shape[1]
        )


class Layer(Struct):
    source: Annotated[np.ndarray, np.float32, 2]  # [row, channel]
    target: Annotated[np.ndarray, np.float32, 2]
    weights: Annotated[np.ndarray, np.float32, 2]  # [tap and channel, then the bias; channel]
    cells: Annotated[np.ndarray, np.int64, 1]
    taps: Annotated[np.ndarray, np.int64, 1]
    floor: float  # of its results: 0 makes it a ReLU

    def __init__(self, grid: Grid, source: np.ndarray, weights: np.ndarray, floor: float) -> None:
        """The number of weights tells a 3x3 convolution from a 1x1."""
        super().__init__(
            source=source,
            target=grid.table(weights.shape[1]),
            weights=aligned(weights.shape, np.float32),
            cells=np.pad(grid.cells.ravel(), (0, -grid.cells.size % _AT_ONCE), "edge"),
            taps=grid.taps if len(weights) > source.shape[1] + 1 else np.zeros(1, np.int64),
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
        for place in range(0, len(layer.cells), _AT_ONCE):
            _convolve_some(layer, layer.cells[place : place + _AT_ONCE], first)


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
