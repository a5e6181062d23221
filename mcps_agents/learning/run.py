"""Rounds of self-play and training, and the match that shows what they gained."""

import dataclasses
import os
import time
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from mcps_agents.agents.strong import StrongAgent
from mcps_agents.arena import match
from mcps_agents.arena.records import MOST_GAMES
from mcps_agents.arena.results import MatchResult
from mcps_agents.jobs import progress as bars
from mcps_agents.jobs.lock import sole_writer
from mcps_agents.jobs.pool import Pool
from mcps_agents.learning import examples
from mcps_agents.learning.distilling import Distiller
from mcps_agents.learning.replay import Replay
from mcps_agents.learning.survey import Survey, survey
from mcps_agents.learning.training import BATCH, Trainer, first_layers
from mcps_agents.models import weights as files
from mcps_agents.models.weights import Weights
from mcps_agents.play.entrants import freeze, thaw
from mcps_agents.play.games import make_game
from mcps_envs import checks

MINUTES, GAMES = 10.0, 100
MATCH_SECONDS = 0.02  # a move, for each side
_WIDTH, _DEPTH = 32, 5
_ROUND = 3.0  # seconds of self-play in each worker
_REUSE = 10  # how often an example is drawn, on average
_ENOUGH = 5_000  # examples
_FIRST_RATE, _LAST_RATE = 0.012, 0.001


def learn(
    game: object,
    *,
    out: str | os.PathLike[str],
    minutes: float = MINUTES,
    games: int = GAMES,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> MatchResult | None:
    """Learn a compiled game by self-play, for `strong:weights=FILE`. See docs/learning.md.

    It returns a match of `strong` with these weights against `strong` with none, at equal time.

    Args:
        game: As for `play_match`.
        out: The file, which is saved every few seconds. If it exists, learning goes on from it.
        minutes: How long the file is to have been learned in all, by the wall clock.
        games: How many games the match has. With 0 there is none.
        workers: How many processes play: by default one a core, and with 0 only this one.
        executor: Plays the games instead of our pool. `workers` then says how large it is.
        progress: Show a progress bar if standard error is a terminal.
    """
    seconds, out = 60 * checks.number("minutes", minutes, 0.001, 1e6), Path(out).expanduser()
    rng = np.random.default_rng(checks.integer("seed", seed, 0, 2**64 - 1))
    if checks.integer("games", games, 0, MOST_GAMES) % 2:
        raise ValueError(f"games must be even, so that both play both seats, not {games}.")
    pool = Pool(workers, executor)
    jobs = Pool().workers if workers is None else max(workers, 1)
    if not out.parent.is_dir():
        raise ValueError(f"The folder {out.parent} does not exist.")
    if out.is_dir():
        raise ValueError(f"out must name a file, but {out} is a folder.")
    frozen = freeze(game)
    with sole_writer(out):
        with closing(make_game(thaw(frozen, seed))) as env:
            found = survey(env)
            if not out.exists():
                untrained(env, found, rng).save(out)
            weights = _resumed(out, env, found)
        with pool, bars.bar(progress, int(weights.seconds)) as show:
            _Learner(frozen, found, weights, pool, jobs, seed).run(seconds, out, show)
    if not games:
        return None
    sides: Any = files.load(out), False
    players = [StrongAgent(weights=each, seconds=MATCH_SECONDS, clock="cpu") for each in sides]
    where: dict[str, Any] = {"workers": workers, "executor": executor, "progress": progress}
    names = "learned", "unlearned"
    return match.play_match(
        game, *players, games=games, seed=seed, openings=2, names=names, **where
    )


def untrained(env: AECEnv, found: Survey, rng: np.random.Generator) -> Weights:
    board = found.board
    return Weights(
        game=files.name_of(env),
        settings=files.settings_of(env),
        layout=board.layout,
        ranges=found.ranges,
        max_return=found.max_return,
        layers=tuple(first_layers(files.shapes(board.layout, board.planes, _WIDTH, _DEPTH), rng)),
        patterns=found.patterns,
    )


def _resumed(out: Path, env: AECEnv, found: Survey) -> Weights:
    weights = files.load(out)
    weights.check_game(env)
    is_alike = weights.layout == found.board.layout and len(weights.ranges) == found.board.planes
    if not is_alike or weights.settings != files.settings_of(env):
        raise ValueError(
            f"{out} was learned on another form of {weights.game}, with the settings "
            f"{weights.settings}. Choose another file."
        )
    return weights


class _Learner:
    def __init__(
        self, game: bytes, found: Survey, weights: Weights, pool: Pool, jobs: int, seed: int
    ) -> None:
        self._game, self._weights, self._pool, self._jobs = game, weights, pool, jobs
        self._replay, self._trainer = Replay(found), Trainer(found.board, weights.layers)
        self._rng = np.random.default_rng([seed, weights.positions])  # no game is played twice
        self._distiller = Distiller(found.boards, weights, self._rng)

    def run(self, seconds: float, out: Path, show: bars.Show) -> None:
        """Each round trains on the last one's games, while the workers play the next ones."""
        before, began, trained = self._weights, time.monotonic(), self._replay.added
        while before.seconds < seconds:
            left = seconds - self._weights.seconds
            length = min(_ROUND, seconds / 30)
            seeds = self._rng.integers(2**63, size=self._jobs if left > 0 else 0).tolist()
            play = partial(examples.play, self._game, self._weights, length)
            results = self._pool.map(play, seeds)
            rate = _LAST_RATE + (_FIRST_RATE - _LAST_RATE) * max(left / seconds, 0)
            # After a restart, a few new examples alone would make it forget the old ones.
            if self._replay.added >= min(before.positions, _ENOUGH) or not seeds:
                self._train(self._replay.added - trained, rate, 2 * length)
                trained = self._replay.added
            patterns = self._distiller.fit(self._weights, length / 20)
            for played in results:
                self._replay.add(played)
            self._weights = dataclasses.replace(
                before,
                layers=tuple(layer.copy() for layer in self._trainer.layers),
                patterns=patterns,
                positions=before.positions + trained,
                seconds=before.seconds + time.monotonic() - began,
            )
            self._weights.save(out)
            show(
                int(self._weights.seconds),
                int(seconds),
                f"s, {self._weights.positions:,} positions",
            )
            if not seeds:
                return

    def _train(self, new: int, rate: float, seconds: float) -> None:
        deadline = time.monotonic() + seconds  # or many workers would stand idle
        for _ in range(_REUSE * new // BATCH):
            self._trainer.step(self._replay.draw(BATCH, self._rng), rate)
            if self._jobs > 2 and time.monotonic() > deadline:
                break
