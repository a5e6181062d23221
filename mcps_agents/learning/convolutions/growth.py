"""A network's first weights, and the layers that it gains once it has the examples for them."""

import dataclasses

import numpy as np

from mcps_agents.learning.convolutions.survey import Survey
from mcps_agents.models.convolutions.model import Convolutions
from mcps_agents.models.convolutions.shapes import QUICK_DEPTH, identity, shapes

_WIDTH = 32
_DEPTHS = {100_000: 7, 250_000: 10}  # from so many positions on


def untrained(found: Survey, rng: np.random.Generator) -> Convolutions:
    """Each hidden layer starts near the identity, which trains as a residual network does."""
    layout = found.board.layout
    first, *hidden, head = (
        rng.normal(0, shape[0] ** -0.5, shape).astype(np.float32)
        for shape in shapes(layout, found.board.planes, _WIDTH, QUICK_DEPTH)
    )
    layers = first, *(0.3 * layer + identity(_WIDTH) for layer in hidden), 0.01 * head
    return Convolutions(
        layout=layout, ranges=found.ranges, max_return=found.max_return, layers=layers
    )


def grown(model: Convolutions, positions: int) -> Convolutions:
    """The new layers change no output until they have been trained."""
    *hidden, head = model.layers
    depth = max((depth for least, depth in _DEPTHS.items() if positions >= least), default=0)
    if depth <= len(hidden):
        return model
    hidden += [identity(hidden[0].shape[1])] * (depth - len(hidden))
    quick_head = head if model.quick_head is None else model.quick_head
    return dataclasses.replace(model, layers=(*hidden, head), quick_head=quick_head)
