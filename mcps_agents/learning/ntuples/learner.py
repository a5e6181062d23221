"""The cheap model's rounds of learning."""

import copy
import dataclasses
import functools
import math
import time
from collections import deque
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from mcps_agents.learning.learner import Learner
from mcps_agents.learning.ntuples import games
from mcps_agents.learning.ntuples.games import Dealer
from mcps_agents.learning.ntuples.lookahead import Moves, Record
from mcps_agents.learning.ntuples.survey import first_model
from mcps_agents.learning.ntuples.training import Trainer, train
from mcps_agents.models.model import Model
from mcps_agents.models.ntuples.model import NTuples
from mcps_agents.models.weights import BEST_FIRST, MCPS
from mcps_agents.play.games import Env

_FIRST_ROUND, _ROUND = 0.05, 1.5  # seconds of self-play in each worker
_TUPLE_RATE, _HIDDEN_RATE, _OUTPUT_RATE, _POLICY_RATE = 0.3, 6.0, 0.01, 2.0  # at the start
_LAST_RATES = 0.05  # the share of all rates that is left at the end
_SHARPNESS = 0.25  # the policy's temperature, in units of the values' error
_REPLAY_SHARE = 0.2  # of the time, at most
_MEMORY, _KEPT = 2**27, 0.3  # the bytes of old games, and the share of all games that they may be


class _Pace(NamedTuple):
    trace: float  # as in `Trainer`, and so is the next
    most_step: float
    reuse: int  # how often an old game is replayed. At large steps, more would learn it by heart.


# A tanh damps large steps. Without one they must be small, and long sums of rewards are noisy.
_BOUNDED, _UNBOUNDED = _Pace(0.7, 3.0, 2), _Pace(0.3, 0.03, 6)


class NTupleLearner(Learner[Moves]):
    learns: ClassVar = NTuples
    searches: ClassVar = BEST_FIRST, MCPS

    def __init__(
        self, env: Env, model: Model | None, positions: int, rng: np.random.Generator
    ) -> None:
        dealer, self._rng, self.positions = Dealer(env), rng, positions
        self._model = (
            copy.deepcopy(model) if isinstance(model, NTuples) else first_model(dealer, rng)
        )
        self._pace = _BOUNDED if self._model.is_bounded else _UNBOUNDED
        self._trainer = Trainer(
            evaluator=self._model.evaluator(dealer.root, dealer.game, 1),  # or raises if unfit
            discount=self._model.discount,
            trace=self._pace.trace,
            policy_rate=_POLICY_RATE,
            policy_every=4 if dealer.game.compiled else 1,
            ahead=np.zeros(dealer.game.frame.num_players),
            odds=np.zeros((2, dealer.game.frame.num_actions)),
        )
        self.game_length = 30.0  # until one has been played
        self._ended, self._returns = 0, 0.0
        self._new: list[Moves] = []
        self._old: deque[Moves] = deque()

    def model(self) -> NTuples:
        return copy.deepcopy(self._model)

    def round_seconds(self, spent: float, total: float) -> float:
        """At first its play changes quickly."""
        return min(_FIRST_ROUND + spent / 30, _ROUND)

    def job(self, game: bytes, seconds: float) -> Callable[[int], Moves]:
        return functools.partial(games.play, game, self.model(), self.game_length, seconds)

    def add(self, played: Moves) -> None:
        self._new.append(played)
        ends = np.flatnonzero(played.is_last)
        self.game_length += 0.3 * (len(played.movers) / max(len(ends), 1) - self.game_length)
        if len(ends):
            self._ended += len(ends)
            self._returns += float(played.rewards[: ends[-1] + 1, 0].sum())

    def take_returns(self) -> tuple[int, float]:
        found = self._ended, self._returns / max(self._ended, 1)
        self._ended, self._returns = 0, 0.0
        return found

    def train(self, left: float, seconds: float, deadline: float) -> None:
        if not self._new:
            return
        trainer, began, share = self._trainer, time.thread_time(), _LAST_RATES ** (1 - left)
        trainer.hidden_rate, trainer.output_rate = share * _HIDDEN_RATE, share * _OUTPUT_RATE
        trainer.tuple_rate = share * _TUPLE_RATE
        trainer.most_step = share * self._pace.most_step
        trainer.temperature = _SHARPNESS * self._model.error
        trainer.count = trainer.squared_errors = trainer.squared_targets = 0
        for moves in self._new:
            self._train_on(moves)
            self.positions += len(moves.movers)
            if time.monotonic() > deadline:
                break
        self._take_stock()
        self._remember()
        wanted = trainer.count * (1 + self._pace.reuse)
        while trainer.count < wanted and time.thread_time() - began < _REPLAY_SHARE * seconds:
            self._train_on(self._old[self._rng.integers(len(self._old))])

    def _train_on(self, moves: Moves) -> None:
        train(self._trainer, Record(**moves._asdict()), 0, len(moves.movers))

    def _take_stock(self) -> None:
        """Note the error on new games. Unbounded returns grow with skill, and the scale follows.

        The outputs shrink to match, as in PopArt (van Hasselt et al., 2016).
        """
        trainer, model = self._trainer, self._model
        if not trainer.count:
            return
        weight = min(trainer.count / 5_000, 0.5)
        error = model.error + weight * (
            math.sqrt(trainer.squared_errors / trainer.count) - model.error
        )
        size = math.sqrt(trainer.squared_targets / trainer.count)
        growth = 1.0 if model.is_bounded else max(1 + weight * (size - 1), 1.0)
        model.tables.entries[:] /= growth
        model.value.output[:] /= growth
        trainer.evaluator.scale = scale = model.scale * growth
        self._model = dataclasses.replace(model, scale=scale, error=max(error / growth, 1e-6))

    def _remember(self) -> None:
        old = self._old
        old.extend(self._new)
        self._new.clear()
        sizes = np.array([(len(each.movers), sum(part.nbytes for part in each)) for each in old])
        is_kept = (sizes[::-1].cumsum(0) <= (_KEPT * self.positions, _MEMORY)).all(1)
        while len(old) > max(is_kept.sum(), 1):
            old.popleft()
