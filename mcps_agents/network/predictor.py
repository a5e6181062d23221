"""From a compiled game's state to a prior over its moves and a value."""

import ctypes
import functools
import math
from typing import Annotated, Any

import numba
import numpy as np

from mcps_agents.network.layers import Grid, Stack, forward
from mcps_agents.network.layout import VALUE
from mcps_agents.network.weights import Weights
from mcps_envs.native.compiler import as_record, entry
from mcps_envs.native.structs import Method, Struct, array_at, bind
from mcps_envs.native.vectors import aligned, padded, zero_bytes
from mcps_envs.rules import Observer, Position

_LEAST = -16.0  # a logarithm of a prior


class Predictor(Struct):
    stack: Stack
    state: Annotated[np.ndarray, np.uint8, 1]  # the bytes of the state that it reads
    legal: Annotated[np.ndarray, np.int8, 1]  # and its moves, padded
    drawn: Annotated[np.ndarray, np.uint8, 1]  # the bytes of its planes
    places: Annotated[np.ndarray, np.int64, 2]  # [cell, plane] -> an item of `drawn`
    scales: Annotated[np.ndarray, np.float32, 1]  # [plane]
    rows: Annotated[np.ndarray, np.int64, 1]  # [cell] -> its row in the stack
    terms: Annotated[
        np.ndarray, np.int64, 2
    ]  # [term] -> the action, row and channel of a `Readout`
    shares: Annotated[np.ndarray, np.float32, 1]  # [term]
    pooled: float
    owner: int  # the id of this Python object
    draw: Method  # (player): fill `drawn`
    look: Method  # (player): fill the stack's inputs
    predict: Method  # (player): fill the next three

    priors: Annotated[np.ndarray, np.float32, 1]  # [action]
    log_priors: Annotated[np.ndarray, np.float32, 1]
    value: float  # the mover's, from -1 to 1

    def __init__(self, weights: Weights, position: Position, state: Any, legal: Any) -> None:
        board = weights.board(position)
        grid, readout, seen = Grid(1, board.rows, board.columns), board.readout(), board.observer
        priors, log_priors = aligned((2, padded(board.num_actions)), np.float32)
        super().__init__(
            stack=Stack(grid, weights.layers),
            state=state,
            legal=legal,
            drawn=aligned((math.prod(seen.shape) * seen.dtype.itemsize,), np.uint8),
            places=np.ascontiguousarray(board.places),
            scales=1 / weights.ranges,
            rows=grid.cells[0],
            terms=np.stack([readout.actions, grid.cells[0, readout.cells], readout.channels], 1),
            shares=readout.shares.astype(np.float32),
            pooled=board.pooled,
            owner=id(self),
            priors=priors,
            log_priors=log_priors,
        )
        self._planes: Any = position.planes
        self._record = state.view(position.state.dtype)[0]
        draw = _compile_draw(seen, position.state.dtype) if seen.draw else _draw_in_python
        self.draw, self.look = bind(draw, self, 0), bind(_compile_look(seen.dtype), self, 0)
        self.predict = bind(_predict, self, 0)


@functools.cache
def _compile_draw(observer: Observer, state_dtype: np.dtype) -> Any:
    observe, shape, dtype = observer

    @entry
    def draw(predictor: Predictor, player: int) -> None:
        address = np.int64(predictor.drawn.ctypes.data)
        zero_bytes(address, len(predictor.drawn))
        observe(as_record(predictor.state, state_dtype), player, array_at(address, shape, dtype))

    return draw


def _ask_python(owner: int, player: int) -> None:
    predictor: Any = ctypes.cast(owner, ctypes.py_object).value
    predictor.drawn.view(np.float32)[:] = np.ravel(predictor._planes(predictor._record, player))


@numba.njit
def _draw_in_python(predictor: Predictor, player: int) -> None:
    """For an env whose `planes` is Python. A search asks too seldom for that to cost much."""
    owner = predictor.owner
    with numba.objmode():
        _ask_python(owner, player)


@functools.cache
def _compile_look(dtype: np.dtype) -> Any:
    itemsize = dtype.itemsize

    @entry
    def look(predictor: Predictor, player: int) -> None:
        predictor.draw(player)
        size, places = len(predictor.drawn) // itemsize, predictor.places
        drawn, inputs = (
            array_at(predictor.drawn.ctypes.data, (size,), dtype),
            predictor.stack.inputs,
        )
        for cell, row in enumerate(predictor.rows):
            for plane, scale in enumerate(predictor.scales):
                number = np.float32(drawn[np.uint64(places[cell, plane])]) * scale
                inputs[row, plane] = min(number, 1) if number > -1 else -1  # NaN too

    return look


@entry
def _predict(predictor: Predictor, player: int) -> None:
    predictor.look(player)
    legal = predictor.legal
    forward(predictor.stack)
    outputs, logits, priors = predictor.stack.outputs, predictor.log_priors, predictor.priors
    zero_bytes(np.int64(logits.ctypes.data), 4 * len(logits))
    terms, value, best, total = predictor.terms, 0.0, -np.inf, 0.0
    for term, share in enumerate(predictor.shares):
        logits[terms[term, 0]] += share * outputs[terms[term, 1], terms[term, 2]]
    for row in predictor.rows:
        value += outputs[row, VALUE]
    known = terms[len(terms) - 1, 0] + 1
    for action in range(len(logits)):
        if action >= known:  # such as a swap, where it was learned without: as good as any
            logits[action] = best if best > -np.inf else 0.0
        best = max(best, logits[action]) if legal[action] else best
    for action in range(len(logits)):
        priors[action] = math.exp(np.float32(logits[action] - best)) if legal[action] else 0.0
        total += priors[action]
    if not (total >= 1 and math.isfinite(value)):
        raise ValueError("The network's numbers overflow, so its weights are damaged.")
    for action in range(len(logits)):
        priors[action] /= total
        logits[action] = min(max(logits[action] - best - math.log(total), _LEAST), 0)
    predictor.value = math.tanh(value * predictor.pooled)
