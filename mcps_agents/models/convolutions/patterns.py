"""A policy that costs little more than a random move: a table of 3x3 patterns.

A cell is in one of four states, told by two planes of the observation: neither is set, the first,
the second, or both, which also stands for off the board. A pattern is the states of the eight cells
around a move's own. The move's logit is its pattern's, plus one for its place on the board.
"""

import functools
from collections.abc import Callable
from typing import Annotated

import numpy as np

from mcps_agents.models.convolutions.grid import Grid
from mcps_agents.models.convolutions.layout import Geometry
from mcps_agents.models.convolutions.model import Convolutions, Patterns
from mcps_agents.models.planes import Planes
from mcps_envs.checks import STUCK
from mcps_envs.native.compiler import entry
from mcps_envs.native.random import Random, below
from mcps_envs.native.structs import Method, Struct, array_at, bind
from mcps_envs.native.vectors import LANES, flag_bits, load, lowest_bit, padded, repeat, store
from mcps_envs.rules import Position

_OFF_BOARD, _NOISES = 3, 4_096
_TERM = np.dtype([("first", np.uint32), ("end", np.uint32), ("kind", np.uint32)], align=True)


class Chooser(Struct):
    planes: Planes
    starts: Annotated[np.ndarray, np.int64, 1]  # where the two planes begin among the items drawn
    stride: int  # the items from one cell to the next
    rows: Annotated[np.ndarray, np.uint32, 1]  # [cell] -> its row of a `Grid`
    by_item: Annotated[np.ndarray, np.uint8, 1]  # [stride * cell] -> its state
    signs: Annotated[np.ndarray, np.float32, 1]
    neighbours: Annotated[np.ndarray, np.int64, 1]  # how many rows away each is
    states: Annotated[np.ndarray, np.int32, 1]  # [row of a `Grid`]
    codes: Annotated[np.ndarray, np.int32, 1]  # [row] -> its pattern
    terms: Annotated[np.ndarray, _TERM, 1]  # [action] -> its rows, and its kind
    line: int  # the rows from one cell to the one below. An action may have a whole column.
    by_pattern: Annotated[np.ndarray, np.float32, 3]  # [player, kind, pattern]
    by_action: Annotated[np.ndarray, np.float32, 2]  # [player, action]
    noise: Annotated[np.ndarray, np.float32, 1]  # Gumbel's, which turns a maximum into a draw
    logits: Annotated[np.ndarray, np.float32, 1]  # [action], without the patterns
    is_plain: bool  # whether the actions are the cells, and no more
    encode: Method  # (player): fill `codes`
    action: int  # that `choose` chose

    def __init__(self, model: Convolutions, position: Position, temperature: float) -> None:
        patterns, board = model.patterns, model.board(position, for_patterns=True)
        grid, readout = Grid(1, board.rows, board.columns), board.readout()
        rows, line = grid.cells[0].astype(np.uint32), board.columns + 1
        stride = int(board.places[-1, 0] - board.places[0, 0]) // max(board.cells - 1, 1)
        states = np.full(grid.length + LANES, _OFF_BOARD, np.int32)
        terms, on_grid = np.zeros((board.num_actions, 3), np.uint32), np.arange(board.on_grid)
        first, last = (np.searchsorted(readout.actions, on_grid + n) - n for n in (0, 1))
        ends = rows[readout.cells[first]], rows[readout.cells[last]] + 1
        terms[on_grid] = np.stack([*ends, readout.channels[first] - 1], 1)
        noise = np.random.default_rng(0).gumbel(size=_NOISES + padded(board.num_actions))
        super().__init__(
            rows=rows,
            planes=Planes(board.observer, position),
            starts=board.places[0, patterns.planes].astype(np.int64),
            stride=stride,
            by_item=np.zeros(stride * (board.cells - 1) + 1, np.uint8),
            signs=patterns.signs.astype(np.float32),
            neighbours=np.delete(grid.taps, 4),
            states=states,
            codes=np.zeros_like(states),
            terms=terms.view(_TERM)[:, 0],
            logits=np.zeros(padded(board.num_actions), np.float32),
            line=line,
            is_plain=bool(((terms[:, 1] - terms[:, 0] == 1) & (terms[:, 2] == 0)).all()),
            by_pattern=patterns.by_pattern,
            by_action=_by_action(patterns, board, readout.cells[first], terms[on_grid, 2]),
            noise=(temperature * noise).astype(np.float32),
        )
        self.encode = bind(_compile_encode(board.observer.dtype), self, 0)


def _by_action(
    patterns: Patterns, board: Geometry, cells: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """The logits of the places, stretched to this board, and then of the extra actions."""
    rows, columns = (
        np.rint(np.linspace(0, learned - 1, size)).astype(int)
        for learned, size in zip(
            patterns.by_place.shape[2:], (board.rows, board.columns), strict=True
        )
    )
    logits = np.zeros((2, padded(board.num_actions)), np.float32)
    places = rows[cells // board.columns], columns[cells % board.columns]
    logits[:, : board.on_grid] = patterns.by_place[:, kinds, *places]
    extras = patterns.by_extra[:, : board.num_actions - board.on_grid]
    logits[:, board.on_grid :][:, : extras.shape[1]] = extras
    return logits


@functools.cache
def _compile_encode(dtype: np.dtype) -> Callable[[Chooser, int], None]:
    @entry
    def encode(chooser: Chooser, player: int) -> None:
        planes, rows, states, by_item = (
            chooser.planes,
            chooser.rows,
            chooser.states,
            chooser.by_item,
        )
        planes.draw(player)
        drawn = array_at(planes.drawn.ctypes.data, (planes.items,), dtype)
        first, second = drawn[chooser.starts[0] :], drawn[chooser.starts[1] :]
        one, other, stride = chooser.signs[0] > 0, chooser.signs[1] > 0, chooser.stride
        for item in range(len(by_item)):  # all of them, as vector instructions can then do it
            low = first[item] > 0 if one else first[item] < 0
            high = second[item] > 0 if other else second[item] < 0
            by_item[item] = low + 2 * high
        for cell in range(len(rows)):
            states[rows[cell]] = by_item[stride * cell]
        for row in range(rows[0], rows[len(rows) - 1] + 1, LANES):
            code = repeat(np.int32(0))
            for neighbour in chooser.neighbours:
                code = 4 * code + load(states, row + neighbour)
            store(chooser.codes, row, code)

    return encode


@entry
def choose(chooser: Chooser, player: int, legal: np.ndarray, rng: Random) -> None:
    """Draw one of the moves in a padded mask."""
    chooser.encode(player)
    terms, codes, line = chooser.terms, chooser.codes, chooser.line
    by_pattern, by_action = chooser.by_pattern[player], chooser.by_action[player]
    noise, logits = chooser.noise[below(rng, _NOISES) :], chooser.logits
    for first in range(0, len(logits), LANES):
        store(logits, first, load(by_action, first) + load(noise, first))
    best, chosen, is_plain = np.float32(-np.inf), -1, chooser.is_plain
    for first in range(0, len(terms), 64):
        flags = flag_bits(legal, first)
        while flags:
            action = first + lowest_bit(flags)
            flags &= flags - np.uint64(1)
            logit, term = logits[action], terms[action]
            if is_plain:  # the same, but quicker
                logit += by_pattern[0, codes[term.first]]
            else:
                for row in range(term.first, term.end, line):
                    logit += by_pattern[term.kind, codes[row]]
            best, chosen = max(best, logit), action if logit > best else chosen
    if chosen < 0:
        raise ValueError(STUCK)
    chooser.action = chosen
