"""PettingZoo's Connect Four, tic-tac-toe and Go. Their moves are lettered, and so never numbers."""

import functools
import string
from collections.abc import Sequence

import numpy as np

from mcps_agents.play.notations import rules
from mcps_agents.play.notations.base import FixedNames
from mcps_agents.play.notations.ours import STONE_SIDES

_GO_COLUMNS = string.ascii_uppercase.replace("I", "")


class ConnectFour(FixedNames):
    sides = "X", "O"

    def draw(self) -> str:
        return _drawing(np.reshape(self.game.board, (6, 7)), self._names())

    def other_names(self) -> dict[str, int]:
        """The cell that the disc lands in."""
        heights = np.count_nonzero(np.reshape(self.game.board, (6, 7)), axis=0)
        return {f"{name}{heights[column] + 1}": column for name, column in self.choices().items()}

    def _names(self) -> Sequence[str]:
        return "abcdefg"

    def _rules(self) -> str:
        return f"{rules.CONNECT_FOUR} A move is a column's letter."


class TicTacToe(FixedNames):
    """Its actions run down each column in turn, as the env renders them."""

    sides = "X", "O"

    def draw(self) -> str:
        return _drawing(np.reshape(self.game.board.squares, (3, 3)).T, "abc")

    def _names(self) -> Sequence[str]:
        return "a3", "a2", "a1", "b3", "b2", "b1", "c3", "c2", "c1"

    def _rules(self) -> str:
        return f"{rules.TIC_TAC_TOE} A move is a column's letter and a row's number."


class Go(FixedNames):
    sides = STONE_SIDES

    def draw(self) -> str:
        board = self.game._go.board  # Black is 1 and White -1
        return _drawing(board % 3, _go_columns(len(board)))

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


def _drawing(marks: np.ndarray, columns: Sequence[str]) -> str:
    """`marks` has rows from the top, with 1 for the first player and 2 for the second."""
    from mcps_envs.render import Piece, Scene, to_text

    pieces = {(row, at): Piece(int(marks[row, at]) - 1) for row, at in np.argwhere(marks).tolist()}
    rows = [str(row) for row in range(len(marks), 0, -1)]
    return to_text(Scene(grid="squares", columns=list(columns), rows=rows, pieces=pieces))
