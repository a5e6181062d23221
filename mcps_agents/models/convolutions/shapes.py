"""The matrices of a network: some 3x3 layers of one width, and then a 1x1 head.

A matrix has a column for each output channel. Its rows are the input channels at each place of the
square, then the input channels' means over the board, and last the biases.
"""

import numpy as np

from mcps_agents.models.convolutions.layout import Layout
from mcps_envs.native.vectors import padded

TAPS, CENTRE = 9, 4  # the places of the square, and the cell's own among them
QUICK_DEPTH = 5  # the layers that `policy` runs


def shapes(layout: Layout, planes: int, width: int, depth: int) -> list[tuple[int, int]]:
    outputs = padded(2 + max(layout.kinds, 1) + layout.extras)  # with a value and an ownership
    hidden = [((TAPS + 1) * width + 1, width)] * (depth - 1)
    return [((TAPS + 1) * planes + 1, width), *hidden, (2 * width + 1, outputs)]


def identity(width: int) -> np.ndarray:
    """A hidden layer that passes its inputs on."""
    return np.eye((TAPS + 1) * width + 1, width, -CENTRE * width, np.float32)


def with_means(layer: np.ndarray, taps: int) -> np.ndarray:
    """A matrix that had no rows for the means."""
    return np.insert(layer, [-1] * ((len(layer) - 1) // taps), 0, axis=0)
