"""Collecting what the movers of many simulations see, as one batch of observations."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mcps_adapters.compiled.game import CompiledGame
from mcps_adapters.game import Game
from mcps_envs.native.compiler import as_record, entry
from mcps_envs.native.structs import Struct, array_at, bind
from mcps_envs.native.vectors import zero_bytes
from mcps_envs.rules import Observer, Position


class PythonViews:
    compiled = False

    def __init__(self, rows: int) -> None:
        self._seen: list[Any] = [None] * rows

    def show(self, game: Game, row: int) -> None:
        """Keep what the game's mover sees, and put the rewards so far in its frame."""
        game.publish()
        self._seen[row] = game.observe()

    def take(self, rows: int) -> Any:
        """The first rows in new arrays, or `None` if one of them has no observation."""
        seen = self._seen[:rows]
        return None if any(each is None for each in seen) else stack(seen)


class CompiledViews(Struct):
    compiled = True
    address: int  # of the planes

    def __init__(self, rows: int, observer: Observer, dtype: np.dtype, game: CompiledGame) -> None:
        self._planes = np.zeros((rows, *observer.shape), observer.dtype)
        super().__init__(address=self._planes.ctypes.data)
        self.show = bind(_compile_show(observer, dtype), self, game, 0)

    def take(self, rows: int) -> np.ndarray:
        return self._planes[:rows].copy()


def new_views(rows: int, position: object, game: Any) -> PythonViews | CompiledViews:
    if isinstance(position, Position) and position.observer:
        return CompiledViews(rows, position.observer, position.state.dtype, game)
    return PythonViews(rows)


def stack(items: Sequence[Any]) -> Any:
    """Observations as one array, or as a dict or a tuple of arrays if they have such parts."""
    if isinstance(items[0], Mapping):
        return {key: stack([item[key] for item in items]) for key in items[0]}
    if isinstance(items[0], tuple):
        return tuple(map(stack, zip(*items, strict=True)))
    return np.array(items)


def pick(batch: Any, rows: int | slice | np.ndarray) -> Any:
    """These rows of what `stack` made."""
    if isinstance(batch, dict):
        return {key: pick(part, rows) for key, part in batch.items()}
    return tuple(pick(part, rows) for part in batch) if isinstance(batch, tuple) else batch[rows]


def arrays_of(batch: Any) -> list[np.ndarray]:
    if isinstance(batch, np.ndarray):
        return [batch]
    parts = batch.values() if isinstance(batch, dict) else batch
    return [array for part in parts for array in arrays_of(part)]


@functools.cache
def _compile_show(observer: Observer, dtype: np.dtype) -> Any:
    draw, shape, plane_dtype = observer
    size = math.prod(shape) * plane_dtype.itemsize

    @entry
    def show(views: CompiledViews, game: CompiledGame, row: int) -> None:
        address = views.address + row * size
        zero_bytes(address, size)
        draw(as_record(game.state, dtype), game.frame.player, array_at(address, shape, plane_dtype))

    return show
