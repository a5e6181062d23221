"""From a compiled game's state to a prior over its moves and a value."""

import functools
import math
from typing import Annotated, Any

import numpy as np

from mcps_agents.models.layers import Grid, Stack, forward
from mcps_agents.models.layout import VALUE
from mcps_agents.models.sight import Sight
from mcps_agents.models.weights import Weights
from mcps_envs.native.compiler import entry
from mcps_envs.native.structs import Method, Struct, array_at, bind
from mcps_envs.native.vectors import aligned, padded, zero_bytes
from mcps_envs.rules import Position

EVEN_SHARE = 0.04  # of the priors, so that a search finds even a move that the network is blind to


class Predictor(Struct):
    stack: Stack
    sight: Sight
    legal: Annotated[np.ndarray, np.int8, 1]  # the padded mask that goes with the sight's state
    places: Annotated[np.ndarray, np.int64, 2]  # [cell, plane] -> an item of the drawn planes
    scales: Annotated[np.ndarray, np.float32, 1]  # [plane]
    rows: Annotated[np.ndarray, np.int64, 1]  # [cell] -> its row in the stack
    terms: Annotated[
        np.ndarray, np.int64, 2
    ]  # [term] -> the action, row and channel of a `Readout`
    shares: Annotated[np.ndarray, np.float32, 1]  # [term]
    pooled: float
    look: Method  # (player): fill the stack's inputs
    predict: Method  # (player): fill the next three

    priors: Annotated[np.ndarray, np.float32, 1]  # [action]
    log_priors: Annotated[np.ndarray, np.float32, 1]
    value: float  # the mover's, from -1 to 1

    def __init__(self, weights: Weights, position: Position, state: Any, legal: Any) -> None:
        board = weights.board(position)
        grid, readout = Grid(1, board.rows, board.columns), board.readout()
        priors, log_priors = aligned((2, padded(board.num_actions)), np.float32)
        super().__init__(
            stack=Stack(grid, weights.layers),
            sight=Sight(board.observer, position, state),
            legal=legal,
            places=np.ascontiguousarray(board.places),
            scales=1 / weights.ranges,
            rows=grid.cells[0],
            terms=np.stack([readout.actions, grid.cells[0, readout.cells], readout.channels], 1),
            shares=readout.shares.astype(np.float32),
            pooled=board.pooled,
            priors=priors,
            log_priors=log_priors,
        )
        self.look = bind(_compile_look(board.observer.dtype), self, 0)
        self.predict = bind(_predict, self, 0)


@functools.cache
def _compile_look(dtype: np.dtype) -> Any:
    @entry
    def look(predictor: Predictor, player: int) -> None:
        sight, places, inputs = predictor.sight, predictor.places, predictor.stack.inputs
        sight.draw(player)
        drawn = array_at(sight.drawn.ctypes.data, (sight.items,), dtype)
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
    terms, value, best, total, moves = predictor.terms, 0.0, -np.inf, 0.0, 0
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
        total, moves = total + priors[action], moves + (legal[action] != 0)
    if not (total >= 1 and math.isfinite(value)):
        raise ValueError("The network's numbers overflow, so its weights are damaged.")
    for action in range(len(logits)):
        prior = np.float32((1 - EVEN_SHARE) * priors[action] / total + EVEN_SHARE / moves)
        priors[action], logits[action] = prior * (legal[action] != 0), math.log(prior)
    predictor.value = math.tanh(value * predictor.pooled)
