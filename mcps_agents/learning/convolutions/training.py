"""Fitting the network to examples, by backpropagation."""

from collections.abc import Sequence

import numpy as np

from mcps_agents.learning.convolutions.examples import ILLEGAL, QUANTUM, Examples
from mcps_agents.learning.convolutions.layers import Layer, Stack, convolve, find_gradient, forward
from mcps_agents.models.convolutions.grid import Grid
from mcps_agents.models.convolutions.layout import VALUE, Geometry

BATCH = 64
_VALUE_WEIGHT = 1.5  # in the loss, beside the policy's cross-entropy
_MOMENTUM, _DECAY = 0.9, 0.02


def first_layers(shapes: Sequence[tuple[int, int]], rng: np.random.Generator) -> list[np.ndarray]:
    """Each hidden layer starts near the identity, which trains as a residual network does."""
    layers = [rng.normal(0, rows**-0.5, (rows, width)).astype(np.float32) for rows, width in shapes]
    for layer in layers[1:-1]:
        layer *= 0.3
        layer[:-1].reshape(9, -1, layer.shape[1])[4] += np.eye(layer.shape[1])
    layers[-1] *= 0.01
    return layers


class Trainer:
    def __init__(self, board: Geometry, layers: Sequence[np.ndarray]) -> None:
        self._board, self._readout = board, board.readout()
        self._grid = grid = Grid(BATCH, board.rows, board.columns)
        self._stack = Stack(grid, layers)
        self.layers = [layer.weights for layer in self._stack.layers]
        self._momenta = [np.zeros_like(each) for each in self.layers]
        # The errors flow back through a convolution too, with its weights turned round.
        self._errors = source = grid.table(layers[-1].shape[1])
        self._backward: list[Layer] = []
        for layer in self._stack.layers[:0:-1]:
            self._backward.append(Layer(grid, source, _turned_round(layer), -np.inf))
            source = self._backward[-1].target

    def step(self, batch: Examples, rate: float) -> tuple[float, float]:
        """Muon (Jordan et al., 2024): move as far along every direction of the momentum."""
        losses, gradients = self.gradients(batch)
        for layer, momentum, gradient in zip(self.layers, self._momenta, gradients, strict=True):
            momentum += (1 - _MOMENTUM) * (gradient - momentum)
            ahead = momentum + (1 - _MOMENTUM) * (gradient - momentum)
            squares, directions = np.linalg.eigh(ahead.T @ ahead)
            lengths = np.sqrt(squares.clip(0) + 1e-5 * squares[-1] + 1e-30)
            layer -= rate * (ahead @ (directions / lengths) @ directions.T + _DECAY * layer)
        return losses

    def gradients(self, batch: Examples) -> tuple[tuple[float, float], list[np.ndarray]]:
        """The mean losses of the policy and the value, and the gradient of their weighted sum."""
        losses, errors, gradients = self.losses(batch), self._errors, []
        for layer, back in zip(self._stack.layers[::-1], [*self._backward, None], strict=True):
            find_gradient(layer, errors)
            gradients.append(layer.gradient[: len(layer.weights)].copy())
            gradients[-1][-1] = np.ones(len(errors), np.float32) @ errors
            if back:
                back.weights[:] = _turned_round(layer)
                convolve(back)
                errors = back.target
                errors *= layer.source > 0
        return losses, gradients[::-1]

    def losses(self, batch: Examples) -> tuple[float, float]:
        """It leaves their derivatives by the outputs in `_errors`."""
        cells, readout, outputs = self._grid.cells, self._readout, self._stack.outputs
        self._stack.inputs[cells] = batch.inputs * np.float32(1 / QUANTUM)
        forward(self._stack)
        terms = cells[:, readout.cells], readout.channels
        starts = np.flatnonzero(np.diff(readout.actions, prepend=-1))
        logits = np.add.reduceat(outputs[terms] * readout.shares, starts, axis=1)
        logits[batch.policies == ILLEGAL] = -1e9
        logits -= logits.max(1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(1, keepdims=True))
        wanted = batch.policies.astype(np.float64).clip(0)
        wanted /= wanted.sum(1, keepdims=True)
        self._errors[terms] = (np.exp(logits) - wanted)[:, readout.actions] * readout.shares / BATCH

        # The value's loss is the cross-entropy of (1 + tanh) / 2 as a chance of winning.
        pooled = outputs[cells, VALUE].sum(1, dtype=np.float64) * self._board.pooled
        miss = _VALUE_WEIGHT * (np.tanh(pooled) - batch.values)
        self._errors[cells, VALUE] = miss[:, None] * self._board.pooled / BATCH
        value_loss = np.logaddexp(pooled, -pooled) - batch.values * pooled
        return float(-(wanted * logits).sum() / BATCH), float(value_loss.mean())


def _turned_round(layer: Layer) -> np.ndarray:
    taps, width = len(layer.taps), layer.source.shape[1]
    weights = layer.weights[:-1].reshape(taps, width, -1)[::-1].transpose(0, 2, 1)
    return np.vstack([weights.reshape(-1, width), np.zeros(width, np.float32)])
