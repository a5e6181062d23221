"""The convolutional network that `learn` trains, as an `Evaluator` in machine code."""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import numpy as np

from mcps_adapters.compiled.game import CompiledGame
from mcps_agents.models.convolutions.grid import Grid
from mcps_agents.models.convolutions.layers import Stack, forward
from mcps_agents.models.convolutions.layout import VALUE
from mcps_agents.models.evaluator import OVERFLOW, Evaluator, softmax
from mcps_agents.models.planes import Planes
from mcps_envs.native.compiler import copy_bytes, entry, kernel
from mcps_envs.native.structs import Method, array_at, bind
from mcps_envs.rules import Position

if TYPE_CHECKING:
    from mcps_agents.models.convolutions.model import Convolutions


class Network(Evaluator):
    shows_compiled = compiled = True

    states: Annotated[np.ndarray, np.uint8, 2]  # [row] -> the bytes of a state
    movers: Annotated[np.ndarray, np.int64, 1]  # [row]
    planes: Planes
    stack: Stack
    places: Annotated[np.ndarray, np.int64, 2]  # [cell, plane] -> an item of the drawn planes
    scales: Annotated[np.ndarray, np.float32, 1]  # [plane]
    cells: Annotated[np.ndarray, np.int64, 1]  # [cell] -> its row in the stack
    terms: Annotated[np.ndarray, np.int64, 2]  # [term of a `Readout`] -> action, row and channel
    shares: Annotated[np.ndarray, np.float32, 1]  # [term]
    pooled: float
    max_return: float
    encode: Method  # (player): fill the stack's inputs from the state of `planes`

    def __init__(
        self, model: "Convolutions", position: Position, rows: int, game: CompiledGame | None = None
    ) -> None:
        """Without a `game` there is no `show`, and the caller fills `states` and `movers`."""
        board = model.board(position)
        grid, readout = Grid(1, board.rows, board.columns), board.readout()
        super().__init__(
            rows,
            board.num_actions,
            players=1,
            value_columns=1,
            states=np.zeros((rows, position.state.itemsize), np.uint8),
            movers=np.zeros(rows, np.int64),
            planes=Planes(board.observer, position),
            stack=Stack(grid, board.planes, model.rounded),
            places=np.ascontiguousarray(board.places),
            scales=1 / model.ranges,
            cells=grid.cells[0],
            terms=np.stack([readout.actions, grid.cells[0, readout.cells], readout.channels], 1),
            shares=readout.shares.astype(np.float32),
            pooled=board.pooled,
            max_return=model.max_return,
        )
        self.encode = bind(_compile_encode(board.observer.dtype), self, 0)
        self.evaluate = bind(_evaluate, self, 0)
        if game:
            self.show = bind(_show, self, game, 0)

    def inputs(self, position: Position) -> np.ndarray:
        """`[cell, plane]`: what it sees of a position, from -1 to 1."""
        self.planes.record[0] = position.state
        self.encode(int(position.state["player"]))
        return self.stack.inputs[self.cells, : len(self.scales)]


@entry
def _show(network: Network, game: CompiledGame, row: int) -> None:
    copy_bytes(network.states[row], game.state)
    network.movers[row] = game.frame.player


@functools.cache
def _compile_encode(dtype: np.dtype) -> Callable[[Network, int], None]:
    @entry
    def encode(network: Network, player: int) -> None:
        planes, places, inputs = network.planes, network.places, network.stack.inputs
        planes.draw(player)
        drawn = array_at(planes.drawn.ctypes.data, (planes.items,), dtype)
        for cell, row in enumerate(network.cells):
            for plane, scale in enumerate(network.scales):
                number = np.float32(drawn[np.uint64(places[cell, plane])]) * scale
                inputs[row, plane] = min(number, 1) if number > -1 else -1  # NaN too

    return encode


@entry
def _evaluate(network: Network, rows: int) -> None:
    for row in range(rows):
        copy_bytes(network.planes.state, network.states[row])
        network.encode(network.movers[row])
        forward(network.stack)
        _read_out(network, row)


@kernel
def _read_out(network: Network, row: int) -> None:
    """The priors are the softmax of the legal moves' logits, and the value is a tanh."""
    outputs, terms, legal = network.stack.outputs, network.terms, network.masks[row]
    logits, value, best = network.priors[row], 0.0, -np.inf
    for action in range(len(logits)):
        logits[action] = 0.0
    for term, share in enumerate(network.shares):
        logits[terms[term, 0]] += share * outputs[terms[term, 1], terms[term, 2]]
    for cell in network.cells:
        value += outputs[cell, VALUE]
    known = terms[len(terms) - 1, 0] + 1
    for action in range(len(logits)):
        if action >= known:  # such as a swap, where it was learned without: as good as any
            logits[action] = best if best > -np.inf else 0.0
        best = max(best, logits[action]) if legal[action] else best
    softmax(network, row)
    if not math.isfinite(value):
        raise ValueError(OVERFLOW)
    network.values[row, 0] = network.max_return * math.tanh(value * network.pooled)
