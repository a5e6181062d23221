"""Choosing the features of an observation, from its space and the numbers seen in it."""

import bisect
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from mcps_agents.learning.learner import Unsuited
from mcps_agents.models.ntuples.features import Features
from mcps_agents.models.ntuples.model import MAX_FEATURES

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
    is_guessed: bool  # from a flat array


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

    The grid is the largest board in any part.
    """
    found: list[tuple[int, float, float]] = [(0, -math.inf, math.inf)]  # which is always on
    starts = np.cumsum([0, *(part.size for part in parts)]).tolist()
    boards = [_board(part, start, seen) for part, start in zip(parts, starts, strict=False)]
    board = max(boards, key=np.size)
    lows = np.concatenate([part.lows for part in parts], None)
    highs = np.concatenate([part.highs for part in parts], None)
    grid = None
    if board.size:
        steps = [_steps(seen[:, plane], highs[plane].max()) for plane in np.moveaxis(board, -1, 0)]
        kinds = [(plane, step) for plane, each in enumerate(steps) for step in each]
        cells = board.reshape(-1, len(steps))
        numbers = len(found) + np.arange(len(cells) * len(kinds)).reshape(*board.shape[:2], -1)
        is_flat = parts[bisect.bisect(starts, board.min()) - 1].lows.squeeze().ndim == 1
        grid = Grid(numbers, np.array([plane for plane, _ in kinds]), is_flat) if kinds else None
        found += [(cell[plane], step, math.inf) for cell in cells for plane, step in kinds]
        _check_count(len(found))
    has_order = np.repeat([part.has_order for part in parts], np.diff(starts))
    for item in np.setdiff1d(np.arange(starts[-1]), board).tolist():
        if has_order[item]:
            found += [(item, step, math.inf) for step in _steps(seen[:, item], highs[item])]
        else:  # one more than the limit is enough to be refused
            names = range(int(lows[item]), int(min(highs[item], lows[item] + MAX_FEATURES)) + 1)
            found += [(item, name - 0.5, name + 0.5) for name in names]
        _check_count(len(found))
    items, *bounds = map(np.array, zip(*found, strict=True))
    return Features(starts[-1], actions, items, *(b.astype(np.float32) for b in bounds)), grid


def _check_count(features: int) -> None:
    if features > MAX_FEATURES:
        raise Unsuited(
            f"the numbers of its observations take more than {MAX_FEATURES:,} levels in all"
        )


def switched_on(features: Features, seen: np.ndarray) -> np.ndarray:
    """`[position, feature]`, for these flat observations."""
    numbers = seen[:, features.items]
    return (numbers > features.lows) & (numbers <= features.highs)


def _board(part: Part, start: int, seen: np.ndarray) -> np.ndarray:
    """`[row, column, plane]` -> an item of the observation. It is empty if there is no board."""
    items = start + np.arange(part.size).reshape(part.lows.shape).squeeze()
    if items.ndim == 3:
        first, middle, last = items.shape
        has_planes_first = first != middle and (middle == last or first < last)
        return np.moveaxis(items, 0, -1) if has_planes_first else items
    if items.ndim == 2:
        return items[..., None]
    is_flat = items.ndim == 1 and part.has_order
    return next(_flat_boards(items, seen) if is_flat else iter(()), np.zeros((0, 0, 0), int))


def _flat_boards(items: np.ndarray, seen: np.ndarray) -> Iterator[np.ndarray]:
    """The square boards that a flat array may begin with, the largest first.

    It is either one board of a few values, or planes of which no two share a cell.
    """
    for side in range(math.isqrt(len(items)), 2, -1):
        planes, rest = divmod(len(items), side * side)
        cells = items[: len(items) - rest]
        if planes == 1 and not rest and len(np.unique(seen[:, cells])) <= _LEVELS:
            yield cells.reshape(side, side, 1)
        first, last = (
            np.moveaxis(cells.reshape(-1, side, side), 0, -1),
            cells.reshape(side, side, -1),
        )
        for board in (first, last) if 1 < planes <= _LEVELS else ():
            if (
                np.count_nonzero(seen[:, board], 3).max() == 1
                and seen[:, board].any(0).mean() > 0.5
            ):
                yield board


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
