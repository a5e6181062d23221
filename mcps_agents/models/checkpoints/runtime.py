"""What a format of checkpoints must provide."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

Shape = tuple[int, ...]


class Input(NamedTuple):
    """What a network takes for one position. A size of `None` is free."""

    shape: tuple[int | None, ...]
    dtype: np.dtype

    def fit(self, given: Shape) -> Shape | None:
        """The shape in which it takes such an array, if it does. A flat input takes any order."""
        if self.shape == (math.prod(given),):
            return (math.prod(given),)
        sizes = zip(self.shape, given, strict=False)
        fits = len(self.shape) == len(given) and all(own in (None, size) for own, size in sizes)
        return given if fits else None


class Runtime(NamedTuple):
    """A loaded network."""

    inputs: Sequence[Input]
    run: Callable[[Sequence[np.ndarray]], Sequence[np.ndarray]]
    """From a batch for each input to a batch for each output."""
    batch_size: int | None = None
    """The only one that it takes, if it was exported so."""


class NeedsTrust(ValueError):
    """The file holds something that only its own code could make."""
