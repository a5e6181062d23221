"""The convolutional network's rounds of learning, on one form of a game or on several."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mcps_agents.learning.convolutions import examples
from mcps_agents.learning.convolutions.examples import Examples
from mcps_agents.learning.convolutions.growth import grown, rescaled, untrained
from mcps_agents.learning.convolutions.optimizer import Muon
from mcps_agents.learning.convolutions.replay import Replay
from mcps_agents.learning.convolutions.survey import Survey, survey
from mcps_agents.learning.convolutions.training import Backpropagation, batch_size
from mcps_agents.learning.learner import Learner, Unsuited
from mcps_agents.models.convolutions.layout import Geometry
from mcps_agents.models.convolutions.model import Convolutions
from mcps_agents.models.model import Model
from mcps_agents.models.weights import MCPS, Weights, name_of
from mcps_agents.play.games import Env

_ROUND = 3.0  # seconds of self-play in each worker
_REUSE = 7  # how often an example is drawn, on average
_REPLAY_BYTES = 2**28  # for the first form, and a quarter of that for each other
_FIRST_RATE, _SLOWING = 0.012, 20_000  # the positions after which the rate begins to fall
_COOLING = 0.25  # the last share of a run, in which the rate falls to a tenth
_MEMORY = 200  # positions, for each step that the mean of the weights covers
_MOST_MEMORY = 600  # steps

Played = tuple[int, list[Examples]]  # the number of a form, and its games


@dataclass
class _Form:
    """The game with some settings, such as the size of its board."""

    board: Geometry
    game: bytes | None  # or `None` for the run's own
    replay: Replay

    @property
    def work(self) -> int:
        """What its examples have cost, which goes with their cells."""
        return self.replay.added * self.board.cells

    @property
    def steps(self) -> float:
        """Those that its examples have earned."""
        return _REUSE * self.replay.added / batch_size(self.board)


class ConvolutionLearner(Learner[Played]):
    learns: ClassVar = Convolutions
    searches: ClassVar = (MCPS,)

    def __init__(
        self, env: Env, model: Model | None, positions: int, rng: np.random.Generator
    ) -> None:
        found = survey(env)
        self._model = model if isinstance(model, Convolutions) else untrained(found, rng)
        self._name, self._rng = name_of(env), rng
        self.positions = self._before = positions
        self._forms, self._steps = list[_Form](), 0
        self._add_form(found, None, _REPLAY_BYTES)

    def add_form(self, env: Env, game: bytes) -> None:
        self._add_form(survey(env), game, _REPLAY_BYTES // 4)

    def model(self) -> Convolutions:
        return self._model

    def round_seconds(self, spent: float, total: float) -> float:
        return min(_ROUND, total / 30)

    def job(self, game: bytes, seconds: float) -> Callable[[int], Played]:
        """The first form gets half of the work, and the others share the rest."""
        first, *others = self._forms
        work = [first.work, *(len(others) * form.work for form in others)]
        number = work.index(min(work))
        weights = Weights(game=self._name, settings="", model=self._model, positions=self.positions)
        return functools.partial(_play, number, self._forms[number].game or game, weights, seconds)

    def add(self, played: Played) -> None:
        self._forms[played[0]].replay.add(played[1])

    def train(self, left: float, seconds: float, deadline: float) -> None:
        added = sum(form.replay.added for form in self._forms)
        # After a restart, a few new examples alone would make it forget the old ones.
        if added < min(self._before, 4_000 + self._before / 100) and left:
            return
        self.positions = self._before + added
        if (deeper := grown(self._model, self.positions)) is not self._model:
            self._take_up(deeper)
        rate = _FIRST_RATE / math.sqrt(1 + self.positions / _SLOWING)
        rate *= min(0.1 + 0.9 * left / _COOLING, 1)
        memory = min(1 + self.positions / _MEMORY, _MOST_MEMORY)
        earned = np.array([form.steps for form in self._forms])
        due, self._steps = int(earned.sum()) - self._steps, int(earned.sum())
        for _ in range(due):
            number = self._rng.choice(len(earned), p=earned / earned.sum())
            form = self._forms[number]
            batch = form.replay.draw(batch_size(form.board), self._rng)
            self._optimizer.step(self._backpropagations[number].gradients(batch), rate, memory)
            if time.monotonic() > deadline:
                break
        means = [each.copy() for each in self._optimizer.means]
        quick_head = None if self._model.quick_head is None else means.pop()
        self._model = dataclasses.replace(self._model, layers=tuple(means), quick_head=quick_head)

    def _add_form(self, found: Survey, game: bytes | None, replay_bytes: int) -> None:
        board = found.board
        if board.layout != self._model.layout or board.planes != len(self._model.ranges):
            raise Unsuited("its planes or actions are not those of the weights")
        self._forms.append(_Form(board, game, Replay(found, replay_bytes, self._before)))
        self._take_up(rescaled(self._model, found))

    def _take_up(self, model: Convolutions) -> None:
        quick_heads = [] if model.quick_head is None else [model.quick_head]
        self._model, self._optimizer = model, Muon([*model.layers, *quick_heads])
        matrices, depth = self._optimizer.matrices, len(model.layers) - 1
        self._backpropagations = [
            Backpropagation(form.board, matrices[:depth], matrices[depth:]) for form in self._forms
        ]


def _play(number: int, game: bytes, weights: Weights, seconds: float, seed: int) -> Played:
    return number, examples.play(game, weights, seconds, seed)
