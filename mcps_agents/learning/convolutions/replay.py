"""The latest examples, drawn in batches under the board's symmetries."""

from collections.abc import Iterable

import numpy as np

from mcps_agents.learning.convolutions.examples import Examples
from mcps_agents.learning.convolutions.survey import Survey

_MOST_BYTES = 2**28
_LEAST, _KEPT = 5_000, 0.6  # older examples come from a weaker teacher, so only this share is used


class Replay:
    def __init__(self, survey: Survey) -> None:
        board, self.added = survey.board, 0
        self._size = size = _MOST_BYTES // (board.cells * board.planes + 2 * board.num_actions + 4)
        self._ring = Examples(
            np.zeros((size, board.cells, board.planes), np.int8),
            np.zeros((size, board.num_actions), np.float16),
            np.zeros(size, np.float32),
        )
        self._cells, self._actions = map(np.array, zip(*survey.symmetries, strict=True))

    def add(self, games: Iterable[Examples]) -> None:
        for game in games:
            places = (self.added + np.arange(len(game.values))) % self._size
            for ring, new in zip(self._ring, game, strict=True):
                ring[places] = new
            self.added += len(places)

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        window = min(self.added, self._size, _LEAST + int(_KEPT * self.added))
        places = (self.added - 1 - rng.integers(window, size=(count, 1))) % self._size
        (inputs, policies, values), turns = self._ring, rng.integers(len(self._cells), size=count)
        return Examples(
            inputs[places, self._cells[turns]],
            policies[places, self._actions[turns]],
            values[places[:, 0]],
        )
