"""The ratings of the levels in one game, with the random agent at 0."""

import json
import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import resources
from itertools import takewhile
from pathlib import Path

import mcps_envs
from mcps_agents.agents.levels import LEVELS
from mcps_agents.arena import fingerprints
from mcps_agents.arena.log import logged_games
from mcps_agents.arena.match import run
from mcps_agents.arena.plan import Entrant, Match
from mcps_agents.arena.rating.opponents import SharedLevel
from mcps_agents.arena.reading import read_results
from mcps_agents.arena.records import Rung
from mcps_agents.arena.replay_check import ReplayCheck
from mcps_agents.arena.statistics import ELO_PER_LOGIT, PAIR_SCORES, Z, elo
from mcps_agents.play.entrants import freeze, fresh_env
from mcps_agents.play.games import full_name
from mcps_agents.report.display import short
from mcps_envs.native.cache import cache_folder

RUNGS = ("random", *LEVELS)
GAMES_A_STEP = 400  # where we ship no ladder


class Ladder:
    """The strong levels are slow, so a step is measured only when a player gets that far."""

    def __init__(self, plan: Match, workers: int | None, progress: bool) -> None:
        self._plan, self._workers, self._progress = plan, workers, progress
        steps = shipped().get(plan.settings.game, ()) if plan.is_our_game else ()
        self._steps: list[Sequence[int]] = list(takewhile(any, steps))

    def has(self, number: int) -> bool:
        return number <= len(self._steps)

    def rung(self, number: int) -> Rung:
        while len(self._steps) < number:
            self._steps.append(self._measure(len(self._steps) + 1))
        steps = [step_of(pairs) for pairs in self._steps[:number]]
        return Rung(sum(step.elo for step in steps), math.hypot(*(step.margin for step in steps)))

    def _measure(self, number: int) -> Sequence[int]:
        """A level's match against the one below. Its log keeps it, and resumes it if cut short."""
        names, game = (RUNGS[number], RUNGS[number - 1]), self._plan.settings.game
        upper, lower = (Entrant(SharedLevel(name)) for name in names)
        match = self._plan.between(upper, lower, names)
        match.settings.games, match.settings.seed = GAMES_A_STEP, number
        key = fingerprints.digest((game, match.rules()))
        with _held(cache_folder() / "ladders" / f"{key}-{names[0]}.jsonl") as log:
            if log and log.exists():
                if not _still_replays(log, match):
                    log.unlink()
                elif (known := read_results(log)[0]).games >= GAMES_A_STEP:
                    return known.pairs
            if self._progress:
                print(f"Measuring {names[0]} on {short(game)}, once...", file=sys.stderr)
            return run([match], out=log, workers=self._workers, progress=self._progress)[0].pairs


def _still_replays(log: Path, match: Match) -> bool:
    """False if the rules were edited where random play does not show it, or the log is damaged."""
    check = ReplayCheck()
    try:
        for _, game in logged_games(log):
            check.add_for_rules(match, game)
    except ValueError:
        return False
    return not check.find_change(lambda _: ())


@contextmanager
def _held(log: Path) -> Iterator[Path | None]:
    """Wait until no other process measures this step. Yield None if nothing can be kept."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):
            log.parent.mkdir(parents=True, exist_ok=True)
        if writable := os.access(log.parent, os.W_OK):
            stack.enter_context(FileLock(log.with_suffix(".turn")))
        yield log if writable else None


def step_of(pairs: Sequence[int]) -> Rung:
    """How far a level is above the one below. Half a drawn pair keeps a sweep finite."""
    count = sum(pairs) + 0.5
    score = (float(PAIR_SCORES @ pairs) + 0.25) / count
    squares = float((PAIR_SCORES - score) ** 2 @ pairs) + 0.5 * (0.5 - score) ** 2
    error = math.sqrt(squares) / count
    return Rung(elo(score), Z * ELO_PER_LOGIT * error / (score * (1 - score)))


def shipped() -> dict[str, list[Sequence[int]]]:
    """What benchmarks/levels.py measured: for each game, the pairs of each level's match."""
    return json.loads((resources.files(__package__) / "ladders.json").read_bytes())["ladders"]


def standard_form(game: object) -> object:
    """One of our games by its full name, however it was given. Any other stays as it is."""
    with fresh_env(freeze(game), 0) as env:
        if not isinstance(env, mcps_envs.GameEnv) or type(env) not in mcps_envs.GAMES.values():
            return game
        # With other move codes, the levels have other strengths.
        usual = mcps_envs.make(env.name, **env.settings).num_move_codes
        return full_name(env) if env.num_move_codes == usual else game
