"""A scene's empty board and its pieces as SVG, which a page can show sharply at any size."""

from collections.abc import Iterable
from xml.etree import ElementTree

from mcps_envs.render.boards import Layout, background, draw_board
from mcps_envs.render.canvas import Colour, Point
from mcps_envs.render.pieces import draw_piece
from mcps_envs.render.scene import Piece


def board_svg(layout: Layout) -> str:
    """It has `layout.size`, in units of one cell."""
    width, height = (side / layout.pixels_per_cell for side in layout.size)
    drawing = _Drawing(0, 0, width, height)
    drawing.polygon([(0, 0), (width, 0), (width, height), (0, height)], background(layout))
    draw_board(drawing, layout)
    return str(drawing)


def piece_svg(piece: Piece, grid: str) -> str:
    """It is one cell wide."""
    drawing = _Drawing(-0.5, -0.5, 1, 1)
    draw_piece(drawing, (0, 0), piece, grid)
    return str(drawing)


class _Drawing:
    """A `Surface` that keeps each shape as an element."""

    def __init__(self, *box: float) -> None:
        view = " ".join(map(_text, box))
        self._root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=view)

    def __str__(self) -> str:
        return ElementTree.tostring(self._root, "unicode")

    def line(self, points: Iterable[Point], colour: Colour, width: float) -> None:
        self._add(
            "polyline", points=_points(points), fill="none", stroke=colour, stroke_width=width
        )

    def polygon(self, points: Iterable[Point], colour: Colour) -> None:
        self._add("polygon", points=_points(points), fill=colour)

    def disc(self, centre: Point, radius: float, colour: Colour) -> None:
        self._add("circle", cx=centre[0], cy=centre[1], r=radius, fill=colour)

    def tile(self, centre: Point, radius: float, colour: Colour) -> None:
        x, y = centre[0] - radius, centre[1] - radius
        self._add("rect", x=x, y=y, width=2 * radius, height=2 * radius, fill=colour)

    def text(self, centre: Point, text: str, colour: Colour, height: float) -> None:
        # Browsers lay out a font badly if it is under one unit high, so it is scaled down instead.
        # Chromium then leaves some letters out, unless it is told not to fit them to pixels.
        place = f"translate({_points([centre])}) scale({height / 16:g})"
        style = "font: 16px sans-serif; text-anchor: middle; text-rendering: geometricPrecision"
        self._add("text", transform=place, dy="0.35em", fill=colour, style=style).text = text

    def _add(self, tag: str, **attributes: float | Colour) -> ElementTree.Element:
        texts = {name.replace("_", "-"): _text(value) for name, value in attributes.items()}
        return ElementTree.SubElement(self._root, tag, texts)


def _points(points: Iterable[Point]) -> str:
    return " ".join(f"{_text(x)},{_text(y)}" for x, y in points)


def _text(value: float | Colour) -> str:
    if isinstance(value, tuple):
        return f"rgb{value}"
    return value if isinstance(value, str) else f"{round(value, 3):g}"
