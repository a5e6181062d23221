"""The convolutional network that `learn` trains, as an `Evaluator` in machine code."""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np

from mcps_adapters.compiled.game import CompiledGame
from mcps_agents.models.convolutions.cache import Cache, Images, lowest_image, recall, remember
from mcps_agents.models.convolutions.grid import Grid
from mcps_agents.models.convolutions.layers import Stack, forward
from mcps_agents.models.convolutions.layout import VALUE
from mcps_agents.models.evaluator import OVERFLOW, Evaluator, softmax
from mcps_agents.models.planes import Planes
from mcps_envs.native.compiler import copy_bytes, entry, kernel, vectorised_entry
from mcps_envs.native.structs import Method, array_at, bind
from mcps_envs.native.vectors import LANES, aligned, load, padded, store
from mcps_envs.rules import Position

if TYPE_CHECKING:
    from mcps_agents.models.convolutions.model import Convolutions


class Network(Evaluator):
    shows_compiled = compiled = True

    states: Annotated[np.ndarray, np.uint8, 2]  # [row] -> the bytes of a state
    movers: Annotated[np.ndarray, np.int64, 1]  # [row]
    planes: Planes
    seen: Annotated[np.ndarray, np.float32, 2]  # [cell, plane], from -1 to 1
    images: Images
    answer: Annotated[np.ndarray, np.float32, 1]  # an image's value, then its actions' logits
    cache: Cache
    stack: Stack
    places: Annotated[np.ndarray, np.int64, 2]  # [cell, plane] -> an item of the drawn planes
    scales: Annotated[np.ndarray, np.float32, 1]  # [plane]
    cells: Annotated[np.ndarray, np.int64, 1]  # [cell] -> its row in the stack
    terms: Annotated[np.ndarray, np.int64, 2]  # [term of a `Readout`] -> action, row and channel
    shares: Annotated[np.ndarray, np.float32, 1]  # [term]
    pooled: float
    max_return: float
    encode: Method  # (player): fill `seen` from the state of `planes`

    def __init__(
        self, model: "Convolutions", position: Position, rows: int, game: CompiledGame | None = None
    ) -> None:
        """Without a `game` there is no `show`, and the caller fills `states` and `movers`."""
        board = model.board(position)
        grid, readout = Grid(1, board.rows, board.columns), board.readout()
        images = Images(board.symmetries(), board.planes)
        answer = np.zeros(images.original_actions.shape[1] + 1, np.float32)
        super().__init__(
            rows,
            board.num_actions,
            players=1,
            value_columns=1,
            states=np.zeros((rows, position.state.itemsize), np.uint8),
            movers=np.zeros(rows, np.int64),
            planes=Planes(board.observer, position),
            seen=aligned((board.cells, padded(board.planes)), np.float32),
            images=images,
            answer=answer,
            cache=Cache(len(answer)),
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

    def share_answers(self, other: Self) -> None:
        self.cache = other.cache

    def inputs(self, position: Position) -> np.ndarray:
        """`[cell, plane]`: what it sees of a position, from -1 to 1."""
        self.planes.record[0] = position.state
        self.encode(int(position.state["player"]))
        return self.seen[:, : len(self.scales)].copy()


@entry
def _show(network: Network, game: CompiledGame, row: int) -> None:
    copy_bytes(network.states[row], game.state)
    network.movers[row] = game.frame.player


@functools.cache
def _compile_encode(dtype: np.dtype) -> Callable[[Network, int], None]:
    @vectorised_entry
    def encode(network: Network, player: int) -> None:
        planes, places, seen = network.planes, network.places, network.seen
        planes.draw(player)
        drawn = array_at(planes.drawn.ctypes.data, (planes.items,), dtype)
        for cell in range(len(seen)):
            for plane, scale in enumerate(network.scales):
                number = np.float32(drawn[np.uint64(places[cell, plane])]) * scale
                seen[cell, plane] = min(number, 1) if number > -1 else -1  # NaN too

    return encode


@vectorised_entry
def _evaluate(network: Network, rows: int) -> None:
    images = network.images
    for row in range(rows):
        copy_bytes(network.planes.state, network.states[row])
        network.encode(network.movers[row])
        key, symmetry = lowest_image(images, network.seen)
        if not recall(network.cache, key, network.answer):
            _run(network, images.originals[symmetry])
            remember(network.cache, key, network.answer)
        _interpret(network, images.original_actions[symmetry], row)


@kernel
def _run(network: Network, originals: np.ndarray) -> None:
    """Fill `answer` for an image of `seen`."""
    stack, terms, logits, value = network.stack, network.terms, network.answer[1:], 0.0
    for cell, place in enumerate(network.cells):
        for first in range(0, network.seen.shape[1], LANES):
            store(stack.inputs, (place, first), load(network.seen, (originals[cell], first)))
    forward(stack)
    for action in range(len(logits)):
        logits[action] = 0.0
    for term, share in enumerate(network.shares):
        logits[terms[term, 0]] += share * stack.outputs[terms[term, 1], terms[term, 2]]
    for place in network.cells:
        value += stack.outputs[place, VALUE]
    network.answer[0] = value * network.pooled


@kernel
def _interpret(network: Network, originals: np.ndarray, row: int) -> None:
    """The priors are the softmax of the legal moves' logits, and the value is a tanh."""
    priors, legal, best = network.priors[row], network.masks[row], -np.inf
    known = network.terms[len(network.terms) - 1, 0] + 1
    for action, logit in enumerate(network.answer[1:]):
        if action >= known:  # such as a swap, where it was learned without: as good as any
            priors[action] = best if best > -np.inf else 0.0
        else:
            priors[originals[action]] = logit
            best = max(best, logit) if legal[originals[action]] else best
    softmax(network, row)
    value = network.answer[0]
    if not math.isfinite(value):
        raise ValueError(OVERFLOW)
    network.values[row, 0] = network.max_return * math.tanh(value)
