"""How a game's planes and actions lie on its grid, whatever the size of the board."""

import math
from typing import Any, NamedTuple

import numpy as np

from mcps_agents.models.planes import observer_of, turn
from mcps_envs.rules import Observer, Position, new_flags

ORDERS = ("by cell", "by kind", "by column")
MAX_KINDS, MAX_EXTRAS, MAX_PLANES, MAX_CELLS = 110, 16, 128, 1_024
# The network's first and last output channels. Those of the kinds and the extras follow the first.
VALUE, OWNERSHIP = 0, -1
_POOLED = 4.0  # what multiplies a mean over many cells, so that it learns as fast as one cell does


class Layout(NamedTuple):
    """Each cell has some `kinds` of action. The `extras`, such as a pass, follow all of those."""

    planes_first: bool
    order: str
    """An action is `cell * kinds + kind`, or `kind * cells + cell`, or a column."""
    kinds: int
    extras: int


class Readout(NamedTuple):
    """Each action's logit is a weighted sum of outputs. These are its terms, in order of action."""

    actions: np.ndarray
    cells: np.ndarray
    channels: np.ndarray
    shares: np.ndarray


class CellSymmetry(NamedTuple):
    """A symmetry, as the originals that become each cell and each action."""

    cells: np.ndarray
    actions: np.ndarray


class Geometry:
    """A layout, for one game at one size."""

    def __init__(self, layout: Layout, position: Position) -> None:
        self.layout, self.num_actions = layout, len(position.mask)
        self.observer, places = _planes(position, layout.planes_first)
        self.rows, self.columns, self.planes = places.shape
        self.cells = self.rows * self.columns
        self.places = places.reshape(self.cells, -1)  # [cell, plane] -> its item in an observation
        self.on_grid = self.columns if layout.order == "by column" else layout.kinds * self.cells
        self._features = position.rules.knowledge.features

    def symmetries(self) -> list[CellSymmetry]:
        """The identity, and those that the game declares with its features."""
        grid = np.arange(self.cells).reshape(self.rows, self.columns)
        found = [CellSymmetry(grid.ravel(), np.arange(self.num_actions))]
        for steps in self._features.symmetries if self._features else ():
            cells = turn(grid, (0, 1), *steps).ravel()
            found.append(CellSymmetry(cells, np.append(cells, found[0].actions[self.cells :])))
        return found

    def readout(self) -> Readout:
        """An extra action that the layout lacks has no terms."""
        (_, order, kinds, extras), cells = self.layout, np.arange(self.cells)
        actions = np.arange(self.on_grid)
        if order == "by column":
            cell = cells.reshape(self.rows, -1).T.ravel()
            terms: list[Any] = [(cell % self.columns, cell, 1, _POOLED / self.rows)]
        elif order == "by cell":
            terms = [(actions, actions // max(kinds, 1), 1 + actions % max(kinds, 1), 1.0)]
        else:
            terms = [(actions, actions % self.cells, 1 + actions // self.cells, 1.0)]
        for extra in range(min(extras, self.num_actions - self.on_grid)):
            terms.append((self.on_grid + extra, cells, 1 + kinds + extra, self.pooled))
        columns = zip(*(np.broadcast_arrays(*term) for term in terms), strict=True)
        return Readout(*map(np.concatenate, columns))

    @property
    def pooled(self) -> float:
        """The share of each cell in a mean over the board."""
        return _POOLED / self.cells


def _planes(position: Position, planes_first: bool) -> tuple[Observer, np.ndarray]:
    """What draws the planes, and the place there of each row, column and plane.

    Its `draw` is `None` if only Python can draw them.
    """
    if features := position.rules.knowledge.features:
        size, shape = int(position.state["board_size"]), new_flags(features.planes, 1).shape
        places = np.arange(math.prod(shape)).reshape(shape)[:, : size * size]
        observer = Observer(features.draw, shape, np.dtype(np.float32))
        return observer, places.T.reshape(size, size, -1)
    seen = position.planes(position.state, 0)  # type: ignore[misc]
    if not isinstance(seen, np.ndarray) or seen.ndim not in (2, 3):
        raise ValueError(
            "A network needs a game on a grid, whose observation has rows, columns and perhaps "
            f"planes. This one's has the shape {np.shape(seen)}."
        )
    places = np.arange(seen.size).reshape(seen.shape)
    if seen.ndim == 3 and planes_first:
        places = np.moveaxis(places, 0, -1)
    return observer_of(position), np.atleast_3d(places)
