"""Convolutions over a batch of boards in floats, with the gradients of their weights."""

from typing import Annotated

import numpy as np

from mcps_agents.models.convolutions.grid import AT_ONCE, Grid
from mcps_envs.native.compiler import kernel, vectorised_entry
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, aligned, load, multiply_add, repeat, store, where

_CACHED = 96  # cells, whose inputs and errors stay in the quickest cache


class Layer(Struct):
    source: Annotated[np.ndarray, np.float32, 2]  # [row, channel]
    flat_source: Annotated[np.ndarray, np.float32, 1]
    target: Annotated[np.ndarray, np.float32, 2]
    weights: Annotated[np.ndarray, np.float32, 2]  # as `shapes.py` describes them
    biases: Annotated[np.ndarray, np.float32, 2]  # [board, channel], with what the means add
    boards: Annotated[np.ndarray, np.int64, 1]  # [row] -> its board
    cells: Annotated[np.ndarray, np.int64, 1]
    count: int  # of the cells, without repeats
    taps: Annotated[np.ndarray, np.int64, 1]
    reach: Annotated[np.ndarray, np.int64, 1]  # [row of weights] -> its input, from a cell's first
    by_taps: Annotated[np.ndarray, np.float32, 2]  # the gradient of those rows, and some to spare
    floor: float  # of its results: 0 makes it a ReLU

    def __init__(self, grid: Grid, source: np.ndarray, weights: np.ndarray, floor: float) -> None:
        """The number of weights tells a 3x3 convolution from a 1x1. They are not copied."""
        channels, outputs = source.shape[1], weights.shape[1]
        taps = grid.taps if len(weights) > 2 * channels + 1 else np.zeros(1, np.int64)
        boards = np.zeros(grid.length, np.int64)
        boards[grid.cells] = np.arange(len(grid.cells))[:, None]
        super().__init__(
            source=source,
            flat_source=source.ravel(),
            reach=np.pad((channels * taps[:, None] + np.arange(channels)).ravel(), (0, AT_ONCE)),
            target=grid.table(outputs),
            weights=weights,
            biases=aligned((len(grid.cells), outputs), np.float32),
            boards=boards,
            cells=grid.in_groups(),
            taps=taps,
            by_taps=aligned((len(taps) * channels + AT_ONCE, outputs), np.float32),
            count=grid.cells.size,
            floor=floor,
        )
        self._grid = grid

    def forward(self) -> np.ndarray:
        self._means = self._grid.sums(self.source) / self._grid.cells.shape[1]
        self.biases[:] = self._means @ self.weights[-1 - self.source.shape[1] : -1]
        self.biases[:] += self.weights[-1]
        _convolve(self)
        return self.target

    def gradient(self, errors: np.ndarray) -> np.ndarray:
        """`errors` has the loss's derivatives by the results of the last `forward`."""
        _find_gradient(self, errors)
        by_board = self._grid.sums(errors)
        return np.vstack([self.by_taps[:-AT_ONCE], self._means.T @ by_board, by_board.sum(0)])

    def turned_round(self) -> np.ndarray:
        """The weights of the convolution by which errors flow back through this one."""
        taps, width = len(self.taps), self.source.shape[1]
        by_tap = self.weights[:-1].reshape(taps + 1, width, -1)[[*range(taps)[::-1], taps]]
        return np.vstack(
            [by_tap.transpose(0, 2, 1).reshape(-1, width), np.zeros(width, np.float32)]
        )


@vectorised_entry
def _convolve(layer: Layer) -> None:
    for first in range(0, layer.target.shape[1], LANES):
        for place in range(0, len(layer.cells), AT_ONCE):
            _convolve_some(layer, layer.cells[place : place + AT_ONCE], first)


@kernel
def _convolve_some(layer: Layer, cells: np.ndarray, first: int) -> None:
    """`LANES` channels of six cells. Each sum has a name of its own, to stay in registers."""
    source, weights, row = layer.source, layer.weights, 0
    a = b = c = d = e = f = repeat(np.float32(0))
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
        result = total + load(layer.biases, (layer.boards[cells[place]], first))
        store(layer.target, (cells[place], first), where(result > floor, result, floor))


@vectorised_entry
def _find_gradient(layer: Layer, errors: np.ndarray) -> None:
    layer.by_taps[:] = 0
    for start in range(0, layer.count, _CACHED):
        cells = layer.cells[start : min(start + _CACHED, layer.count)]
        for first in range(0, errors.shape[1], LANES):
            for row in range(0, len(layer.by_taps) - AT_ONCE, AT_ONCE):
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
        store(layer.by_taps, index, load(layer.by_taps, index) + total)
