"""A scene as an image: the empty board, then any heat, then the pieces."""

import functools
import io

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageFilter

from mcps_envs.render.boards import INK, Layout, empty_board, layout_of
from mcps_envs.render.canvas import Canvas
from mcps_envs.render.pieces import draw_piece
from mcps_envs.render.scene import Piece, Scene

MARK, HEAT = "#e8452c", (128, 24, 168)
MIDDLE = (1.0, 1.0)  # of a sprite, which is two cells wide to have room for its shadow


def to_image(scene: Scene, heat: ArrayLike | None = None) -> np.ndarray:
    """An RGB array whose shape depends only on the board.

    `heat` tints each cell by a number from 0 to 1, or not at all where it is NaN.
    """
    layout = layout_of(scene)
    image, pixels = empty_board(layout).convert("RGB"), layout.pixels_per_cell

    def paste(layer: Image.Image, corner: tuple[int, int] = (0, 0)) -> None:
        image.paste(layer, corner, layer)

    if heat is not None:
        paste(_heat(layout, np.asarray(heat, float)))
    for cell in scene.cells():
        if cell in scene.pieces or cell == scene.last_move:
            x, y = layout.centre(*cell)
            sprite = _sprite(scene.pieces.get(cell), cell == scene.last_move, layout.grid, pixels)
            paste(sprite, (round((x - 1) * pixels), round((y - 1) * pixels)))
    if scene.caption:
        strip = Canvas((image.width, pixels), pixels)
        strip.text((image.width / pixels / 2, 0.5), scene.caption, INK, 0.38)
        paste(strip.finish(), (0, image.height - pixels))
    return np.array(image)


def to_png(scene: Scene) -> bytes:
    Image.fromarray(to_image(scene)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _heat(layout: Layout, heat: np.ndarray) -> Image.Image:
    shape = (len(layout.rows), len(layout.columns))
    if heat.shape != shape:
        raise ValueError(f"heat must have the board's shape {shape}, not {heat.shape}.")
    if np.any((heat < 0) | (heat > 1)):
        raise ValueError("heat must hold numbers from 0 to 1, or NaN.")
    canvas = Canvas(layout.size, layout.pixels_per_cell)
    for row, column in np.argwhere(~np.isnan(heat)).tolist():
        canvas.polygon(layout.outline(row, column), (*HEAT, round(15 + 195 * heat[row, column])))
    return canvas.finish()


@functools.lru_cache(maxsize=256)
def _sprite(piece: Piece | None, is_last: bool, grid: str, pixels: int) -> Image.Image:
    canvas = Canvas((2 * pixels, 2 * pixels), pixels)
    is_unit = piece is not None and piece.hit_points is not None
    if is_last and is_unit:
        canvas.disc(MIDDLE, 0.44, "white")
    if piece is not None:
        draw_piece(canvas, MIDDLE, piece, grid)
    if is_last and not is_unit:
        canvas.ring(MIDDLE, 0.22, MARK, 0.08)
    return _with_shadow(canvas.finish(), pixels / 24)


def _with_shadow(sprite: Image.Image, distance: float) -> Image.Image:
    shadow, offset = Image.new("RGBA", sprite.size), round(distance)
    shadow.paste((0, 0, 0, 110), (offset, offset), sprite)
    return Image.alpha_composite(shadow.filter(ImageFilter.GaussianBlur(distance)), sprite)
