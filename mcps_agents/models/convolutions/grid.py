"""Boards as the rows of one table, a row for each cell, with zero rows between their lines.

So a neighbour is always the same number of rows away, and beyond the edge there are zeros.
"""

import numpy as np

from mcps_envs.native.vectors import LANES, aligned

AT_ONCE = 6  # cells, whose sums fill twelve of AVX2's sixteen registers


class Grid:
    """Where the cells of some boards are among the rows."""

    def __init__(self, boards: int, rows: int, columns: int) -> None:
        line = columns + 1
        places = np.arange(boards * (rows + 1) * line).reshape(boards, rows + 1, line)
        self.cells = places[:, :rows, :columns].reshape(boards, -1) + line + 1
        self.taps = (line * np.arange(-1, 2)[:, None] + np.arange(-1, 2)).ravel()  # a 3x3 square
        self._span = places[0].size  # the rows from one board to the next
        self.length = -(-(places.size + 2 * (line + 1)) // LANES) * LANES

    def table(self, channels: int) -> np.ndarray:
        return aligned((self.length, channels), np.float32)

    def sums(self, table: np.ndarray) -> np.ndarray:
        """`[board, channel]`, over each board's cells."""
        rows = table[self.cells[0, 0] :][: len(self.cells) * self._span]
        return np.ones(self._span, np.float32) @ rows.reshape(len(self.cells), self._span, -1)

    def in_groups(self) -> np.ndarray:
        """All cells in a row. The last is repeated, to fill a group of `AT_ONCE`."""
        return np.pad(self.cells.ravel(), (0, -self.cells.size % AT_ONCE), "edge")
