"""Laying n-tuples over a grid: its lines and its small windows, shared between symmetric places."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from pettingzoo import AECEnv

from mcps_agents.learning.ntuples.inputs import Grid, switched_on
from mcps_agents.learning.self_play.symmetries import find_symmetries
from mcps_agents.models.ntuples.features import Features
from mcps_agents.models.ntuples.model import MAX_TABLE
from mcps_agents.models.planes import turn
from mcps_agents.play.games import Env

if TYPE_CHECKING:
    from mcps_agents.learning.ntuples.survey import Sample


_MOST_CELLS, _MOST_TUPLES = 9, 1_024
_MOST_ENTRIES = 600_000  # beyond which the tuples of one shape all share a table
_LOPSIDED = 0.12  # how far the pieces' shares of the cells may differ under a symmetry

Cells = tuple[int, ...]


def choose_tuples(
    env: Env, features: Features, grid: Grid | None, sample: "Sample"
) -> tuple[np.ndarray, np.ndarray, int]:
    """The `starts` and `strides` of `Tables`, and the number of entries."""
    placed: list[tuple[Cells, int]] = []  # each tuple's cells, and the start of its table
    entries = 1
    if grid is not None:
        seen = switched_on(features, sample.numbers)[:, grid.features]
        codes, states = _cell_codes(seen, grid.planes)
        cells = min(int(math.log(MAX_TABLE + 0.5, max(states, 2))), _MOST_CELLS)
        rows, columns, kinds = grid.features.shape
        shapes = [*_shapes(rows, columns, cells)] if states > 1 else []
        identity = [np.arange(rows * columns)]
        symmetries = identity if grid.is_guessed else _symmetries(env, seen, sample.movers)
        placed, entries = _by_symmetry(shapes, states, symmetries)
        if entries > _MOST_ENTRIES or len(placed) > _MOST_TUPLES:
            placed, entries = _by_shape(shapes[:_MOST_TUPLES], states)
    strides = np.zeros((features.observed, len(placed)), np.int32)
    for number, (members, _) in enumerate(placed):
        for digit, cell in enumerate(members):
            strides[grid.features.reshape(-1, kinds)[cell], number] = codes * states**digit  # type: ignore[union-attr]
    return np.array([start for _, start in placed], np.int32), strides, entries


def _cell_codes(seen: np.ndarray, planes: np.ndarray) -> tuple[np.ndarray, int]:
    """What each kind of feature adds to the number of its cell's state, and how many states.

    Planes that never share a cell, such as those of the two sides' pieces, make one digit.
    """
    seen = seen.reshape(len(seen), -1, len(planes))
    digits: list[list[int]] = []  # the first kind of each of its planes
    for kind in np.unique(planes, return_index=True)[1].tolist():
        here = seen[..., kind]
        if here.any() and (here == here[:, :1]).all():  # it tells whose turn it is, or the like
            continue
        free = (each for each in digits if not (seen[..., each].any(2) & here).any())
        if (digit := next(free, None)) is None:
            digits.append(digit := [])
        digit.append(kind)
    codes, states = np.zeros(len(planes), np.int64), 1
    for digit in digits:
        used = 0 if seen[..., digit].any(2).all() else 1  # a cell may be in none of its planes
        for kind in sorted(digit, key=lambda kind: -seen[..., kind].sum()):  # the commonest is 0
            levels = planes == planes[kind]
            codes[levels], codes[kind] = states, states * used
            used += int(levels.sum())
        if (states := states * used) > MAX_TABLE:
            break
    return codes, states


def _shapes(rows: int, columns: int, cells: int) -> Iterator[tuple[object, Cells]]:
    """Each tuple of at most so many cells, after what its translations have in common."""
    if cells < 2:
        return
    short = min(math.isqrt(cells), rows, columns)
    sides = min(cells // short, max(rows, columns))
    board = np.arange(rows * columns).reshape(rows, columns)
    for height, width in sorted({(short, sides), (sides, short)} if short > 1 else ()):
        for top, left in itertools.product(range(rows - height + 1), range(columns - width + 1)):
            window = board[top : top + height, left : left + width]
            yield (height, width), tuple(window.ravel().tolist())
    offsets = range(1 - rows, columns)
    slopes = [[side.diagonal(at) for at in offsets] for side in (board, board[::-1])]
    for direction, lines in enumerate([[*board], [*board.T], *slopes]):
        for line in lines:
            length = min(len(line), cells)
            for first in range(len(line) - length + 1 if len(line) >= min(4, rows, columns) else 0):
                yield (direction, length, "line"), tuple(line[first : first + length].tolist())


def _by_symmetry(
    shapes: list[tuple[object, Cells]], states: int, symmetries: list[np.ndarray]
) -> tuple[list[tuple[Cells, int]], int]:
    placed, covered, entries = dict[Cells, int](), set[frozenset[int]](), 1
    for _, cells in shapes:
        if frozenset(cells) not in covered:
            images = [tuple(symmetry[list(cells)].tolist()) for symmetry in symmetries]
            placed |= dict.fromkeys(images, entries)
            covered.update(map(frozenset, images))
            entries += states ** len(cells)
    return [*placed.items()], entries


def _by_shape(
    shapes: list[tuple[object, Cells]], states: int
) -> tuple[list[tuple[Cells, int]], int]:
    starts, entries = dict[object, int](), 1
    for shape, cells in shapes:
        if shape not in starts:
            starts[shape], entries = entries, entries + states ** len(cells)
    return [(cells, starts[shape]) for shape, cells in shapes], entries


def _symmetries(env: Env, seen: np.ndarray, movers: np.ndarray) -> list[np.ndarray]:
    """Those under which random games look alike, as the cell that each cell comes from.

    That cannot tell which edges a player must join in Hex. So where a symmetry keeps the start as
    it is, and turned games can be replayed, the replay has the last word.
    """
    rows, columns = seen.shape[1:3]
    shares = np.array([seen[movers == mover].mean(0) for mover in np.unique(movers)])
    rarer = np.minimum(shares, 1 - shares).sum()
    replayed = None
    with contextlib.suppress(ValueError, TypeError):  # none was found, or none can be replayed
        replayed = (
            {each.steps for each in find_symmetries(env)} if isinstance(env, AECEnv) else None
        )
    found = []
    for steps in itertools.product((0, 1), (0, 1), range(1 + (rows == columns))):
        is_alike = abs(turn(shares, (1, 2), *steps) - shares).sum() <= 2 * _LOPSIDED * rarer
        if replayed and any(steps) and np.array_equal(turn(seen[0], (0, 1), *steps), seen[0]):
            is_alike = steps in replayed
        if is_alike:
            cells = np.arange(rows * columns).reshape(rows, columns)
            found.append(turn(cells, (0, 1), *steps).ravel())
    return found
