"""Antialiased shapes and text, which Pillow's own drawing lacks, in units of one cell."""

import functools
from collections.abc import Iterable
from typing import Protocol

from PIL import Image, ImageDraw, ImageFont

Point = tuple[float, float]  # x and y
Colour = str | tuple[int, ...]

OVERSAMPLING = 3


class Surface(Protocol):
    """What boards and pieces are drawn on: pixels here, or the elements of `svg.py`."""

    def line(self, points: Iterable[Point], colour: Colour, width: float) -> None: ...
    def polygon(self, points: Iterable[Point], colour: Colour) -> None: ...
    def disc(self, centre: Point, radius: float, colour: Colour) -> None: ...
    def tile(self, centre: Point, radius: float, colour: Colour) -> None: ...
    def text(self, centre: Point, text: str, colour: Colour, height: float) -> None: ...


class Canvas:
    """Draws large, and shrinks the result. It starts transparent."""

    def __init__(self, size: tuple[int, int], pixels_per_cell: int) -> None:
        self._image = Image.new("RGBA", (size[0] * OVERSAMPLING, size[1] * OVERSAMPLING))
        self._draw = ImageDraw.Draw(self._image)
        self._scale = pixels_per_cell * OVERSAMPLING

    def line(self, points: Iterable[Point], colour: Colour, width: float) -> None:
        self._draw.line(self._pixels(points), colour, self._length(width), joint="curve")

    def polygon(self, points: Iterable[Point], colour: Colour) -> None:
        self._draw.polygon(self._pixels(points), colour)

    def disc(self, centre: Point, radius: float, colour: Colour) -> None:
        self._draw.ellipse(self._box(centre, radius), colour)

    def ring(self, centre: Point, radius: float, colour: Colour, width: float) -> None:
        self._draw.ellipse(self._box(centre, radius), outline=colour, width=self._length(width))

    def tile(self, centre: Point, radius: float, colour: Colour) -> None:
        self._draw.rectangle(self._box(centre, radius), colour)

    def text(self, centre: Point, text: str, colour: Colour, height: float) -> None:
        font = _font(self._length(height))
        self._draw.text(self._pixels([centre])[0], text, colour, font, anchor="mm")

    def finish(self) -> Image.Image:
        return self._image.reduce(OVERSAMPLING)

    def _length(self, length: float) -> int:
        return max(round(length * self._scale), 1)

    def _pixels(self, points: Iterable[Point]) -> list[Point]:
        return [(x * self._scale, y * self._scale) for x, y in points]

    def _box(self, centre: Point, radius: float) -> list[Point]:
        return self._pixels((centre[0] + r, centre[1] + r) for r in (-radius, radius))


@functools.cache
def _font(pixels: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(pixels)
