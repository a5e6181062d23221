"""Playing the games of a rating, round by round."""

import itertools
import time
from contextlib import ExitStack
from typing import Any

from mcps_agents.arena import naming
from mcps_agents.arena.dispatch import play_games
from mcps_agents.arena.kept import KeptGames
from mcps_agents.arena.lockstep import Relay, as_batch_policy, play_in_lockstep
from mcps_agents.arena.log import LogWriter, identity, open_log
from mcps_agents.arena.match import Match, MatchOptions, PathLike
from mcps_agents.arena.rating.estimate import Tally, games_for, next_round
from mcps_agents.arena.rating.ladder import RUNGS, Ladder, standard_form
from mcps_agents.arena.rating.opponents import SharedLevel
from mcps_agents.arena.rating.result import Rating, ratings_in
from mcps_agents.arena.referee import Record, play_game, set_up
from mcps_agents.arena.scoreboard import Scoreboard
from mcps_agents.jobs import progress
from mcps_agents.jobs.pool import Pool
from mcps_envs import checks

PRECISION, MAX_GAMES = 50.0, 2_000
SECONDS_ALONE = 4  # before a pool starts. A cheap policy is rated sooner than its workers would.


def rate(
    policy: Any,
    game: Any,
    *,
    precision: float = PRECISION,
    max_games: int = MAX_GAMES,
    seed: int = 0,
    name: str | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Rating:
    """Play the levels nearest in strength, and return the Elo above the random agent.

    Args:
        policy: Any player that `play_match` takes. A `BatchPolicy` is called for many games at
            once, in this process.
        game: Any game that `play_match` takes.
        precision: Stop when the 95% interval reaches this far each way, in Elo.
        max_games: Stop at this many games, whatever the precision.
        seed: Fixes the games, as in a match.
        name: What to call the player. In a log, a name is one checkpoint.
        out: A log that any number of checkpoints can join. A name that it holds is resumed.
        workers: How many processes play: with 0 only this one. By default one a core, unless the
            rating is over in a few seconds.
        progress: Show a progress bar if standard error is a terminal.
    """
    precision = checks.number("precision", precision, 1, 10_000)
    max_games = checks.integer("max_games", max_games, 2, 1_000_000)
    seed, pool = checks.integer("seed", seed, 0, 2**60), Pool(workers)
    if not isinstance(name, str | None):
        raise TypeError(f"name must be text, not {name!r}.")
    climb = _Climb(policy, standard_form(game), name, seed, max_games, workers, progress)
    with pool, ExitStack() as stack:
        if out is not None:
            climb.resume(stack.enter_context(open_log(out, [climb.match(0).settings])), out)
        climb.play(precision, pool)
    return ratings_in(climb.boards[rung].result() for rung in sorted(climb.boards))[0]


class _Climb:
    """One player's matches against the rungs of a ladder."""

    def __init__(
        self,
        policy: Any,
        game: Any,
        name: str | None,
        seed: int,
        max_games: int,
        workers: int | None,
        shows_progress: bool,
    ) -> None:
        self._plan = Match(game, MatchOptions(games=max_games))
        self._seed, self._max_games, self._workers = seed, max_games, workers
        self._shows_progress, self._description = shows_progress, naming.describe(policy)
        self._name = naming.short_name(policy) if name is None else name
        # An object's weights may have changed unseen, so only a name or text can be resumed.
        self._is_always_new = name is None and not isinstance(policy, str)
        self._batched = as_batch_policy(policy)
        self._pairing = self._plan.between([Relay if self._batched else policy, "random"], None)
        self._ladder = Ladder(game, self._plan.settings["game"], workers, shows_progress)
        self._logged_rungs: dict[str, dict[str, float]] = {}
        self._log: LogWriter | None = None
        self._out: PathLike | None = None
        self._matches: dict[int, Match] = {}  # by rung, in the order in which they were planned
        self.boards: dict[int, Scoreboard] = {}
        # Faults show before the log is touched, and the search compiles once, not in every worker.
        trial = self._plan.settings | {"names": [self._name, RUNGS[1]]}
        set_up(self._pairing.against(RUNGS[1], trial).fixture(0, 0))

    def match(self, rung: int) -> Match:
        opponent = RUNGS[rung]
        settings = self._plan.settings | {
            "players": [self._description, opponent],
            "names": [self._name, opponent],
            "seed": self._seed * len(RUNGS) + rung,
            # A log keeps the scale that it began with.
            "ladder": self._logged_rungs.get(opponent) or self._ladder.rung(rung)._asdict(),
        }
        return self._pairing.against(SharedLevel(opponent), settings)

    def resume(self, log: LogWriter, out: PathLike) -> None:
        own: dict[int, list[Record]] = {}
        for game in log.read():
            if log.matches[game["match"]]["names"][0] == self._name and not self._is_always_new:
                own.setdefault(game["match"], []).append(game)
        self._check(log)
        self._logged_rungs = {match["names"][1]: match["ladder"] for match in log.matches}
        if self._is_always_new:
            taken = {match["names"][0] for match in log.matches}
            names = (f"{self._name} ({number})" for number in itertools.count(2))
            self._name = next(n for n in itertools.chain([self._name], names) if n not in taken)
        self._out = out
        for number, logged in enumerate(log.matches):
            if logged["names"][0] == self._name:
                board = self._board(RUNGS.index(logged["names"][1]))
                if identity(board.settings) != identity(logged):
                    raise log.refusal(f"its {self._name!r} is another player, or had another seed")
                board.settings["games"] = max(self._max_games, logged["games"])
                for game in own.get(number, ()):
                    board.add(game)
        self._board(0)
        log.begin([match.settings for match in self._matches.values()])
        self._log = log

    def _check(self, log: LogWriter) -> None:
        game = self._plan.settings["game"]
        for match in log.matches:
            if "ladder" not in match or match["names"][1] not in RUNGS:
                raise log.refusal("it holds matches, and not ratings")
            if match["game"] != game:
                raise log.refusal(f"game was {match['game']!r:.400} and is now {game!r:.400}")

    def _board(self, rung: int) -> Scoreboard:
        if rung not in self.boards:
            match = self._matches[rung] = self.match(rung)
            self.boards[rung] = Scoreboard(match.settings, KeptGames(self._out))
            if self._log:
                self._log.plan([match.settings])
        return self.boards[rung]

    def _tallies(self) -> dict[int, Tally]:
        return {
            rung: Tally(board.settings["ladder"]["elo"], board.games, board.score * board.games)
            for rung, board in self.boards.items()
        }

    def play(self, precision: float, pool: Pool) -> None:
        """Each round is chosen when the last is over, so any workers play the same games."""
        show = None
        alone_until = time.monotonic() + SECONDS_ALONE
        with ExitStack() as bar:
            while choice := next_round(self._tallies(), len(RUNGS) - 1, precision, self._max_games):
                rung, games = choice
                if show is None or not (rung in self.boards or self._ladder.has(rung)):
                    bar.close()  # measuring a step shows a bar of its own
                    self._board(rung)
                    show = bar.enter_context(progress.bar(self._shows_progress, self._games()))
                board, number = self._board(rung), list(self._matches).index(rung)
                indexes = itertools.islice(filter(board.needs, itertools.count()), games)
                fixtures = [self._matches[rung].fixture(number, index) for index in indexes]
                if self._batched:
                    records = play_in_lockstep(fixtures, self._batched)
                elif self._workers is None and time.monotonic() < alone_until:
                    records = map(play_game, fixtures)
                else:
                    records = play_games(fixtures, pool)
                total = min(max(games_for(precision), self._games() + games), self._max_games)
                for record in records:
                    if self._log:
                        self._log.append(record)
                    board.add(record)
                    show(self._games(), total, f"against {RUNGS[rung]}")

    def _games(self) -> int:
        return sum(board.games for board in self.boards.values())
