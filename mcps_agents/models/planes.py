"""Drawing a state's planes from compiled code, even where the env draws them in Python."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Annotated

import numpy as np

from mcps_envs.native.compiler import as_record, entry
from mcps_envs.native.structs import Method, Struct, array_at, bind, call_back
from mcps_envs.native.vectors import aligned, zero_bytes
from mcps_envs.rules import Observer, Position, copy_state


class Planes(Struct):
    state: Annotated[np.ndarray, np.uint8, 1]  # the bytes of the state to draw
    drawn: Annotated[np.ndarray, np.uint8, 1]  # and of its planes
    items: int  # in those
    draw: Method  # (player)

    def __init__(self, observer: Observer, position: Position) -> None:
        record, items = copy_state(position.state).base, math.prod(observer.shape)
        drawn = aligned((items * observer.dtype.itemsize,), np.uint8)
        super().__init__(state=record.view(np.uint8), drawn=drawn, items=items)
        self.record = record  # through which Python sets the state, as `record[0]`

        def draw_in_python(player: int) -> None:
            drawn.view(np.float32)[:] = np.ravel(position.planes(record[0], player))  # type: ignore[misc]

        if observer.draw is None:  # a search asks too seldom for this to cost much
            self.draw = call_back(draw_in_python, 0)
        else:
            self.draw = bind(_compile_draw(observer, record.dtype), self, 0)


def observer_of(position: Position) -> Observer:
    """The game's own, or else one whose `draw` is `None`, as only Python can draw its planes."""
    if position.observer:
        return position.observer
    shape = np.shape(position.planes(position.state, 0))  # type: ignore[misc]
    return Observer(None, shape, np.dtype(np.float32))  # type: ignore[arg-type]


def turn(array: np.ndarray, axes: tuple[int, int], up: int, across: int, swap: int) -> np.ndarray:
    """Flip the rows, flip the columns and transpose, each if it is asked for."""
    array = np.flip(array, tuple(itertools.compress(axes, (up, across))))
    return array.swapaxes(*axes) if swap else array


@functools.cache
def _compile_draw(observer: Observer, state_dtype: np.dtype) -> Callable[[Planes, int], None]:
    observe, shape, dtype = observer

    @entry
    def draw(planes: Planes, player: int) -> None:
        address = np.int64(planes.drawn.ctypes.data)
        zero_bytes(address, len(planes.drawn))
        observe(as_record(planes.state, state_dtype), player, array_at(address, shape, dtype))

    return draw
