"""PettingZoo's Connect Four, tic-tac-toe and Go. Their moves are lettered, and so never numbers."""

import functools
import string
from collections.abc import Sequence

import numpy as np

from mcps_agents.play.notations import rules
from mcps_agents.play.notations.base import FixedNames, Place
from mcps_agents.play.notations.ours import STONE_COLOURS, STONE_SIDES
from mcps_envs.render import Piece, Scene

_GO_COLUMNS = string.ascii_uppercase.replace("I", "")


class ConnectFour(FixedNames):
    sides, colours = ("X", "O"), ("Red", "Yellow")

    def scene(self) -> Scene:
        return _scene("slots", np.reshape(self.game.board, (6, 7)), self._names())

    def place(self, action: int) -> Place:
        return Place((5 - self._height(action), action))

    def other_names(self) -> dict[str, int]:
        """The cell that the disc lands in."""
        return {f"{name}{self._height(at) + 1}": at for name, at in self.choices().items()}

    def _height(self, column: int) -> int:
        return int(np.count_nonzero(self.game.board[column::7]))

    def _names(self) -> Sequence[str]:
        return "abcdefg"

    def _rules(self) -> str:
        return f"{rules.CONNECT_FOUR} A move is a column's letter."


class TicTacToe(FixedNames):
    """Its actions run down each column in turn, as the env renders them."""

    sides, colours = ("X", "O"), STONE_COLOURS

    def scene(self) -> Scene:
        return _scene("squares", np.reshape(self.game.board.squares, (3, 3)).T, "abc")

    def place(self, action: int) -> Place:
        return Place((action % 3, action // 3))

    def _names(self) -> Sequence[str]:
        return "a3", "a2", "a1", "b3", "b2", "b1", "c3", "c2", "c1"

    def _rules(self) -> str:
        return f"{rules.TIC_TAC_TOE} A move is a column's letter and a row's number."


class Go(FixedNames):
    sides, colours = STONE_SIDES, STONE_COLOURS

    def scene(self) -> Scene:
        board = self.game._go.board  # Black is 1 and White -1
        return _scene("lines", board % 3, _go_columns(len(board)))

    def place(self, action: int) -> Place:
        return Place(divmod(action, self.game._N) if action < self.game._N**2 else None)

    def _names(self) -> Sequence[str]:
        return _go_points(self.game._N)

    def _rules(self) -> str:
        komi = f"White adds a komi of {self.game._komi:g}."
        return f"{rules.GO} {komi} A move is a column's letter and a row's number."

    def _seen(self) -> str:
        recent = self.game._go.recent
        has_passed = bool(recent) and recent[-1].move is None
        return self.draw() + "\nYour opponent has just passed." * has_passed


def _go_columns(size: int) -> list[str]:
    """GTP's letters, which are repeated on a board that is wider than they reach."""
    return [_GO_COLUMNS[at % 25] * (1 + at // 25) for at in range(size)]


@functools.lru_cache(maxsize=16)
def _go_points(size: int) -> list[str]:
    rows = range(size, 0, -1)
    return [*(f"{column}{row}" for row in rows for column in _go_columns(size)), "pass"]


def _scene(grid: str, marks: np.ndarray, columns: Sequence[str]) -> Scene:
    """`marks` has rows from the top, with 1 for the first player and 2 for the second."""
    pieces = {(row, at): Piece(int(marks[row, at]) - 1) for row, at in np.argwhere(marks).tolist()}
    rows = [str(row) for row in range(len(marks), 0, -1)]
    return Scene(grid=grid, columns=list(columns), rows=rows, pieces=pieces)
