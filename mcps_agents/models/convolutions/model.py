"""The weights of the network, and their arrays in a file."""

import dataclasses
import functools
import itertools
from dataclasses import dataclass
from typing import ClassVar, Self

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
from mcps_agents.models.convolutions.shapes import QUICK_DEPTH, TAPS, shapes, with_means
from mcps_agents.models.model import Arrays, Model, numbers
from mcps_envs import checks
from mcps_envs.native.vectors import LANES, padded
from mcps_envs.rules import Position


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolutions(Model):
    name: ClassVar = "convolutions"

    layout: Layout
    ranges: np.ndarray
    """[plane] -> the largest size of its numbers, by which they are divided."""
    max_return: float
    """What a value of 1 stands for."""
    layers: tuple[np.ndarray, ...]
    """The last is the head."""
    quick_head: np.ndarray | None = None
    """Another, on the first `QUICK_DEPTH` layers of a network that has more."""

    @functools.cached_property
    def rounded(self) -> tuple[Rounded, ...]:
        return round_layers(self.layers)

    @functools.cached_property
    def for_policy(self) -> "Convolutions":
        if self.quick_head is None:
            return self
        layers = *self.layers[:QUICK_DEPTH], self.quick_head
        return dataclasses.replace(self, layers=layers, quick_head=None)

    @property
    def typical_error(self) -> float:
        return self.max_return / 3

    def evaluator(self, root: Root, game: Game, rows: int) -> Network:
        if not (isinstance(root, CompiledRoot) and isinstance(game, CompiledGame)):
            raise ValueError("These weights hold a network that needs a compiled game or a twin.")
        return Network(self, root.position, rows, game)

    def board(self, position: Position) -> Geometry:
        """How it lies over this game, which must have the same planes and kinds of action."""
        board = Geometry(self.layout, position)
        fits = 0 <= board.num_actions - board.on_grid <= MAX_EXTRAS
        if not fits or board.planes != len(self.ranges):
            raise ValueError("These weights are for a game with other planes or actions.")
        return board

    def to_arrays(self) -> dict[str, object]:
        matrices = {f"layer{n}": layer for n, layer in enumerate(self.layers)}
        if self.quick_head is not None:
            matrices["quick_head"] = self.quick_head
        halves = {name: matrix.astype(np.float16) for name, matrix in matrices.items()}
        scales = {"ranges": self.ranges, "max_return": self.max_return}
        return self.layout._asdict() | halves | scales

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        layout, ranges = _layout(arrays), arrays["ranges"].astype(np.float32)
        if ranges.ndim != 1 or not (np.isfinite(ranges) & (ranges > 0)).all():
            raise ValueError("its ranges are not all positive numbers")
        checks.integer("The number of planes", len(ranges), 1, MAX_PLANES)
        layers = tuple(numbers(arrays, name) for name in _layer_names(arrays))
        quick_head = numbers(arrays, "quick_head") if "quick_head" in arrays else None
        width, depth = layers[0].shape[-1], len(layers) - 1
        wanted = shapes(layout, len(ranges), width, depth)
        has_place = quick_head is None or (depth > QUICK_DEPTH and quick_head.shape == wanted[-1])
        if width % LANES or [each.shape for each in layers] != wanted or not has_place:
            raise ValueError("its layers do not fit each other")
        return cls(
            layout=layout,
            ranges=ranges,
            max_return=checks.number("max_return", arrays["max_return"].item(), 1e-18, 1e18),
            layers=layers,
            quick_head=quick_head,
        )


def from_version_1(arrays: Arrays) -> dict[str, np.ndarray]:
    """The layers of such a file, which read no means and had no channel for the ownership."""
    *hidden, head = _layer_names(arrays)
    layout = _layout(arrays)
    used = 1 + max(layout.kinds, 1) + layout.extras
    widened = np.pad(arrays[head], [(0, 0), (0, padded(used + 1) - padded(used))])
    layers = {name: with_means(arrays[name], TAPS) for name in hidden}
    return layers | {head: with_means(widened, 1)}


def _layer_names(arrays: Arrays) -> list[str]:
    later = (f"layer{n}" for n in itertools.count(1))
    return ["layer0", *itertools.takewhile(arrays.__contains__, later)]


def _layout(arrays: Arrays) -> Layout:
    return Layout(
        checks.flag("planes_first", arrays["planes_first"].item()),
        checks.one_of("order", arrays["order"].item(), ORDERS),
        checks.integer("kinds", arrays["kinds"].item(), 0, MAX_KINDS),
        checks.integer("extras", arrays["extras"].item(), 0, MAX_EXTRAS),
    )
