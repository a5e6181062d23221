"""Clearing the suspects that only repeat what the first observation shows.

Many open envs keep a fact twice: a goal in a grid and as coordinates, or cities and the distances
between them. A value is cleared if a simple rule reads it from the observation in every deal, or if
`reset` works it out from such values alone.
"""

import contextlib
import copy
import math
import sys
import time
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

import numpy as np

from mcps_adapters.hidden import attributes
from mcps_adapters.hidden.attributes import Path
from mcps_adapters.hidden.trials import suspects
from mcps_adapters.hidden.trials.games import Dealer, Game, Saved
from mcps_adapters.hidden.trials.views import View
from mcps_adapters.reading import stock
from mcps_adapters.reading.layers import through_conversions

_DEALS, _RESETS = 32, 8
_MOST_MARKS = 16  # different values in a picture
_MOST_NUMBERS = 4_096  # of an observation or an attribute that is compared number by number
_RESET_SECONDS = 0.5  # of CPU time, as a reset that is meddled with may never end


def remaining(dealer: Dealer, names: Sequence[str]) -> tuple[str, ...]:
    """Those of the suspects' names that cannot be cleared."""
    deals, tables, views = [], [], []
    for seed in range(_DEALS):
        deals.append((game := dealer.by_seed(seed)).save())
        tables.append(game.table())
        views.append([_view(game, player) for player in range(len(game.turn.rewards))])
    readers = [_Reader(each) for each in zip(*views, strict=True)]
    values = {path: [table.get(path) for table in tables] for path in tables[0]}
    drawn = [path for path in values if len({*map(attributes.digest, values[path])}) > 1]
    shown = [p for p in drawn if all(each.shows(deals[0], p, values[p]) for each in readers)]
    others = [path for path in drawn if attributes.name_of(path) in names and path not in shown]
    unclear = set(names) - {*map(attributes.name_of, drawn)}
    for seed in range(_RESETS if others else 0):
        wanted = tables[-1 - seed]
        found = _reset_with(deals[seed], seed, {path: wanted[path] for path in shown})
        wrong = (path for path in others if found.get(path) != attributes.digest(wanted[path]))
        unclear.update(map(attributes.name_of, wrong))
    return tuple(sorted(unclear))


def _view(game: Game, player: int) -> View:
    return game.turn.views.get(player) or View.of(game.observation(player), ())


class _Reader:
    """What simple rules can read from one player's first observation, in each of the deals."""

    def __init__(self, views: Sequence[View]) -> None:
        parts = [np.array(each, float) for each in zip(*(v.parts for v in views), strict=True)]
        self._pictures = [picture for part in parts for picture in _pictures(part)]
        self._centres = [centre for picture in self._pictures for centre in _centres(picture)]
        self._numbers = [*np.hstack([part.reshape(_DEALS, -1) for part in parts]).T[:_MOST_NUMBERS]]

    def shows(self, deal: Saved, path: Path, values: list[Any]) -> bool:
        """Whether the values are a picture, some numbers, or the places of some mark."""
        with contextlib.suppress(ValueError, TypeError):  # they have no such form
            if any(_is_drawn(np.array(values, float), each) for each in self._pictures):
                return True
        with contextlib.suppress(ValueError):
            numbers = [np.concatenate([*map(np.ravel, View.of(v, ()).parts)]) for v in values]
            with contextlib.suppress(ValueError):
                if _follow(np.array(numbers, float), self._numbers + self._centres):
                    return True
            places = [each.reshape(-1, 2).mean(0) for each in numbers if len(each)]
            if len(places) == _DEALS and _follow(np.array(places), self._centres):
                return not suspects.order_matters(deal, path, values[0])
        return False


def _pictures(part: np.ndarray) -> Iterator[np.ndarray]:
    """`[deal, row, column]`: each way to see a part of the observation as a grid of few marks."""
    found = [part] * (part.ndim == 3)
    if part.ndim == 2:
        side = math.isqrt(part.shape[1])
        found.append(part.reshape(_DEALS, side if side**2 == part.shape[1] else 1, -1))
    for planes in (np.moveaxis(part, 1, 0), np.moveaxis(part, 3, 0)) if part.ndim == 4 else ():
        if len(planes) <= _MOST_MARKS:
            # Powers of pi give each mix of the planes a number of its own.
            colours = sum(plane * math.pi**place for place, plane in enumerate(planes))
            found += [*planes, np.asarray(colours)]
    return (each for each in found if len(np.unique(each)) <= _MOST_MARKS)


def _centres(picture: np.ndarray) -> Iterator[np.ndarray]:
    """`[deal]`: the mean row, column and index of each mark's cells, or NaN where it has none."""
    rows, columns = np.indices(picture.shape[1:])
    for mark in np.unique(picture):
        cells = picture == mark
        counts = np.where(cells.any((1, 2)), cells.sum((1, 2)), np.nan)
        for places in rows, columns, rows * picture.shape[2] + columns:
            yield (cells * places).sum((1, 2)) / counts


def _is_drawn(grids: np.ndarray, picture: np.ndarray) -> bool:
    """Whether each cell of the grids is told by the mark in its middle, at any scale."""
    if grids.ndim == 3:
        rows, columns = (
            (2 * np.arange(cells) + 1) * pixels // (2 * cells)
            for cells, pixels in zip(grids.shape[1:], picture.shape[1:], strict=True)
        )
        picture = picture[:, rows[:, None], columns]
    if grids.size != picture.size or grids.ndim < 2:
        return False
    pairs = picture.ravel() + 1j * grids.ravel()
    return len(np.unique(pairs)) == len(np.unique(picture))


def _follow(values: np.ndarray, measures: list[np.ndarray]) -> bool:
    """Whether each column that varies is a linear function of one of the measures.

    A measure may be missing in a few deals, as when one piece covers another. A column that seldom
    varies could fit by luck, so it does not count.
    """
    table = np.reshape(measures, (-1, _DEALS))
    table = table[np.isfinite(table).mean(1) > 0.8]
    columns = values.T[np.ptp(values, axis=0) != 0]
    if not 0 < len(columns) <= _MOST_NUMBERS:
        return False
    for column in columns:
        if np.unique(column, return_counts=True)[1].max() > 0.75 * _DEALS:
            return False
        pair = table, np.where(np.isfinite(table), column, np.nan)
        x, y = (each - np.nanmean(each, 1, keepdims=True) for each in pair)
        xy, xx, yy = (np.nansum(each, 1) for each in (x * y, x * x, y * y))
        if not np.any((xy**2 > (1 - 1e-9) * xx * yy) & (np.minimum(xx, yy) > 1e-18)):
            return False
    return True


def _reset_with(deal: Saved, seed: int, forced: dict[Path, Any]) -> dict[Path, Any]:
    """The digests after a `reset` in which these attributes are set before each of its lines."""
    game, end = deal.resume(seed), time.process_time() + _RESET_SECONDS
    homes = {base.__module__ for x in through_conversions(game.env) for base in type(x).__mro__}

    def trace(frame: FrameType, *_: object) -> Any:
        if time.process_time() > end:
            raise TimeoutError
        if frame.f_globals.get("__name__") in homes:
            attributes.put(game.env, copy.deepcopy(forced))
            return trace
        return None

    sys.settrace(trace)
    try:
        stock.reset(game.env, seed)
    except Exception:  # the env may fail in a state that it never reaches
        return {}
    finally:
        sys.settrace(None)
    return game.digests()
