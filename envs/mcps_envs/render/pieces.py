"""How each kind of piece looks."""

import numpy as np

from mcps_envs.render.boards import INK
from mcps_envs.render.canvas import Point, Surface
from mcps_envs.render.scene import Piece

# For each player, the colours of the rim and of the gleam
STONES = (((14, 14, 18), (104, 104, 112)), ((196, 196, 192), (255, 255, 255)))
DISCS = (((190, 36, 28), (250, 120, 100)), ((224, 170, 10), (255, 236, 130)))
UNITS = ("#c0392b", "#24589c")


def draw_piece(surface: Surface, centre: Point, piece: Piece, grid: str) -> None:
    if piece.hit_points is not None:
        surface.disc(centre, 0.36, INK)
        surface.disc(centre, 0.34, UNITS[piece.player])
        surface.text(centre, str(piece.hit_points), "white", 0.46)
        return
    is_dark = (piece.player == 0) != (grid == "chequers")  # in chess White has the first seat
    rim, gleam = np.array(DISCS[piece.player] if grid == "slots" else STONES[not is_dark])
    radius = 0.48 if grid == "lines" else 0.41
    # Ever smaller and lighter discs close in on a gleam at the upper left.
    for step in np.linspace(0, 1, 24, endpoint=False):
        light, offset = step ** (2 if is_dark else 0.5), 0.4 * radius * step
        colour = tuple((rim + light * (gleam - rim)).astype(int).tolist())
        surface.disc((centre[0] - offset, centre[1] - offset), radius * (1 - step), colour)
    if piece.letter:
        surface.text(centre, piece.letter, "white" if is_dark else INK, 0.46)
