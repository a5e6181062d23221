"""Positions and moves as data for the page. A position is a scene, else an image, else text."""

import base64
import functools
import io
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from PIL import Image

from mcps_agents.play.notations.base import Cell, without_colours
from mcps_agents.play.session import Session
from mcps_envs.render import Piece, Scene
from mcps_envs.render.boards import Layout, layout_of
from mcps_envs.render.svg import board_svg, piece_svg

LARGEST = 480, 480  # pixels of an env's own picture
Data = dict[str, Any]


class Pictures:
    """Games share their images and boards, so the page holds each once, under its number."""

    def __init__(self) -> None:
        self.images: list[tuple[str, bytes]] = []  # each with its media type
        self.boards: list[Data] = []
        self._image_numbers: dict[bytes, int] = {}
        self._board_numbers: dict[Layout, int] = {}

    def data_urls(self) -> list[str]:
        return [
            f"data:{kind};base64,{base64.b64encode(each).decode()}" for kind, each in self.images
        ]

    def board(self, layout: Layout) -> int:
        if layout not in self._board_numbers:
            self._board_numbers[layout] = len(self.boards)
            first = layout.centre(0, 0)
            self.boards.append(
                {
                    "image": self._image("image/svg+xml", board_svg(layout).encode()),
                    "grid": layout.grid,
                    "columns": layout.columns,
                    "rows": layout.rows,
                    "size": [side / layout.pixels_per_cell for side in layout.size],
                    "first": first,
                    "down": np.subtract(layout.centre(1, 0), first).tolist(),
                    "corners": np.subtract(layout.outline(0, 0), first).round(3).tolist(),
                }
            )
        return self._board_numbers[layout]

    def sprite(self, piece: Piece, grid: str) -> int:
        return self._image("image/svg+xml", _sprite(piece, grid))

    def photo(self, pixels: np.ndarray) -> int:
        image = Image.fromarray(pixels.astype(np.uint8)).convert("RGB")
        image.thumbnail(LARGEST)
        image.quantize(64).save(file := io.BytesIO(), "PNG")
        return self._image("image/png", file.getvalue())

    def _image(self, kind: str, content: bytes) -> int:
        if content not in self._image_numbers:
            self._image_numbers[content] = len(self.images)
            self.images.append((kind, content))
        return self._image_numbers[content]


@dataclass(frozen=True)
class Painter:
    """Describes one game. The page numbers cells row by row, from the top left as it is shown."""

    pictures: Pictures
    shape: tuple[int, int] | None
    """The rows and columns of its scene, if it has one."""
    is_turned: bool = False
    """Whether the board is seen from the other side."""

    @classmethod
    def of(cls, session: Session, pictures: Pictures, side: int = 0) -> "Painter":
        """A chess player looks at the board from their own side."""
        if scene := session.scene():
            is_turned = scene.grid == "chequers" and side == 1
            return cls(pictures, (len(scene.rows), len(scene.columns)), is_turned)
        return cls(pictures, None)

    def frame(self, session: Session, before: Scene | None = None) -> Data:
        """A scene's pieces are given as changes: a cell, and then its sprite if it has one."""
        if not (scene := session.scene()):
            if (pixels := session.image()) is not None:
                return {"image": self.pictures.photo(pixels)}
            return {"text": without_colours(session.draw())}
        old, new = before.pieces if before else {}, scene.pieces
        changes = [[self._cell(cell)] for cell in old if cell not in new] + [
            [self._cell(cell), self.pictures.sprite(piece, scene.grid)]
            for cell, piece in new.items()
            if old.get(cell) != piece
        ]
        layout = layout_of(scene)
        if self.is_turned:
            layout = replace(layout, columns=layout.columns[::-1], rows=layout.rows[::-1])
        frame = {"board": self.pictures.board(layout), "changes": changes}
        return frame | ({"caption": scene.caption} if scene.caption else {})

    def move(self, session: Session, action: int) -> Data:
        """A legal move, with the cells that it goes `from` and `to`, if it has any."""
        move = {"action": int(action), "text": session.to_text(action), "side": session.mover}
        cells = (
            zip(("to", "from"), session.notation.place(action), strict=True) if self.shape else ()
        )
        return move | {end: self._cell(cell) for end, cell in cells if cell is not None}

    def step(self, session: Session, move: object) -> Data:
        """Check and play a move. A step is that move, with the frame that it leads to."""
        action, before = session.to_action(move), session.scene()
        described = self.move(session, action)
        session.play(action)
        return described | {"frame": self.frame(session, before)}

    def swatches(self, session: Session) -> list[int]:
        """A sprite for each side, if the game has a scene."""
        if not (scene := self.shape and session.scene()):
            return []
        own = {piece.player: piece for piece in scene.pieces.values() if piece.hit_points}
        pieces = (own.get(side, Piece(side)) for side in (0, 1))
        return [self.pictures.sprite(piece, scene.grid) for piece in pieces]

    def _cell(self, cell: Cell) -> int:
        assert self.shape
        rows, columns = self.shape
        number = int(cell[0] * columns + cell[1])
        return rows * columns - 1 - number if self.is_turned else number


@functools.lru_cache(maxsize=256)
def _sprite(piece: Piece, grid: str) -> bytes:
    if grid == "chequers" and piece.letter in set("KQRBNP") and find_spec("chess"):
        import chess.svg

        symbol = piece.letter.lower() if piece.player else piece.letter
        return chess.svg.piece(chess.Piece.from_symbol(symbol)).encode()
    return piece_svg(piece, grid).encode()
