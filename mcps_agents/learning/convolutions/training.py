"""The gradients of the network's loss on boards of one size, by backpropagation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mcps_agents.learning.convolutions.examples import ILLEGAL, QUANTUM, Examples
from mcps_agents.learning.convolutions.layers import Layer
from mcps_agents.models.convolutions.grid import Grid
from mcps_agents.models.convolutions.layout import OWNERSHIP, VALUE, Geometry
from mcps_agents.models.convolutions.shapes import QUICK_DEPTH

_BOARDS, _CELLS = 64, 6_000  # the most in a batch
_VALUE_WEIGHT, _OWNERSHIP_WEIGHT = 1.5, 3.0  # in the loss, beside the policy's cross-entropy
_QUICK_WEIGHT = 0.25  # of the quick head's loss, beside the last one's


class Losses(NamedTuple):
    policy: float
    value: float
    ownership: float

    def total(self) -> float:
        return self.policy + _VALUE_WEIGHT * self.value + _OWNERSHIP_WEIGHT * self.ownership


def batch_size(board: Geometry) -> int:
    return min(_BOARDS, _CELLS // board.cells)


class Backpropagation:
    def __init__(
        self, board: Geometry, hidden: Sequence[np.ndarray], heads: Sequence[np.ndarray]
    ) -> None:
        """A second head is the quick one. The matrices may change between batches."""
        self._board, self._readout = board, board.readout()
        self._grid = grid = Grid(batch_size(board), board.rows, board.columns)
        tables, self._hidden = [grid.table(board.planes)], list[Layer]()
        for weights in hidden:
            self._hidden.append(Layer(grid, tables[-1], weights, 0.0))
            tables.append(self._hidden[-1].target)
        places = zip((len(hidden), QUICK_DEPTH), heads, strict=False)
        self._heads = {depth: Layer(grid, tables[depth], head, -np.inf) for depth, head in places}
        # [layer] -> the convolution that takes its errors to those of its inputs
        self._back: dict[Layer, Layer] = {}
        for layer in (*self._heads.values(), *self._hidden[:0:-1]):
            errors = grid.table(layer.weights.shape[1])
            self._back[layer] = Layer(grid, errors, layer.turned_round(), -np.inf)
        self._first_errors = grid.table(hidden[0].shape[1])

    def losses(self, batch: Examples) -> list[Losses]:
        """Each head's. It leaves the derivatives of their weighted sum where `gradients` begins."""
        self._hidden[0].source[self._grid.cells] = batch.inputs * np.float32(1 / QUANTUM)
        for layer in self._hidden:
            layer.forward()
        return [
            self._compare(head.forward(), batch, self._back[head].source, weight)
            for head, weight in zip(self._heads.values(), (1, _QUICK_WEIGHT), strict=False)
        ]

    def gradients(self, batch: Examples) -> list[np.ndarray]:
        """Of the hidden layers, and then of the heads."""
        self.losses(batch)
        gradients, readers = [], list[Layer]()
        for depth, layer in reversed([*enumerate(self._hidden, 1)]):
            readers += [self._heads[depth]] if depth in self._heads else []
            first, *others = map(self._pass_back, readers)
            errors = self._back[layer].source if depth > 1 else self._first_errors
            np.multiply(sum(others, first), layer.target > 0, out=errors)
            gradients.append(layer.gradient(errors))
            readers = [layer]
        return gradients[::-1] + [h.gradient(self._back[h].source) for h in self._heads.values()]

    def _pass_back(self, layer: Layer) -> np.ndarray:
        self._back[layer].weights[:] = layer.turned_round()
        return self._back[layer].forward()

    def _compare(
        self, outputs: np.ndarray, batch: Examples, errors: np.ndarray, weight: float
    ) -> Losses:
        cells, readout, share = self._grid.cells, self._readout, weight / len(batch.values)
        terms = cells[:, readout.cells], readout.channels
        starts = np.flatnonzero(np.diff(readout.actions, prepend=-1))
        logits = np.add.reduceat(outputs[terms] * readout.shares, starts, axis=1)
        logits[batch.policies == ILLEGAL] = -1e9
        logits -= logits.max(1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(1, keepdims=True))
        wanted = batch.policies.astype(np.float64).clip(0)
        wanted /= wanted.sum(1, keepdims=True)
        errors[terms] = share * (np.exp(logits) - wanted)[:, readout.actions] * readout.shares

        pooled = outputs[cells, VALUE].sum(1, dtype=np.float64) * self._board.pooled
        value_loss, misses = _cross_entropy(pooled, batch.values)
        errors[cells, VALUE] = share * _VALUE_WEIGHT * self._board.pooled * misses[:, None]

        ownership_loss, misses = _cross_entropy(outputs[cells, OWNERSHIP], batch.owners / QUANTUM)
        errors[cells, OWNERSHIP] = share * _OWNERSHIP_WEIGHT / self._board.cells * misses
        return Losses(float(-(wanted * logits).sum(1).mean()), value_loss, ownership_loss)


def _cross_entropy(outputs: np.ndarray, wanted: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean loss of (1 + tanh) / 2 as a chance of winning, and each output's derivative."""
    losses = abs(outputs) + np.log1p(np.exp(-2 * abs(outputs))) - wanted * outputs
    return float(losses.mean()), np.tanh(outputs) - wanted
