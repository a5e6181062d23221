"""Short matches at equal time, by which a run chooses and shows its gain."""

import functools
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mcps_agents.agents.policy import PatternAgent
from mcps_agents.agents.strong import StrongAgent
from mcps_agents.arena.referee import ask
from mcps_agents.jobs.pool import Pool
from mcps_agents.models.weights import Weights
from mcps_agents.play.entrants import fresh_env
from mcps_agents.play.games import Env
from mcps_agents.play.session import Session

_MOST_MOVES, _OPENING = 2_000, 2
_SAMPLES, _SAMPLE_MOVES, _SAMPLE_SECONDS = 4, 200, 1.0  # the random games that show a game's length
_GAMES = 40  # that a trial should have time for
_MOVE_SECONDS = 0.001, 0.1  # the least and the most
_ROUNDS = 4  # after each of which a clear result ends a trial
_OVERTIME = 4  # times its length, that a job may take to finish a pair of games

Side = Weights | None  # with `None`, `strong` is unlearned


class Score(NamedTuple):
    games: int
    mean: float

    @property
    def lead(self) -> float:
        """Over an even score, in standard errors at most."""
        return (2 * self.mean - 1) * math.sqrt(self.games) if self.games else 0.0


class Trials:
    def __init__(self, game: bytes, env: Env, pool: Pool, jobs: int, rng: np.random.Generator):
        self._game, self._pool, self._jobs, self._rng = game, pool, jobs, rng
        sessions, deadline = list[Session](), time.thread_time() + _SAMPLE_SECONDS
        while not sessions or (len(sessions) < _SAMPLES and time.thread_time() < deadline):
            sessions.append(_at_random(Session(env, len(sessions), _SAMPLE_MOVES), math.inf, rng))
        self.moves = float(np.mean([len(each.actions) for each in sessions]))
        """Of a random game."""
        self.is_solo = sessions[0].solo

    def learned_moves(self, weights: Path) -> int:
        """Those of a game that `policy` plays by these weights, as far as it gets in a second."""
        agent = PatternAgent(weights=weights, temperature=0)
        with fresh_env(self._game, 0) as env:
            session = Session(env, 0, _MOST_MOVES)
            agent.prepare(env)
            deadline = time.thread_time() + _SAMPLE_SECONDS
            while not session.over and time.thread_time() < deadline:
                session.play(session.to_action(ask(agent, session)))
        return len(session.actions)

    def play(self, first: Side, second: Side, seconds: float, stops_early: bool = True) -> Score:
        """The first's score, after about so many seconds."""
        move_seconds = float(np.clip(seconds * self._jobs / _GAMES / self.moves, *_MOVE_SECONDS))
        rounds, deadline = _ROUNDS if stops_early else 1, time.monotonic() + seconds
        job = functools.partial(_play, self._game, (first, second), move_seconds, seconds / rounds)
        points, score = list[float](), Score(0, math.nan)
        for _ in range(rounds):
            points += self._pool.flat_map(job, self._rng.integers(2**32, size=self._jobs).tolist())
            score = Score(len(points), float(np.mean(points))) if points else score
            if abs(score.lead) > 3 or time.monotonic() > deadline:
                break
        return score


class NoTrials(Trials):
    """For a game with secrets, in which unlearned `strong` may be unable to play.

    As in a game for one, the learner then measures itself.
    """

    def __init__(self) -> None:
        self.is_solo = True

    def play(self, first: Side, second: Side, seconds: float, stops_early: bool = True) -> Score:
        return Score(0, math.nan)


def _play(
    game: bytes, sides: tuple[Side, Side], move_seconds: float, seconds: float, seed: int
) -> list[float]:
    """The first side's points, in pairs of games from one opening."""
    with fresh_env(game, seed) as env:
        rng, points = np.random.default_rng(seed), list[float]()
        weights: list[Any] = [side or False for side in sides]
        agents = [StrongAgent(weights=w, seconds=move_seconds, clock="cpu") for w in weights]
        for agent in agents:
            agent.searcher.advises = False  # these seconds are not the user's choice
            agent.prepare(Session(env).env)
        began = time.thread_time()
        while time.thread_time() - began < seconds:
            pair, start = [], int(rng.integers(2**32))
            for first in range(2):
                session = Session(env, start, _MOST_MOVES)
                _at_random(session, 0 if session.solo else _OPENING, np.random.default_rng(start))
                while not session.over:
                    if time.thread_time() - began > _OVERTIME * seconds:
                        return points
                    session.play(session.to_action(agents[session.mover ^ first].act(env)))
                pair.append(0.5 if session.winner is None else float(session.winner == first))
                if session.solo:  # both sides have had their episode
                    break
            points += pair
    return points


def _at_random(session: Session, moves: float, rng: np.random.Generator) -> Session:
    while not session.over and len(session.actions) < moves:
        session.play(int(rng.choice(session.legal_actions())))
    return session
