"""The ratings of the levels in one game, with the random agent at 0."""

import hashlib
import json
import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import resources
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import mcps_envs
from mcps_agents.agents.levels import LEVELS
from mcps_agents.arena.match import play_match
from mcps_agents.arena.rating.opponents import SharedLevel
from mcps_agents.arena.statistics import ELO_PER_LOGIT, PAIR_SCORES, Z, elo
from mcps_agents.play import seeding
from mcps_agents.play.entrants import freeze, thaw
from mcps_agents.play.games import full_name, make_game
from mcps_agents.report.display import short
from mcps_envs.native.cache import cache_folder

RUNGS = ("random", *LEVELS)
GAMES_A_STEP = 400  # where we ship no ladder


class Rung(NamedTuple):
    elo: float
    margin: float
    """At 95%, from all the steps below it."""


class Ladder:
    """The strong levels are slow, so a step is measured only when a player gets that far."""

    def __init__(self, game: Any, name: str, workers: int | None, progress: bool) -> None:
        self._game, self._name, self._workers, self._progress = game, name, workers, progress
        self._steps: list[Sequence[int]] = list(takewhile(any, shipped().get(name, ())))

    def has(self, number: int) -> bool:
        return number <= len(self._steps)

    def rung(self, number: int) -> Rung:
        while len(self._steps) < number:
            self._steps.append(self._measure(len(self._steps) + 1))
        steps = [step_of(pairs) for pairs in self._steps[:number]]
        return Rung(sum(step.elo for step in steps), math.hypot(*(step.margin for step in steps)))

    def _measure(self, number: int) -> Sequence[int]:
        """A level's match against the one below. Its log keeps it, and resumes it if cut short."""
        upper, lower = RUNGS[number], RUNGS[number - 1]
        key = hashlib.sha256(self._name.encode(errors="replace")).hexdigest()[:16]
        with _held(cache_folder() / "ladders" / f"{key}-{upper}.jsonl") as log:
            if shown := self._progress and not _is_complete(log):
                print(f"Measuring {upper} on {short(self._name)}, once...", file=sys.stderr)
            result = play_match(
                self._game,
                SharedLevel(upper),
                SharedLevel(lower),
                names=(upper, lower),
                games=GAMES_A_STEP,
                seed=number,
                out=log,
                workers=self._workers,
                progress=shown,
            )
        for player in result.players:
            for reason in player.forfeit_reasons:
                raise ValueError(f"{player.name} cannot play {short(self._name)}: {reason}")
        return result.pairs


def _is_complete(log: Path | None) -> bool:
    return bool(log and log.exists() and log.read_bytes().count(b'"type":"game"') >= GAMES_A_STEP)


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


def standard_form(game: Any) -> Any:
    """One of our games by its full name, however it was given. Any other stays as it is."""
    with seeding.seeded(0), closing(make_game(thaw(freeze(game), 0))) as env:
        if type(env) not in mcps_envs.GAMES.values():
            return game
        # With other move codes, the levels have other strengths.
        usual = mcps_envs.make(env.name, **env.settings).num_move_codes
        if env.num_move_codes == usual:
            return full_name(env)
    return game if isinstance(game, str) or callable(game) else lambda: game
