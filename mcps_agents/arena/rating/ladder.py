"""The ratings of the panel's members in one game, with the random agent at 0."""

import functools
import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import mcps_envs
from mcps_agents.agents.levels import LEVELS
from mcps_agents.arena import fingerprints
from mcps_agents.arena.log import open_log
from mcps_agents.arena.rating.panel import DATA, PLAYERS, Panel
from mcps_agents.arena.rating.survey import ORIGIN, Counts, JointFit, Survey
from mcps_agents.arena.records import Rung
from mcps_agents.jobs import progress
from mcps_agents.jobs.pool import Pool
from mcps_agents.play.entrants import freeze, fresh_env
from mcps_agents.play.games import full_name
from mcps_agents.report.display import short
from mcps_agents.specs import parse_spec
from mcps_envs.native.cache import cache_folder

GAMES_A_MEMBER = 300  # at most, where we ship no ladder
_REFEREEING = 50  # playouts, which take as long as the referee's part of a move


class Ladder:
    """The strong members are slow, so a tier is measured only when a player gets that far.

    The ratings of the tiers before it stay as they are.
    """

    def __init__(self, panel: Panel, pool: Pool, progress: bool) -> None:
        self._panel, self._pool, self._progress = panel, pool, progress
        self._stages, self._tiers = [dict(ORIGIN)], list(panel.tiers)
        if panel.plan.is_our_game and (counts := shipped_counts(panel)):
            names = [name for name in panel.entrants if any(name in each for each in counts)]
            fit = JointFit(names, counts, ORIGIN, panel.version)
            self._stages, self._tiers = [fit.rungs()], []

    def rungs(self, elo: float) -> dict[str, Rung]:
        """Enough of the ladder that two members rate above `elo`, or else all of it."""
        stage = 0
        while sum(rung.elo > elo for rung in self._stages[stage].values()) < 2:
            if stage + 1 == len(self._stages):
                if not self._tiers:
                    break
                self._stages.append(self._measure(self._tiers.pop(0), self._stages[stage]))
            stage += 1
        return self._stages[stage]

    def _measure(self, tier: list[str], known: dict[str, Rung]) -> dict[str, Rung]:
        """A log keeps the games, so the next call only reads them."""
        panel, names, counts = self._panel, [*known, *tier], Counts()
        members = [panel.entrants[name].description for name in names]
        key = fingerprints.digest((panel.plan.settings.game, panel.plan.rules(), members))
        costs = {name: nominal_cost(name) for name in names}
        most, played = GAMES_A_MEMBER * len(tier), 0
        with (
            _held(cache_folder() / "ladders" / f"{key}-{tier[0]}.jsonl") as path,
            ExitStack() as stack,
        ):
            survey = Survey(
                panel, self._pool, stack.enter_context(open_log(path)) if path else None
            )
            if not survey.read_log() and path:
                stack.close()
                path.unlink()
                survey = Survey(panel, self._pool, stack.enter_context(open_log(path)))

            @functools.cache
            def bar() -> progress.Show:
                if self._progress:
                    game = short(panel.plan.settings.game)
                    print(f"Measuring {', '.join(tier)} on {game}, once...", file=sys.stderr)
                return stack.enter_context(progress.bar(self._progress, played))

            while True:
                fit = JointFit(names, counts, known, panel.version)
                if played >= most or not (games := fit.next_round(costs).games):
                    return fit.rungs()
                survey.play(games, counts, lambda: bar()(played, most, "games at most"))  # noqa: B023
                played += sum(games.values())


def nominal_cost(name: str) -> float:
    """About how long a member's move takes, in playouts. A clock would not repeat."""
    kind, options = parse_spec(PLAYERS[name])
    if kind in LEVELS:
        return _REFEREEING + LEVELS[kind].playouts
    playouts = options.get("playouts", 0) * (12 if kind == "strong" else 1)
    nodes = min(options.get("nodes", 0), 50 ** options.get("depth", 0))
    return (
        _REFEREEING * (1 + (kind == "policy")) + playouts + nodes * options.get("leaf_playouts", 0)
    )


@contextmanager
def _held(log: Path) -> Iterator[Path | None]:
    """Wait until no other process measures this tier. Yield None if nothing can be kept."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):
            log.parent.mkdir(parents=True, exist_ok=True)
        if writable := os.access(log.parent, os.W_OK):
            stack.enter_context(FileLock(log.with_suffix(".turn")))
        yield log if writable else None


def shipped_file(version: int) -> Path:
    return DATA / f"ladders{version}.json"


def shipped_counts(panel: Panel, file: Path | None = None) -> Counts:
    """The games that benchmarks/levels.py played, but for those of members that have changed."""
    stored: dict[str, Any] = json.loads((file or shipped_file(panel.version)).read_bytes())
    ladder = stored.get(panel.plan.settings.game, {"games": {}})
    counts = Counts()
    for pairing, (games, points) in ladder["games"].items():
        first, second = names = pairing.split()
        if all(ladder["members"][name] == panel.entrants[name].description for name in names):
            counts[first, second] = games, points
    return counts


def standard_form(game: object) -> object:
    """One of our games by its full name, however it was given. Any other stays as it is."""
    with fresh_env(freeze(game), 0) as env:
        if not isinstance(env, mcps_envs.GameEnv) or type(env) not in mcps_envs.GAMES.values():
            return game
        # With other move codes, the levels have other strengths.
        usual = mcps_envs.make(env.name, **env.settings).num_move_codes
        return full_name(env) if env.num_move_codes == usual else game
