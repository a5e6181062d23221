"""The course of a run: the models race, the winner learns on, and then its searches race."""

import dataclasses
import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from mcps_agents.jobs.pool import Pool
from mcps_agents.jobs.progress import Show
from mcps_agents.learning.learner import Learner
from mcps_agents.learning.trials import Trials
from mcps_agents.models.weights import Checkpoint, Weights

# Shares of the run
_HEAT = 0.07  # that each model learns for, before they meet
_TRIAL = 0.04  # that a match between two models or two searches takes at most
_CHECKS = 0.03  # that all the checkpoints' games take
_CHECKPOINTS = 8

_SHORTEST_RACE = 30.0  # seconds of a run, below which a trial could tell nothing
_LONGER = 5  # A run so many times as long as the one that chose the model holds the race again.
_SAVE_EVERY = 10.0  # seconds


class Course:
    def __init__(
        self,
        game: bytes,
        weights: Weights,
        trials: Trials,
        pool: Pool,
        jobs: int,
        rng: np.random.Generator,
    ) -> None:
        self._game, self._weights, self._trials = game, weights, trials
        self._pool, self._jobs, self._rng = pool, jobs, rng

    def run(self, learners: list[Learner[Any]], seconds: float, out: Path, show: Show) -> None:
        """Learn until the weights have had `seconds`. The first learner has their model."""
        self._total, self._out, self._show = seconds, out, show
        self._holder = learners[0]  # whose model is in the file
        has_trials = seconds - self._weights.seconds >= _SHORTEST_RACE
        self._status("getting ready", self._weights.seconds)
        self._warm_up(learners, has_trials)
        self._began = time.monotonic() - self._weights.seconds
        self._saved, self._next_check, self._end = self._now(), 0.0, seconds
        try:
            if len(learners) > 1:
                self._race_models(learners)
            self._end -= _TRIAL * seconds * has_trials * (len(self._holder.searches) - 1)
            self._learn(self._holder, self._end, checks=has_trials or self._trials.is_solo)
            if has_trials:
                self._race_searches()
            self._save(seconds)
        except KeyboardInterrupt:
            self._save()
            raise

    def _warm_up(self, learners: list[Learner[Any]], has_trials: bool) -> None:
        """Compile before the clock starts, or a model's whole heat could go to that."""
        for learner in learners * 2:  # what has learned anything plays with other code
            seeds = self._rng.integers(2**63, size=self._jobs).tolist()
            for played in self._pool.map(learner.job(self._game, 0.0), seeds):
                learner.add(played)
            learner.train(1 - self._weights.seconds / self._total, 0.0, math.inf)
        for search in learners[0].searches if has_trials else ():
            self._trials.play(dataclasses.replace(self._weights, search=search), None, 0.0)

    def _race_models(self, learners: list[Learner[Any]]) -> None:
        """What earlier runs have learned stays, unless a rival is ahead by more than chance."""
        needed = 1 if self._weights.seconds else 0
        for learner in learners:
            self._learn(learner, self._now() + _HEAT * self._total, checks=False)
        for rival in learners[1:]:
            self._status("choosing a model")
            sides = self._weights_of(rival), self._weights
            if self._trials.play(*sides, _TRIAL * self._total).lead > needed:
                self._holder, self._weights = rival, sides[0]
        self._weights = dataclasses.replace(self._weights, raced_for=self._total)

    def _race_searches(self) -> None:
        """The search in the file stays, unless another is ahead by more than chance explains."""
        for search in self._holder.searches:
            if search != self._weights.search:
                self._status("choosing a search")
                rival = dataclasses.replace(self._weights, search=search)
                if self._trials.play(rival, self._weights, _TRIAL * self._total).lead > 1:
                    self._weights = rival

    def _learn(self, learner: Learner[Any], until: float, checks: bool) -> None:
        """Each round trains on the last one's games, while the workers play the next ones."""
        began, length, jobs = self._now(), 0.0, self._jobs
        while jobs:
            before, now = length, self._now()
            jobs = self._jobs if (now < until and not learner.is_done) or not before else 0
            length = learner.round_seconds(now if checks else now - began, self._total)
            seeds = self._rng.integers(2**63, size=jobs).tolist()
            results = self._pool.map(learner.job(self._game, length), seeds)
            deadline = time.monotonic() + 2 * length if jobs > 2 else math.inf
            learner.train(max(1 - now / self._end, 0.0), before, deadline)
            for played in results:
                learner.add(played)
            if learner is self._holder:
                self._weights = self._weights_of(learner)
            if checks and (self._now() >= self._next_check or not jobs):
                self._check(learner)
            if self._now() - self._saved > _SAVE_EVERY:
                self._save()
            self._status(f"{learner.learns.name}, {learner.positions:,} positions")

    def _check(self, learner: Learner[Any]) -> None:
        """Add a point to the curve. After slow games, the next one waits for longer."""
        began, share = self._now(), self._total / _CHECKPOINTS
        if self._trials.is_solo:
            games, mean = learner.take_returns()
        else:
            games, mean = self._trials.play(self._weights, None, _CHECKS * share, stops_early=False)
        if games:
            curve = *self._weights.curve, Checkpoint(began, games, mean)
            self._weights = dataclasses.replace(self._weights, curve=curve)
        self._next_check = began + max(share, (self._now() - began) / (2 * _CHECKS))

    def _weights_of(self, learner: Learner[Any]) -> Weights:
        search = self._weights.search if learner is self._holder else learner.searches[0]
        model, positions = learner.model(), learner.positions
        return dataclasses.replace(self._weights, model=model, search=search, positions=positions)

    def _now(self) -> float:
        """The seconds of all runs on this file."""
        return time.monotonic() - self._began

    def _save(self, at_least: float = 0.0) -> None:
        self._saved = max(self._now(), at_least)
        dataclasses.replace(self._weights, seconds=self._saved).save(self._out)

    def _status(self, doing: str, seconds: float | None = None) -> None:
        gain = ""
        if curve := self._weights.curve:
            mean = curve[-1].mean
            gain = (
                f", {self._holder.measure} {mean:,.4g}"
                if self._trials.is_solo
                else f", {mean:.0%} against unlearned"
            )
        self._show(
            int(self._now() if seconds is None else seconds), int(self._total), f"s, {doing}{gain}"
        )


def is_race_due(weights: Weights | None, seconds: float) -> bool:
    """Whether a run up to so many seconds should let the other models challenge that of a file."""
    spent, raced_for = (weights.seconds, weights.raced_for) if weights else (0.0, 0.0)
    return seconds - spent >= max(_SHORTEST_RACE, seconds / 2) and seconds >= _LONGER * raced_for
