"""What there is to draw, apart from how."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mcps_envs import checks

Cell = tuple[int, int]  # row from the top, and column

GRIDS = ("hexagons", "lines", "squares", "chequers", "slots")
TERRAINS = ("rock", "cover", "objective")
MAX_SIDE = 100


class Piece(NamedTuple):
    """A stone of player 0 (black) or 1 (white). With hit points it is a unit, red or blue."""

    player: int
    hit_points: int | None = None
    letter: str = ""
    """What kind of piece it is, such as `"N"` for a knight."""


@dataclass(frozen=True, kw_only=True)
class Scene:
    grid: str
    """`"hexagons"` as in Hex, `"lines"` as in Go, `"chequers"` as in chess, `"slots"` as in
    Connect Four, or plain `"squares"`."""
    columns: Sequence[str]
    """The labels of the columns."""
    rows: Sequence[str]
    """The labels of the rows, from the top."""
    pieces: Mapping[Cell, Piece] = field(default_factory=dict)
    terrain: Mapping[Cell, str] = field(default_factory=dict)
    """`"rock"`, `"cover"` or `"objective"`, for the cells that have any."""
    last_move: Cell | None = None
    caption: str = ""

    def __post_init__(self) -> None:
        checks.one_of("grid", self.grid, GRIDS)
        checks.integer("The number of rows", len(self.rows), 1, MAX_SIDE)
        checks.integer("The number of columns", len(self.columns), 1, MAX_SIDE)
        for kind in self.terrain.values():
            checks.one_of("terrain", kind, TERRAINS)
        for piece in self.pieces.values():
            checks.integer("A piece's player", piece.player, 0, 1)
        used = {*self.pieces, *self.terrain, self.last_move or (0, 0)}
        if outside := used.difference(self.cells()):
            raise ValueError(f"The cell {outside.pop()} is not on the board.")

    def cells(self) -> list[Cell]:
        return list(itertools.product(range(len(self.rows)), range(len(self.columns))))
