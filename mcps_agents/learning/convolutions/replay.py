"""The latest examples, drawn in batches under the board's symmetries."""

from collections.abc import Iterable

import numpy as np

from mcps_agents.learning.convolutions.examples import Examples
from mcps_agents.learning.convolutions.survey import Survey

_LEAST, _KEPT = 5_000, 0.5  # older examples come from a weaker teacher, so only this share is used


class Replay:
    def __init__(self, survey: Survey, most_bytes: int, before: int) -> None:
        """`before` counts the examples of earlier runs, which are gone."""
        board, self.added, self._before = survey.board, 0, before
        each = board.cells * (board.planes + 1) + 2 * board.num_actions + 4
        self._size = size = max(most_bytes // each, 1)
        self._ring = Examples(
            np.zeros((size, board.cells, board.planes), np.int8),
            np.zeros((size, board.num_actions), np.float16),
            np.zeros(size, np.float32),
            np.zeros((size, board.cells), np.int8),
        )
        self._cells, self._actions = map(np.array, zip(*survey.symmetries, strict=True))

    def add(self, games: Iterable[Examples]) -> None:
        for game in games:
            places = (self.added + np.arange(len(game.values))) % self._size
            for ring, new in zip(self._ring, game, strict=True):
                ring[places] = new
            self.added += len(places)

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        window = min(self.added, self._size, _LEAST + int(_KEPT * (self._before + self.added)))
        places = (self.added - 1 - rng.integers(window, size=(count, 1))) % self._size
        inputs, policies, values, owners = self._ring
        turns = rng.integers(len(self._cells), size=count)
        return Examples(
            inputs[places, self._cells[turns]],
            policies[places, self._actions[turns]],
            values[places[:, 0]],
            owners[places, self._cells[turns]],
        )
