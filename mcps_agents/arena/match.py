"""Planning matches and running them."""

import copy
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from typing import Any, Self

import gymnasium
import numpy as np

from mcps_adapters.openspiel.states import is_spiel
from mcps_agents.arena import naming
from mcps_agents.arena.dispatch import play_games, set_up_games
from mcps_agents.arena.kept import MOST_KEPT, KeptGames
from mcps_agents.arena.log import MatchSettings, open_log
from mcps_agents.arena.log_fields import MOST_GAMES
from mcps_agents.arena.openings import read_openings
from mcps_agents.arena.referee import Fixture
from mcps_agents.arena.results import MatchResult
from mcps_agents.arena.scoreboard import Scoreboard, progress_bar
from mcps_agents.arena.statistics import SPRT
from mcps_agents.jobs.pool import Pool
from mcps_agents.jobs.watchdog import Watchdog
from mcps_agents.play import seeding
from mcps_agents.play.entrants import freeze, thaw
from mcps_agents.play.games import full_name, make_game
from mcps_agents.players.named import ENGINE_TIMEOUT
from mcps_envs import GAMES, checks

START_SECONDS = 300  # for a player to start or close, which may load a model or compile

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class MatchOptions:
    """The options that `play_match`, the command line and tournament files share."""

    games: int = 100
    seed: int = 0
    openings: Any = 0
    sprt: Sequence[float] | None = None
    max_moves: int = 10_000
    engine_timeout: float = ENGINE_TIMEOUT
    move_timeout: float | None = None


def play_match(
    game: Any,
    first: Any,
    second: Any,
    *,
    games: int = MatchOptions.games,
    seed: int = MatchOptions.seed,
    openings: int | PathLike | Sequence[Any] = MatchOptions.openings,
    names: Sequence[str] | None = None,
    sprt: Sequence[float] | None = None,
    max_moves: int = MatchOptions.max_moves,
    engine_timeout: float = MatchOptions.engine_timeout,
    move_timeout: float | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> MatchResult:
    """Play pairs of games with the seats swapped, and return the result from `first`'s side.

    Args:
        game: Text such as `"hex:board_size=7"` or `"connect_four_v3"`, an import path, an env, or
            a function that makes one.
        first, second: Text such as `"mcps:playouts=1000"` or `"gtp:ENGINE COMMAND"`, an import
            path, an agent, a function that makes one, a `policy(observation, mask)`, or a list of
            moves. Every game gets its own copy.
        games: How many games to play, or the most if `sprt` is given.
        seed: Fixes the openings, the env's chance, agents that have `reseed`, and the global
            generators of `random`, NumPy and PyTorch, which are put back afterwards.
        openings: A number of random moves, a text file of move lists, or the lists themselves.
        names: What to call the players in the report and the log.
        sprt: `(elo0, elo1)` or `(elo0, elo1, alpha, beta)`: stop once one lead is accepted.
            The leads are in logistic Elo.
        max_moves: A game this long is stopped, and decided by the rewards so far.
        engine_timeout: Seconds after which a silent GTP engine forfeits.
        move_timeout: Seconds that any player has for a move, or it forfeits. Games are then played
            in other processes, even with `workers=0`, so that a stuck one can be killed.
        out: A log that each finished game is added to, and that the same call resumes from.
        workers: How many processes play: by default one a core, and with 0 only this one.
        executor: Plays the games instead of our pool. `workers` then says how large it is.
        progress: Show a progress bar if standard error is a terminal.
    """
    options = MatchOptions(games, seed, openings, sprt, max_moves, engine_timeout, move_timeout)
    match = Match(game, options).between((first, second), names)
    return run([match], out=out, workers=workers, executor=executor, progress=progress)[0]


class Match:
    """The checked plan of a match, from which each of its games follows."""

    def __init__(self, game: Any, options: MatchOptions, budget: str = "") -> None:
        """Check all but the players, so that the matches of a tournament can share that work."""
        self._entrants = [freeze(game)]
        self._engine_timeout = checks.number("engine_timeout", options.engine_timeout, 0.001, 1e6)
        self.move_timeout = options.move_timeout
        if self.move_timeout is not None:
            self.move_timeout = checks.number("move_timeout", self.move_timeout, 0.001, 1e6)
        with seeding.seeded(0), closing(make_game(thaw(self._entrants[0], 0))) as env:
            self.settings: MatchSettings = {
                "game": _describe_game(game, env),
                "budget": budget,
                "players": [],
                "names": [],
                "games": checks.integer("games", options.games, 1, MOST_GAMES),
                "seed": checks.integer("seed", options.seed, 0, 2**64 - 1),
                "openings": read_openings(options.openings, env),
                "sprt": None if options.sprt is None else _sequential_test(options.sprt),
                "max_moves": checks.integer("max_moves", options.max_moves, 1, 10**9),
            }

    def between(self, players: Sequence[Any], names: Sequence[str] | None) -> Self:
        """A copy of the plan, for these two players."""
        match = copy.copy(self)
        match._entrants = [self._entrants[0], *map(freeze, players)]
        if names is None:
            names = [naming.short_name(player) for player in players]
        described = [naming.describe(player) for player in players]
        match.settings = self.settings | {"players": described, "names": _two_names(names)}
        return match

    def against(self, opponent: Any, settings: MatchSettings) -> Self:
        """A copy of the match with another second player, and the settings that describe it."""
        match = copy.copy(self)
        match._entrants, match.settings = [*self._entrants[:2], freeze(opponent)], settings
        return match

    def fixture(self, number: int, index: int) -> Fixture:
        """Game `index` of this match, which is match `number` of its run."""
        pair, openings = index // 2, self.settings["openings"]
        entropy = np.random.SeedSequence(self.settings["seed"], spawn_key=[pair])
        env_seed, *player_seeds = entropy.generate_state(5).tolist()
        return Fixture(
            match=number,
            index=index,
            entrants=self._entrants,
            names=self.settings["names"],
            opening=openings if isinstance(openings, int) else openings[pair % len(openings)],
            env_seed=env_seed,
            player_seeds=player_seeds[index % 2 :: 2],
            max_moves=self.settings["max_moves"],
            engine_timeout=self._engine_timeout,
            move_timeout=self.move_timeout,
            start_timeout=START_SECONDS,
        )


def run(
    matches: list[Match],
    *,
    out: PathLike | None,
    workers: int | None,
    executor: Executor | None,
    progress: bool,
    may_grow: bool = False,
) -> list[MatchResult]:
    """Play the games that the log lacks. If it `may_grow`, whole matches can be new to it."""
    most_kept = MOST_KEPT // len(matches)
    boards = [Scoreboard(match.settings, KeptGames(out, most_kept)) for match in matches]
    with ExitStack() as stack:
        pool = stack.enter_context(Pool(workers, executor))
        watchdog = stack.enter_context(Watchdog())
        # Faults show before the log is touched, and the search compiles once, not in every worker.
        set_up_games((match.fixture(number, 0) for number, match in enumerate(matches)), watchdog)
        log = None
        if out is not None:
            log = stack.enter_context(open_log(out, [match.settings for match in matches]))
            for game in log.resume(may_grow=may_grow):
                boards[game["match"]].add(game)
            if progress and (found := sum(board.games for board in boards)):
                print(f"Resuming: {out} holds {found:,} of the games.", file=sys.stderr)
        show_progress = stack.enter_context(progress_bar(boards, progress))
        timed = any(match.move_timeout for match in matches)
        fixtures = _unplayed(matches, boards)
        games = play_games(fixtures, pool, watchdog if timed else None)
        undecided = {number for number, board in enumerate(boards) if not board.verdict}
        for game in stack.enter_context(closing(games)):
            if log:
                log.append(game)
            boards[game["match"]].add(game)
            show_progress()
            if boards[game["match"]].verdict:
                undecided.discard(game["match"])
            if not undecided:
                break
    return [board.result() for board in boards]


def _unplayed(matches: list[Match], boards: list[Scoreboard]) -> Iterator[Fixture]:
    """The matches advance together, so that a run cut short has something to say on each."""
    running, index = list(range(len(matches))), 0
    while running:
        for number in running:
            if boards[number].needs(index):
                yield matches[number].fixture(number, index)
        index += 1
        running = [
            n for n in running if index < boards[n].settings["games"] and not boards[n].verdict
        ]


def _describe_game(game: Any, env: Any) -> str:
    """The text that makes the game again, where there is one."""
    if not isinstance(game, str) and type(env) in GAMES.values():
        return full_name(env)
    if is_spiel(game, "Game"):
        return f"openspiel:{game}"
    if isinstance(game, str) or callable(game):
        return naming.describe(game)
    core = env.unwrapped
    if isinstance(env, gymnasium.Env):
        made_with = core.spec and core.spec.kwargs
    else:  # as `EzPickle` keeps them
        made_with = getattr(core, "_ezpickle_args", ()), getattr(core, "_ezpickle_kwargs", {})
    return f"{env} made with {naming.describe(made_with)}"


def _two_names(names: Sequence[str]) -> list[str]:
    if isinstance(names, str) or len(names) != 2 or not all(isinstance(n, str) for n in names):
        raise ValueError(f"names must be two strings, not {names!r}.")
    return [f"{names[0]} (1)", f"{names[1]} (2)"] if names[0] == names[1] else list(names)


def _sequential_test(numbers: Sequence[float]) -> dict[str, float]:
    if not isinstance(numbers, list | tuple) or len(numbers) not in (2, 4):
        raise ValueError(f"sprt takes elo0, elo1 and optionally alpha, beta, not {numbers!r}.")
    return {name: float(value) for name, value in asdict(SPRT(*numbers)).items()}
