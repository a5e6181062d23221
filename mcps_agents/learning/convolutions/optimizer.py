"""Moving the network's matrices down their gradients, and averaging where they have been."""

from collections.abc import Sequence

import numpy as np

from mcps_envs.native.vectors import aligned

_MOMENTUM, _DECAY = 0.9, 0.02


class Muon:
    """It moves as far along every direction of the momentum (Jordan et al., 2024).

    Each step follows one small batch, so the matrices jitter, and their running mean plays better.
    """

    def __init__(self, matrices: Sequence[np.ndarray]) -> None:
        self.matrices = [aligned(each.shape, np.float32) for each in matrices]
        for own, given in zip(self.matrices, matrices, strict=True):
            own[:] = given
        self.means = [each.copy() for each in self.matrices]
        self._momenta = [np.zeros_like(each) for each in self.matrices]

    def step(self, gradients: Sequence[np.ndarray], rate: float, memory: float) -> None:
        """The means cover about the last `memory` steps."""
        each = zip(self.matrices, self.means, self._momenta, gradients, strict=True)
        for matrix, mean, momentum, gradient in each:
            momentum += (1 - _MOMENTUM) * (gradient - momentum)
            ahead = momentum + (1 - _MOMENTUM) * (gradient - momentum)
            squares, directions = np.linalg.eigh(ahead.T @ ahead)
            lengths = np.sqrt(squares.clip(0) + 1e-5 * squares[-1] + 1e-30)
            matrix -= rate * (ahead @ ((directions / lengths) @ directions.T) + _DECAY * matrix)
            mean += (matrix - mean) / memory
