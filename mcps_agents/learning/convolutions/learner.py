"""The convolutional network's rounds of learning."""

import dataclasses
import functools
import time
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from mcps_agents.learning.convolutions import examples
from mcps_agents.learning.convolutions.distilling import Distiller
from mcps_agents.learning.convolutions.examples import Examples
from mcps_agents.learning.convolutions.replay import Replay
from mcps_agents.learning.convolutions.survey import Survey, survey
from mcps_agents.learning.convolutions.training import BATCH, Trainer, first_layers
from mcps_agents.learning.learner import Learner, Unsuited
from mcps_agents.models.convolutions.model import Convolutions, shapes
from mcps_agents.models.model import Model
from mcps_agents.models.weights import MCPS, Weights, name_of
from mcps_agents.play.games import Env

_WIDTH, _DEPTH = 32, 5
_ROUND = 3.0  # seconds of self-play in each worker
_REUSE = 7  # how often an example is drawn, on average
_ENOUGH = 5_000  # examples
_FIRST_RATE, _LAST_RATE = 0.012, 0.001


class ConvolutionLearner(Learner[list[Examples]]):
    learns: ClassVar = Convolutions
    searches: ClassVar = (MCPS,)

    def __init__(
        self, env: Env, model: Model | None, positions: int, rng: np.random.Generator
    ) -> None:
        found = survey(env)
        self._model = model if isinstance(model, Convolutions) else untrained(found, rng)
        if (self._model.layout, len(self._model.ranges)) != (
            found.board.layout,
            found.board.planes,
        ):
            raise Unsuited("the weights were learned with other planes or actions")
        self._game, self._rng, self.positions, self._before = (
            name_of(env),
            rng,
            positions,
            positions,
        )
        self._replay, self._trainer = Replay(found), Trainer(found.board, self._model.layers)
        self._distiller = Distiller(found.boards, self._model, rng)

    def model(self) -> Convolutions:
        return self._model

    def round_seconds(self, spent: float, total: float) -> float:
        return min(_ROUND, total / 30)

    def job(self, game: bytes, seconds: float) -> Callable[[int], list[Examples]]:
        weights = Weights(game=self._game, settings="", model=self._model, positions=self.positions)
        return functools.partial(examples.play, game, weights, seconds)

    def add(self, played: list[Examples]) -> None:
        self._replay.add(played)

    def train(self, left: float, seconds: float, deadline: float) -> None:
        # After a restart, a few new examples alone would make it forget the old ones.
        if self._replay.added >= min(self._before, _ENOUGH) or not left:
            new = self._before + self._replay.added - self.positions
            rate = _LAST_RATE + (_FIRST_RATE - _LAST_RATE) * left
            for _ in range(_REUSE * new // BATCH):
                self._trainer.step(self._replay.draw(BATCH, self._rng), rate)
                if time.monotonic() > deadline:
                    break
            self.positions += new
        layers = tuple(layer.copy() for layer in self._trainer.layers)
        model = dataclasses.replace(self._model, layers=layers)
        self._model = dataclasses.replace(model, patterns=self._distiller.fit(model, seconds / 20))


def untrained(found: Survey, rng: np.random.Generator) -> Convolutions:
    board = found.board
    return Convolutions(
        layout=board.layout,
        ranges=found.ranges,
        max_return=found.max_return,
        layers=tuple(first_layers(shapes(board.layout, board.planes, _WIDTH, _DEPTH), rng)),
        patterns=found.patterns,
    )
