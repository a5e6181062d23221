"""Where each cell of a scene lies, and the picture of its empty board."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from mcps_envs.render.canvas import Canvas, Colour, Point, Surface
from mcps_envs.render.scene import Cell, Scene

PAPER, INK = "#f6f3ec", "#33291c"
WOOD = "#e0b870"
HEXAGON, HEX_EDGES = "#e4c68c", ("#1c1c20", "#ffffff")
HEX_TABLE = "#aebfc4"  # dark enough for White's edges to show
SQUARES = {"squares": ("#d3dcab", "#c9d49e"), "chequers": ("#efdcb9", "#b98d66")}
FRAME = "#2c62b8"  # around the slots

MARGIN = 1.5  # from the border to the centre of the nearest cell
HEX_ROW = math.sqrt(3) / 2
HEX_RADIUS = 1 / math.sqrt(3)


@dataclass(frozen=True)
class Layout:
    grid: str
    columns: tuple[str, ...]
    rows: tuple[str, ...]
    terrain: frozenset[tuple[Cell, str]]

    @property
    def pixels_per_cell(self) -> int:
        """Even, so that a cell's centre and its edges all fall between pixels."""
        return 2 * min(max(300 // (max(len(self.rows), len(self.columns)) + 2), 14), 30)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in pixels. Both are even, as video encoders require."""
        x, y = self.centre(len(self.rows) - 1, len(self.columns) - 1)
        width, height = (2 * round((v + MARGIN) * self.pixels_per_cell / 2) for v in (x, y))
        return width, height

    def centre(self, row: float, column: float) -> Point:
        margin = round(MARGIN * self.pixels_per_cell) / self.pixels_per_cell
        if self.grid == "hexagons":
            return margin + column + row / 2, margin + row * HEX_ROW
        return margin + column, margin + row

    def outline(self, row: int, column: int) -> list[Point]:
        """A cell's corners, clockwise: a hexagon's from the top, a square's from top right."""
        x, y = self.centre(row, column)
        if self.grid == "hexagons":
            angles = [corner * math.pi / 3 for corner in range(6)]
            return [(x + HEX_RADIUS * math.sin(a), y - HEX_RADIUS * math.cos(a)) for a in angles]
        return [(x + 0.5, y - 0.5), (x + 0.5, y + 0.5), (x - 0.5, y + 0.5), (x - 0.5, y - 0.5)]


def layout_of(scene: Scene) -> Layout:
    terrain = frozenset(scene.terrain.items())
    return Layout(scene.grid, tuple(scene.columns), tuple(scene.rows), terrain)


@functools.lru_cache(maxsize=8)
def empty_board(layout: Layout) -> Image.Image:
    """Shared between callers, who must not draw on it."""
    draw_board(canvas := Canvas(layout.size, layout.pixels_per_cell), layout)
    plain = Image.new("RGBA", layout.size, background(layout))
    return Image.alpha_composite(
        _grained(plain) if layout.grid == "lines" else plain, canvas.finish()
    )


def background(layout: Layout) -> Colour:
    return {"hexagons": HEX_TABLE, "lines": WOOD}.get(layout.grid, PAPER)


def draw_board(canvas: Surface, layout: Layout) -> None:
    """All but the background."""
    _GRIDS[layout.grid](canvas, layout)
    for cell, kind in sorted(layout.terrain):
        _TERRAIN[kind](canvas, *layout.centre(*cell))
    _draw_labels(canvas, layout)


def _draw_labels(canvas: Surface, layout: Layout) -> None:
    gap = 1.2 if layout.grid == "hexagons" else 0.85
    for column, label in enumerate(layout.columns):
        canvas.text(layout.centre(-gap, column), label, INK, 0.38)
    for row, label in enumerate(layout.rows):
        canvas.text(layout.centre(row, -gap), label, INK, 0.38)


def _draw_hexagons(canvas: Surface, layout: Layout) -> None:
    rows, columns = len(layout.rows), len(layout.columns)
    corners = [(-1, -1), (-1, 1), (1, 1), (1, -1)]
    middle, reach = ((rows - 1) / 2, (columns - 1) / 2), ((rows + 0.7) / 2, (columns + 0.7) / 2)
    frame = [layout.centre(middle[0] + r * reach[0], middle[1] + c * reach[1]) for r, c in corners]
    for side in range(4):  # top, right, bottom, left: a wedge each, which the cells then cover
        wedge = [frame[side], frame[(side + 1) % 4], layout.centre(*middle)]
        canvas.polygon(wedge, HEX_EDGES[side % 2])
    outlines = [layout.outline(*cell) for cell in np.ndindex(rows, columns)]
    for outline in outlines:
        canvas.polygon(outline, HEXAGON)
    for outline in outlines:
        canvas.line([*outline, *outline[:2]], INK, 0.03)


def _grained(wood: Image.Image) -> Image.Image:
    y, x = np.ogrid[: wood.height, : wood.width]
    across = x + 5 * np.sin(y / 90 + x / 130)
    grain = np.sin(across / 1.7 + 3 * np.sin(across / 13)) + np.sin(across / 29)
    shade = np.round(2 * grain)[..., np.newaxis]
    return Image.fromarray((np.array(wood)[..., :3] + shade).astype(np.uint8)).convert("RGBA")


def _draw_lines(canvas: Surface, layout: Layout) -> None:
    bottom, right = len(layout.rows) - 1, len(layout.columns) - 1
    for row in range(bottom + 1):
        canvas.line([layout.centre(row, 0), layout.centre(row, right)], INK, 0.035)
    for column in range(right + 1):
        canvas.line([layout.centre(0, column), layout.centre(bottom, column)], INK, 0.035)
    for star in _star_points(len(layout.rows)) if bottom == right else ():
        canvas.disc(layout.centre(*star), 0.1, INK)


def _star_points(size: int) -> list[Cell]:
    near, middle = 3 if size >= 12 else 2, size // 2
    lines = [near, size - 1 - near] if size >= 8 else []
    if size % 2 and size >= 15:
        lines.append(middle)
    centre = [(middle, middle)] if size % 2 and size >= 5 else []
    return [(row, column) for row in lines for column in lines] + centre


def _draw_squares(canvas: Surface, layout: Layout) -> None:
    for row, column in np.ndindex(len(layout.rows), len(layout.columns)):
        canvas.polygon(layout.outline(row, column), SQUARES[layout.grid][(row + column) % 2])


def _draw_slots(canvas: Surface, layout: Layout) -> None:
    bottom, right = len(layout.rows) - 0.45, len(layout.columns) - 0.45
    corners = (-0.55, -0.55), (-0.55, right), (bottom, right), (bottom, -0.55)
    canvas.polygon([layout.centre(*corner) for corner in corners], FRAME)
    for cell in np.ndindex(len(layout.rows), len(layout.columns)):
        canvas.disc(layout.centre(*cell), 0.4, PAPER)


def _draw_rock(canvas: Surface, x: float, y: float) -> None:
    def shape(colour: str, *corners: Point) -> None:
        canvas.polygon([(x + right, y + down) for right, down in corners], colour)

    canvas.tile((x, y), 0.49, "#a9a79c")
    shape("#5f5e5c", (-0.42, 0.36), (-0.1, -0.38), (0.12, -0.02), (0.22, -0.16), (0.43, 0.36))
    shape("#84837f", (-0.42, 0.36), (-0.1, -0.38), (-0.04, 0.0), (-0.14, 0.36))


def _draw_cover(canvas: Surface, x: float, y: float) -> None:
    canvas.tile((x, y), 0.49, "#86b06c")
    for right, down in ((0, -0.14), (-0.24, 0.14), (0.24, 0.14)):
        top = (x + right, y + down - 0.26)
        crown = [top, (top[0] + 0.18, top[1] + 0.44), (top[0] - 0.18, top[1] + 0.44)]
        canvas.line([top, (top[0], top[1] + 0.53)], "#5a4026", 0.05)
        canvas.polygon(crown, "#2f6b3c")


def _draw_objective(canvas: Surface, x: float, y: float) -> None:
    canvas.tile((x, y), 0.49, "#f2c230")
    canvas.line([(x - 0.18, y - 0.33), (x - 0.18, y + 0.35)], INK, 0.06)
    canvas.polygon([(x - 0.15, y - 0.33), (x + 0.32, y - 0.14), (x - 0.15, y + 0.05)], INK)


_GRIDS = {
    "hexagons": _draw_hexagons,
    "lines": _draw_lines,
    "squares": _draw_squares,
    "chequers": _draw_squares,
    "slots": _draw_slots,
}
_TERRAIN = {"rock": _draw_rock, "cover": _draw_cover, "objective": _draw_objective}
