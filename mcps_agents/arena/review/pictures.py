"""The positions of a game as data for the page: a scene, else an image, else text."""

import base64
import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from mcps_agents.play.games import Env
from mcps_agents.play.session import Session
from mcps_agents.play.transcript import Transcript
from mcps_envs.render import Scene, to_image
from mcps_envs.render.boards import layout_of

LARGEST = 480, 480  # pixels of an env's own picture


class Pictures:
    """Games share their boards and images, so the page holds each once."""

    def __init__(self) -> None:
        self.images: dict[str, int] = {}  # each as a data URL, with its number
        self.boards: list[dict[str, Any]] = []
        self._board_numbers: dict[Any, int] = {}

    def frames(self, transcript: Transcript, env: Env) -> list[dict[str, Any]]:
        """One for each position, the last included."""
        frames, last = [], None
        for session in transcript.positions(env):
            scene = session.scene()
            frames.append(self._scene(last, scene) if scene else self._rendered(session))
            last = scene
        return frames

    def _scene(self, last: Scene | None, scene: Scene) -> dict[str, Any]:
        """The pieces are given as changes: a cell's number, then its piece if it has one."""
        before = last.pieces if last else {}
        changes = [
            [cell_number(scene, cell), *map(_plain, scene.pieces.get(cell, ()))]
            for cell in sorted({*before, *scene.pieces})
            if before.get(cell) != scene.pieces.get(cell)
        ]
        frame = {"board": self._board(scene), "changes": changes}
        if scene.last_move is not None:
            frame["last"] = cell_number(scene, scene.last_move)
        return frame | ({"caption": scene.caption} if scene.caption else {})

    def _board(self, scene: Scene) -> int:
        board = layout_of(scene)
        if board not in self._board_numbers:
            self._board_numbers[board] = len(self.boards)
            empty = to_image(replace(scene, pieces={}, last_move=None, caption=""))
            corners = np.subtract(board.outline(0, 0), board.centre(0, 0))
            self.boards.append(
                {
                    "image": self._image(Image.fromarray(empty)),
                    "size": [side / board.pixels_per_cell for side in board.size],
                    "centres": np.round([board.centre(*c) for c in scene.cells()], 3).tolist(),
                    "corners": corners.round(3).tolist(),
                    "grid": scene.grid,
                }
            )
        return self._board_numbers[board]

    def _rendered(self, session: Session) -> dict[str, Any]:
        if (pixels := session.image()) is not None:
            image = Image.fromarray(pixels.astype(np.uint8)).convert("RGB")
            image.thumbnail(LARGEST)
            return {"image": self._image(image.quantize(64))}
        text = re.sub(r"\x1b\[[\d;]*m", "", session.draw())  # without a terminal's colours
        return {"text": text} if text else {}

    def _image(self, image: Image.Image) -> int:
        image.save(file := io.BytesIO(), "PNG")
        url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
        return self.images.setdefault(url, len(self.images))


def cell_number(scene: Scene, cell: tuple[int, int]) -> int:
    return int(cell[0] * len(scene.columns) + cell[1])


def _plain(number: int | None) -> int | None:
    return None if number is None else int(number)
