"""A network's first weights, and how it grows to hold larger numbers and more examples."""

import dataclasses

import numpy as np

from mcps_agents.learning.convolutions.survey import Survey
from mcps_agents.models.convolutions.layout import VALUE
from mcps_agents.models.convolutions.model import Convolutions
from mcps_agents.models.convolutions.shapes import QUICK_DEPTH, TAPS, identity, shapes
from mcps_agents.models.model import LARGEST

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


def rescaled(model: Convolutions, found: Survey) -> Convolutions:
    """Make room for a form of the game whose planes or returns have larger numbers.

    They would be clipped otherwise. The weights make up for the new scales, so a position that
    fitted the old ones keeps its priors, and its value too unless that is near a limit.
    """
    ranges, most = np.maximum(model.ranges, found.ranges), max(model.max_return, found.max_return)
    first, *hidden, head = (layer.copy() for layer in model.layers)
    first[:-1] *= np.tile(ranges / model.ranges, TAPS + 1)[:, None]
    head[:, VALUE] *= model.max_return / most
    layers = first.clip(-LARGEST, LARGEST), *hidden, head
    return dataclasses.replace(model, ranges=ranges, max_return=most, layers=layers)


def grown(model: Convolutions, positions: int) -> Convolutions:
    """The new layers change no output until they have been trained."""
    *hidden, head = model.layers
    depth = max((depth for least, depth in _DEPTHS.items() if positions >= least), default=0)
    if depth <= len(hidden):
        return model
    hidden += [identity(hidden[0].shape[1])] * (depth - len(hidden))
    quick_head = head if model.quick_head is None else model.quick_head
    return dataclasses.replace(model, layers=(*hidden, head), quick_head=quick_head)
