"""Choosing the features of an observation, from its space and the numbers seen in it."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from mcps_agents.learning.learner import Unsuited
from mcps_agents.models.ntuples.features import Features

_MOST_LEVELS, _LEVELS = 33, 16  # a number with more levels than the first is cut into the second


class Part(NamedTuple):
    """One array of an observation."""

    lows: np.ndarray
    highs: np.ndarray
    has_order: bool  # if not, its numbers are only names

    @property
    def size(self) -> int:
        return self.lows.size


class Grid(NamedTuple):
    """The features of a board, on which every cell has the same kinds."""

    features: np.ndarray  # [row, column, kind] -> the feature
    planes: np.ndarray  # [kind]. Those of one plane come in a row, for ever higher numbers.


def parts_of(space: spaces.Space) -> list[Part]:
    """In the order of `flatten`."""
    match space:
        case spaces.Dict():
            return [part for key in sorted(space.keys(), key=str) for part in parts_of(space[key])]
        case spaces.Tuple():
            return [part for each in space for part in parts_of(each)]
        case spaces.Box():
            return [Part(space.low, space.high, True)]
        case spaces.MultiBinary():
            return [Part(np.zeros(space.shape), np.ones(space.shape), True)]
        case spaces.Discrete():
            return [Part(np.array([space.start]), np.array([space.start + space.n - 1]), False)]
        case spaces.MultiDiscrete():  # on a grid, the tuples tell the names apart
            return [Part(space.start, space.start + space.nvec - 1, space.nvec.ndim > 1)]
    raise Unsuited(
        f"its observations have a part of the kind {type(space).__name__}, where each must be a "
        "Box, Discrete, MultiDiscrete or MultiBinary"
    )


def choose_features(
    parts: list[Part], seen: np.ndarray, actions: int
) -> tuple[Features, Grid | None]:
    """A name has a feature for each value. An ordered number has one for each step it is above.

    The grid is the largest part that has rows and columns.
    """
    found: list[tuple[int, float, float]] = [(0, -math.inf, math.inf)]  # which is always on
    boards = [part for part in parts if _cells(part) is not None]
    board, grid, start = max(boards, key=lambda part: part.size, default=None), None, 0
    for part in parts:
        lows, highs = part.lows.ravel(), part.highs.ravel()
        if part is board and (cells := _cells(part)) is not None:
            planes = np.moveaxis(cells, -1, 0)
            steps = [_steps(seen[:, start + plane], highs[plane].max()) for plane in planes]
            kinds = [(plane, step) for plane, each in enumerate(steps) for step in each]
            numbers = len(found) + np.arange(planes[0].size * len(kinds))
            grid = Grid(numbers.reshape(*planes[0].shape, -1), np.array([p for p, _ in kinds], int))
            for cell in cells.reshape(-1, len(planes)):
                found += [(start + cell[plane], step, math.inf) for plane, step in kinds]
        for item in range(0 if part is board else part.size):
            if part.has_order:
                steps_here = _steps(seen[:, start + item], highs[item])
                found += [(start + item, step, math.inf) for step in steps_here]
            else:
                names = range(lows[item], min(highs[item] + 1, lows[item] + 2**20))
                found += [(start + item, name - 0.5, name + 0.5) for name in names]
        start += part.size
    items, *bounds = map(np.array, zip(*found, strict=True))
    return Features(start, actions, items, *(each.astype(np.float32) for each in bounds)), grid


def switched_on(features: Features, seen: np.ndarray) -> np.ndarray:
    """`[position, feature]`, for these flat observations."""
    numbers = seen[:, features.items]
    return (numbers > features.lows) & (numbers <= features.highs)


def _cells(part: Part) -> np.ndarray | None:
    """`[row, column, plane]` -> an item of the part. The planes may come first or last."""
    cells = np.arange(part.size).reshape(part.lows.shape).squeeze()
    if cells.ndim == 3:
        first, middle, last = cells.shape
        has_planes_first = first != middle and (middle == last or first < last)
        return np.moveaxis(cells, 0, -1) if has_planes_first else cells
    return cells[..., None] if cells.ndim == 2 else None


def _steps(seen: np.ndarray, high: float) -> list[float]:
    """The numbers between the levels. Good play reaches higher ones than random play does."""
    levels: list[float] = np.unique(seen).tolist()
    if len(levels) > _MOST_LEVELS:
        return np.unique(np.quantile(seen, np.linspace(0, 1, _LEVELS + 1)[1:-1])).tolist()
    if len(levels) == 1 and levels[0] < high:
        levels.append(min(levels[0] + 1, high))
    while 4 < len(levels) < _LEVELS and levels[-1] < high:
        a, b, c = levels[-3:]
        levels.append(c * c / b if b * b == a * c and a > 0 else 2 * c - b)
    return [(below + above) / 2 for below, above in itertools.pairwise(levels)]
