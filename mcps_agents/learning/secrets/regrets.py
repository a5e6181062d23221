"""Learning a table, by counterfactual regret minimisation on the whole tree of a small game."""

import functools
import math
import time
from collections.abc import Callable

import numpy as np

from mcps_adapters.information.recall import tree_of
from mcps_adapters.reading import stock
from mcps_agents.learning.learner import Learner, Unsuited
from mcps_agents.learning.secrets import sampling
from mcps_agents.learning.secrets.episodes import UNFOLLOWED, Episodes
from mcps_agents.learning.secrets.sampling import Played
from mcps_agents.models.model import Model
from mcps_agents.models.strategies.table import Table
from mcps_agents.models.weights import MIXTURE
from mcps_agents.play.entrants import fresh_env
from mcps_agents.play.games import Env
from mcps_agents.search.budget import Budget
from mcps_agents.search.equilibrium.cfr import Solver
from mcps_agents.search.equilibrium.sequence_form import TooLarge, listed

_SOLVED = 1e-5  # of the range of returns: an exploitability at which a run ends
_GROWTH = 1.1  # A sample that has so many times as many games is solved again.
_ITERATIONS = 2_000  # that a sample gets


class RegretLearner(Learner[list[Played]]):
    """If the game tells its odds, no episodes are needed. Otherwise the jobs sample its tree.

    A file holds no regrets. So a resumed run begins again, and replaces the stored table once it
    has done more work than went into that.
    """

    learns, searches, measure = Table, (MIXTURE,), "exploitability"

    def __init__(
        self, env: Env, model: Model | None, positions: int, rng: np.random.Generator
    ) -> None:
        stock.reset(env, 0)
        tree, episodes = tree_of(env), Episodes(env, False)
        if not (tree or episodes.can_be_followed(rng)):
            raise Unsuited(UNFOLLOWED)
        try:
            self._sample = None if tree else sampling.survey(episodes, rng)
            form = self._sample.form() if self._sample else listed(tree)  # type: ignore[arg-type]
        except TooLarge as reason:
            raise Unsuited(reason) from None
        self._solver, self._solved_games = Solver(form), 0
        self._table = model if isinstance(model, Table) else self._solved()
        self._explorer, self.positions = sampling.explorer(form), positions
        self._range = float(np.ptp(form.payoffs / form.chances[:, None]))

    def model(self) -> Table:
        return self._table

    def round_seconds(self, spent: float, total: float) -> float:
        return min(max(spent / 4, 0.05), total / 20, 2.0)

    def job(self, game: bytes, seconds: float) -> Callable[[int], list[Played]]:
        return functools.partial(_play, game, self._explorer, seconds) if self._sample else _rest

    def add(self, played: list[Played]) -> None:
        for each in played if self._sample else ():
            self._sample.add(each)  # type: ignore[union-attr]

    def take_returns(self) -> tuple[int, float]:
        return 1, self._table.exploitability

    def train(self, left: float, seconds: float, deadline: float) -> None:
        if sample := self._sample:
            if sample.games < self._solved_games * (_GROWTH if left else 1):
                return
            self._solver, self._solved_games = Solver(sample.form()), sample.games
        solver, end = self._solver, math.inf if sample else time.monotonic() + seconds
        for batch in Budget(_ITERATIONS if sample else 2**40, time.monotonic, end).batches(1):
            solver.iterate(batch)
        if sample:
            self._explorer = sampling.explorer(solver.form, solver.average())
        table = self._solved()
        self.is_done = not sample and table.exploitability <= _SOLVED * self._range
        work = sample.games if sample else solver.iterations * len(solver.form.lasts)
        if work >= self.positions or self.is_done:
            self._table, self.positions = table, work

    def _solved(self) -> Table:
        table = self._solver.table()
        table.new_deals = self._sample.new_deals if self._sample else 0.0
        return table


def _play(game: bytes, explorer: Table, seconds: float, seed: int) -> list[Played]:
    rng, deadline = np.random.default_rng(seed), time.monotonic() + seconds
    with fresh_env(game, seed % 2**32) as env:
        stock.reset(env, seed % 2**32)
        episodes = Episodes(env, False)
        played = [sampling.play(episodes, explorer, rng)]
        while time.monotonic() < deadline:
            played.append(sampling.play(episodes, explorer, rng))
    return played


def _rest(seed: int) -> list[Played]:
    return []
