"""The weights of the network and of its patterns, and their arrays in a file."""

import functools
import itertools
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from mcps_adapters.compiled.game import CompiledGame
from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.game import Game
from mcps_adapters.root import Root
from mcps_agents.models.convolutions.layers import Rounded, round_layers
from mcps_agents.models.convolutions.layout import (
    MAX_EXTRAS,
    MAX_KINDS,
    MAX_PLANES,
    ORDERS,
    Geometry,
    Layout,
)
from mcps_agents.models.convolutions.network import Network
from mcps_agents.models.model import Arrays, Model, numbers
from mcps_envs import checks
from mcps_envs.native.vectors import LANES, padded
from mcps_envs.rules import Position

PATTERNS = 4**8


class Patterns(NamedTuple):
    """The logits that `patterns.py` plays by."""

    depth: int  # how many planes the observation has
    planes: np.ndarray  # the two that tell a cell's state
    signs: np.ndarray  # whether their positive or their negative numbers do
    by_pattern: np.ndarray  # [player, kind, pattern]
    by_place: np.ndarray  # [player, kind, row, column]
    by_extra: np.ndarray  # [player, extra]


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolutions(Model):
    name: ClassVar = "convolutions"

    layout: Layout
    ranges: np.ndarray
    """[plane] -> the largest size of its numbers, by which they are divided."""
    max_return: float
    """What a value of 1 stands for."""
    layers: tuple[np.ndarray, ...]
    patterns: Patterns

    @functools.cached_property
    def rounded(self) -> tuple[Rounded, ...]:
        return round_layers(self.layers)

    @property
    def typical_error(self) -> float:
        return self.max_return / 3

    def evaluator(self, root: Root, game: Game, rows: int) -> Network:
        if not (isinstance(root, CompiledRoot) and isinstance(game, CompiledGame)):
            raise ValueError("These weights hold a network that needs a compiled game or a twin.")
        return Network(self, root.position, rows, game)

    def board(self, position: Position, for_patterns: bool = False) -> Geometry:
        """How it lies over this game, which must have the same planes and kinds of action."""
        board = Geometry(self.layout, position, for_patterns)
        fits = 0 <= board.num_actions - board.on_grid <= MAX_EXTRAS
        if not fits or board.planes != (self.patterns.depth if for_patterns else len(self.ranges)):
            raise ValueError("These weights are for a game with other planes or actions.")
        return board

    def to_arrays(self) -> dict[str, object]:
        stored = self.layout._asdict() | self.patterns._asdict()
        stored |= {name: stored[name].astype(np.float16) for name in Patterns._fields[-3:]}
        stored |= {f"layer{n}": layer.astype(np.float16) for n, layer in enumerate(self.layers)}
        return stored | {"ranges": self.ranges, "max_return": self.max_return}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        layout = Layout(
            checks.flag("planes_first", arrays["planes_first"].item()),
            checks.one_of("order", arrays["order"].item(), ORDERS),
            checks.integer("kinds", arrays["kinds"].item(), 0, MAX_KINDS),
            checks.integer("extras", arrays["extras"].item(), 0, MAX_EXTRAS),
        )
        names = itertools.takewhile(arrays.__contains__, (f"layer{n}" for n in itertools.count(1)))
        layers = tuple(numbers(arrays, name) for name in ("layer0", *names))
        ranges = arrays["ranges"].astype(np.float32)
        if ranges.ndim != 1 or not (np.isfinite(ranges) & (ranges > 0)).all():
            raise ValueError("its ranges are not all positive numbers")
        checks.integer("The number of planes", len(ranges), 1, MAX_PLANES)
        width = layers[0].shape[-1]
        wanted = shapes(layout, len(ranges), width, len(layers) - 1)
        if width % LANES or [each.shape for each in layers] != wanted:
            raise ValueError("its layers do not fit each other")
        return cls(
            layout=layout,
            ranges=ranges,
            max_return=checks.number("max_return", arrays["max_return"].item(), 1e-18, 1e18),
            layers=layers,
            patterns=_patterns(arrays, layout),
        )


def _patterns(arrays: Arrays, layout: Layout) -> Patterns:
    depth = checks.integer("depth", arrays["depth"].item(), 1, MAX_PLANES)
    planes = [checks.integer("A plane", each, 0, depth - 1) for each in arrays["planes"].tolist()]
    found = Patterns(depth, np.array(planes), *(numbers(arrays, n) for n in Patterns._fields[2:]))
    rows, columns = found.by_place.shape[-2:]
    table, places = (2, layout.kinds, PATTERNS), (2, layout.kinds, rows or 1, columns or 1)
    if [np.shape(part) for part in found[1:]] != [(2,), (2,), table, places, (2, layout.extras)]:
        raise ValueError("its tables of patterns do not fit each other")
    return found


def shapes(layout: Layout, planes: int, width: int, depth: int) -> list[tuple[int, int]]:
    """Of `depth` 3x3 layers and a 1x1 head. Each has a last row of biases."""
    outputs = padded(1 + max(layout.kinds, 1) + layout.extras)
    hidden = [(9 * width + 1, width)] * (depth - 1)
    return [(9 * planes + 1, width), *hidden, (width + 1, outputs)]
