"""Drawing a state's planes from compiled code, even where the env draws them in Python."""

import ctypes
import functools
import math
from typing import Annotated, Any

import numba
import numpy as np

from mcps_envs.native.compiler import as_record, entry
from mcps_envs.native.structs import Method, Struct, array_at, bind
from mcps_envs.native.vectors import aligned, zero_bytes
from mcps_envs.rules import Observer, Position, copy_state


class Sight(Struct):
    state: Annotated[np.ndarray, np.uint8, 1]  # the bytes of the state that it reads
    drawn: Annotated[np.ndarray, np.uint8, 1]  # and of the planes
    items: int  # in those
    owner: int  # the id of this Python object
    draw: Method  # (player)

    def __init__(self, seen: Observer, position: Position, state: np.ndarray | None) -> None:
        """Without a `state` to share, it has one of its own, as `record[0]`."""
        state = copy_state(position.state).base.view(np.uint8) if state is None else state
        items = math.prod(seen.shape)
        drawn = aligned((items * seen.dtype.itemsize,), np.uint8)
        super().__init__(state=state, drawn=drawn, items=items, owner=id(self))
        self.record, self.planes = state.view(position.state.dtype), position.planes
        draw = (
            _compile_draw(seen, position.state.dtype) if seen.draw is not None else _draw_in_python
        )
        self.draw = bind(draw, self, 0)


@functools.cache
def _compile_draw(observer: Observer, state_dtype: np.dtype) -> Any:
    observe, shape, dtype = observer

    @entry
    def draw(sight: Sight, player: int) -> None:
        address = np.int64(sight.drawn.ctypes.data)
        zero_bytes(address, len(sight.drawn))
        observe(as_record(sight.state, state_dtype), player, array_at(address, shape, dtype))

    return draw


def _ask_python(owner: int, player: int) -> None:
    sight: Any = ctypes.cast(owner, ctypes.py_object).value
    sight.drawn.view(np.float32)[:] = np.ravel(sight.planes(sight.record[0], player))


@numba.njit
def _draw_in_python(sight: Sight, player: int) -> None:
    """A search asks too seldom for this to cost much."""
    owner = sight.owner
    with numba.objmode():
        _ask_python(owner, player)
