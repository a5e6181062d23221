"""`learn`: from a game to a file of weights, and the match that shows what they gained."""

import contextlib
import os
import sys
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np

from mcps_adapters.hidden.gate import has_secrets
from mcps_adapters.reading import stock
from mcps_agents.agents.base import Agent
from mcps_agents.agents.policy import LearnedPolicy
from mcps_agents.agents.random import RandomAgent
from mcps_agents.agents.strong import StrongAgent
from mcps_agents.arena import match
from mcps_agents.arena.records import MOST_GAMES
from mcps_agents.arena.results import MatchResult
from mcps_agents.arena.statistics import score_interval
from mcps_agents.jobs import progress as bars
from mcps_agents.jobs.lock import sole_writer
from mcps_agents.jobs.pool import Pool
from mcps_agents.learning.convolutions.learner import ConvolutionLearner
from mcps_agents.learning.course import Course, is_race_due
from mcps_agents.learning.learner import Learner, Unsuited
from mcps_agents.learning.ntuples.learner import NTupleLearner
from mcps_agents.learning.secrets.mirror_descent import MirrorDescentLearner
from mcps_agents.learning.secrets.regrets import RegretLearner
from mcps_agents.learning.trials import NoTrials, Trials
from mcps_agents.models import weights as files
from mcps_agents.models.weights import Weights
from mcps_agents.play.entrants import freeze, fresh_env
from mcps_agents.play.games import Env
from mcps_agents.play.naming import short_name
from mcps_agents.report.outputs import check_output
from mcps_envs import checks

MINUTES = 10.0
MATCH_SECONDS = 0.02  # a move, for each side
_GAMES, _MATCH_LENGTH = 100, 150.0  # by default, the most games and CPU seconds of the final match
_MOST_FORMS = 32
LEARNERS: dict[str, type[Learner[Any]]] = {  # a run too short for a race takes the first
    each.learns.name: each for each in (NTupleLearner, ConvolutionLearner)
}
# For games with secrets. The first that suits is taken.
STRATEGY_LEARNERS: dict[str, type[Learner[Any]]] = {
    each.learns.name: each for each in (RegretLearner, MirrorDescentLearner)
}
_STRATEGY_GAMES = 400


def learn(
    game: object,
    *,
    out: str | os.PathLike[str],
    minutes: float = MINUTES,
    games: int | None = None,
    seed: int = 0,
    model: str | None = None,
    also: Sequence[object] = (),
    plot: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> MatchResult | None:
    """Learn a game by self-play, for `strong:weights=FILE`. See docs/learning.md.

    It returns a match of `strong` with these weights against `strong` with none, at equal time.
    In a game with secrets, it is one of `policy` against `random`.

    Args:
        game: As for `play_match`.
        out: The file, which is saved every few seconds. If it exists, learning goes on from it.
        minutes: How long the file is to have been learned in all, by the wall clock.
        games: How many games the match has: by default 100, or fewer if they are long.
            With 0 there is none.
        model: `"n-tuples"` or `"convolutions"`. By default it tries both, and keeps the stronger.
            For a game with secrets: `"table"` if that fits, or else `"network"`.
        also: The same game with other settings, such as `["go:board_size=13"]`. Together these get
            half of the time. Only convolutions can learn them.
        plot: A picture to draw, of strength against minutes.
        workers: How many processes play: by default one a core, and with 0 only this one.
        executor: Plays the games instead of our pool. `workers` then says how large it is.
        progress: Show a progress bar if standard error is a terminal.
    """
    seconds, out = 60 * checks.number("minutes", minutes, 0.001, 1e6), Path(out).expanduser()
    checks.integer("seed", seed, 0, 2**64 - 1)
    if games is not None and checks.integer("games", games, 0, MOST_GAMES) % 2:
        raise ValueError(f"games must be even, so that both play both seats, not {games}.")
    if isinstance(also, str) or not isinstance(also, Sequence):
        raise TypeError(f"also must be a list of games, not {also!r}.")
    checks.integer("The number of games in also", len(also), 0, _MOST_FORMS)
    model = model or (ConvolutionLearner.learns.name if also else None)
    if model is not None:
        checks.one_of("model", model, LEARNERS | STRATEGY_LEARNERS)
    pool = Pool(workers, executor)
    jobs = Pool().workers if workers is None else max(workers, 1)
    _check_files(out, plot)
    frozen = freeze(game)
    with sole_writer(out), fresh_env(frozen, seed % 2**32) as env:
        stock.reset(env, 0)  # only a game in progress tells its name
        stored = _resumed(out, env, model) if out.exists() else None
        rng = np.random.default_rng([seed, stored.positions if stored else 0])  # for new games
        name = stored.model.name if stored else model
        if name in STRATEGY_LEARNERS or (name is None and has_secrets(env)):
            learners = [_strategy_learner(env, stored, name, rng, progress)]
            stock.reset(env, 0)
        else:
            learners = _learners(env, stored, model, seconds, rng)
        for form in also:
            _add_form(learners[0], env, form)
        weights = stored or _untrained(env, learners[0])
        trials = NoTrials() if weights.strategy else Trials(frozen, env, pool, jobs, rng)
        measure = learners[0].measure if trials.is_solo else None
        if plot is not None:  # now too, so that a picture that cannot be drawn costs no time
            _plot(weights, measure, plot)
        if weights.seconds < seconds:
            weights.save(out)
            with pool, bars.bar(progress, int(weights.seconds)) as show:
                Course(frozen, weights, trials, pool, jobs, rng).run(learners, seconds, out, show)
    weights = files.load(out)
    if plot is not None:
        _plot(weights, measure, plot)
    if games is None and weights.strategy:
        games = _STRATEGY_GAMES
    elif games is None:
        moves = max(trials.moves, learners[0].game_length * (1 + trials.is_solo))
        if trials.is_solo:  # skill can make such a game far longer
            moves = max(moves, trials.learned_moves(out))
        games = min(2 * max(int(_MATCH_LENGTH / (2 * moves * MATCH_SECONDS)), 1), _GAMES)
    if not games:
        return None
    sides: Any = weights, False
    players: list[Agent] = [
        StrongAgent(weights=each, seconds=MATCH_SECONDS, clock="cpu") for each in sides
    ]
    where: dict[str, Any] = {"workers": workers, "executor": executor, "progress": progress}
    names, openings = ("learned", "unlearned"), 0 if trials.is_solo else 2
    if weights.strategy:
        players, names = [LearnedPolicy(weights=out), RandomAgent()], ("learned", "random")
    return match.play_match(
        game, *players, games=games, seed=seed, openings=openings, names=names, **where
    )


def _plot(weights: Weights, measure: str | None, path: str | os.PathLike[str]) -> None:
    from mcps_agents.report.plots import plot_learning

    def interval(games: float, score: float) -> tuple[float, ...]:
        """As if no pair of games had been split, which is the widest."""
        return (
            () if measure else score_interval([(1 - score) * games / 2, 0, 0, 0, score * games / 2])
        )

    curve = [(seconds, mean, *interval(games, mean)) for seconds, games, mean in weights.curve]
    plot_learning(curve, weights.game, measure, path)


def _check_files(out: Path, plot: str | os.PathLike[str] | None) -> None:
    if not out.parent.is_dir():
        raise ValueError(f"The folder {out.parent} does not exist.")
    if out.is_dir():
        raise ValueError(f"out must name a file, but {out} is a folder.")
    if plot is not None and check_output(plot, "picture").resolve() == out.resolve():
        raise ValueError("plot and out must be different files.")


def _resumed(out: Path, env: Env, model: str | None) -> Weights:
    weights = files.load(out)
    weights.check_game(env)
    if weights.settings not in ("", files.settings_of(env)):
        raise ValueError(
            f"{out} was learned on another form of {weights.game}, with the settings "
            f"{weights.settings}. Choose another file."
        )
    if model not in (None, weights.model.name):
        raise ValueError(f"{out} holds {weights.model.name}, not {model}. Choose another file.")
    return weights


def _learners(
    env: Env, stored: Weights | None, model: str | None, seconds: float, rng: np.random.Generator
) -> list[Learner[Any]]:
    """That of the file's model, and then its rivals if there is to be a race."""
    name = stored.model.name if stored else model or next(iter(LEARNERS))
    try:
        start, positions = (stored.model, stored.positions) if stored else (None, 0)
        learners = [LEARNERS[name](env, start, positions, rng)]
    except Unsuited as reason:
        how = f" with {name}" if stored or model else ""
        raise ValueError(f"{files.name_of(env)} cannot be learned{how}, as {reason}.") from None
    if model is None and is_race_due(stored, seconds):
        for other in LEARNERS.keys() - {name}:
            with contextlib.suppress(Unsuited):
                learners.append(LEARNERS[other](env, None, 0, rng))
    return learners


def _add_form(learner: Learner[Any], env: Env, game: object) -> None:
    with fresh_env(frozen := freeze(game), 0) as form:
        stock.reset(form, 0)
        if files.name_of(form) != (name := files.name_of(env)):
            raise ValueError(f"also must name forms of {name}, not {files.name_of(form)}.")
        try:
            learner.add_form(form, frozen)
        except Unsuited as reason:
            raise ValueError(f"{short_name(game)} cannot be learned too, as {reason}.") from None


def _strategy_learner(
    env: Env, stored: Weights | None, name: str | None, rng: np.random.Generator, tells: bool
) -> Learner[Any]:
    start, positions = (stored.model, stored.positions) if stored else (None, 0)
    reasons: list[str] = []
    for each in [name] if name else STRATEGY_LEARNERS:
        if reasons and tells:
            print(f"This game cannot be learned {reasons[-1]}. Trying a {each}.", file=sys.stderr)
        try:
            return STRATEGY_LEARNERS[each](env, start, positions, rng)
        except Unsuited as reason:
            reasons.append(f"with a {each}, as {reason}")
    raise ValueError(f"{files.name_of(env)} cannot be learned {', nor '.join(reasons)}.")


def _untrained(env: Env, learner: Learner[Any]) -> Weights:
    return Weights(
        game=files.name_of(env),
        settings=files.settings_of(env),
        model=learner.model(),
        search=learner.searches[0],
    )
