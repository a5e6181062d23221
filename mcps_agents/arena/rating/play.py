"""Playing the games of a rating, round by round."""

import itertools
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace

import msgspec

from mcps_agents.arena.dispatch import in_groups, play_games
from mcps_agents.arena.identity import differences
from mcps_agents.arena.lockstep import MOST_AT_ONCE, can_overlap, play_in_lockstep
from mcps_agents.arena.log import LogWriter, PathLike, open_log
from mcps_agents.arena.plan import Entrant, Match, MatchOptions
from mcps_agents.arena.rating.estimate import SHORTEST_ROUND, Tally, games_for, next_round
from mcps_agents.arena.rating.ladder import RUNGS, Ladder, standard_form
from mcps_agents.arena.rating.opponents import SharedLevel
from mcps_agents.arena.rating.result import Rating, ratings_in
from mcps_agents.arena.records import MatchSettings, Record, Round, Rung
from mcps_agents.arena.referee import Fixture, Script, set_up
from mcps_agents.arena.replay_check import ReplayCheck
from mcps_agents.arena.scoreboard import Scoreboard
from mcps_agents.arena.store import GameStore
from mcps_agents.jobs import progress
from mcps_agents.jobs.pool import Pool
from mcps_agents.report.display import short
from mcps_envs import checks

PRECISION, MAX_GAMES = 50.0, 2_000
SECONDS_ALONE = 4  # before a pool starts. A cheap policy is rated sooner than its workers would.


def rate(
    policy: object,
    game: object,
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
    seed = checks.integer("seed", seed, 0, 2**60)
    if not isinstance(name, str | None):
        raise TypeError(f"name must be text, not {name!r}.")
    plan = Match(standard_form(game), MatchOptions(games=max_games, seed=seed))
    rater = _Rater(policy, name, plan, workers, progress)
    with rater.pool, ExitStack() as stack:
        if out is not None:
            rater.resume(stack.enter_context(open_log(out)), out)
        rater.play(precision)
    return ratings_in(rater.boards[rung].result() for rung in sorted(rater.boards))[0]


class _Rater:
    """One player's matches against the rungs of a ladder."""

    def __init__(
        self, policy: object, name: str | None, plan: Match, workers: int | None, progress: bool
    ) -> None:
        self.pool, self._ladder = Pool(workers), Ladder(plan, workers, progress)
        self._plan, self._max_games, self._shows_progress = plan, plan.settings.games, progress
        self._player = Entrant(policy)
        self._batched = self._player.shared
        self._name = self._player.name if name is None else name
        # A training loop passes the same object again, so only a name or text can be resumed.
        self._is_always_new = name is None and not isinstance(policy, str | os.PathLike)
        self._log: LogWriter | None = None
        self._out: PathLike | None = None
        self._logged_rungs: dict[str, Rung | None] = {}
        self._first_logged: MatchSettings | None = None  # of this player's matches
        self._unfinished: tuple[int, list[int]] | None = None  # a round's rung and games
        self._matches: dict[int, Match] = {}  # by rung, in the order in which they were planned
        self.boards: dict[int, Scoreboard] = {}
        # Faults show before the log is touched, and the search compiles once, not in every worker.
        set_up(self._match(1, Rung(0, 0)).fixture(0, 0))
        self._alone_until = time.monotonic() + SECONDS_ALONE if workers is None else 0

    def _match(self, rung: int, rating: Rung | None = None) -> Match:
        match = self._plan.between(self._player, Entrant(SharedLevel(RUNGS[rung])), None)
        match.settings.names = self._name, RUNGS[rung]
        match.settings.seed = self._plan.settings.seed * len(RUNGS) + rung
        # A log keeps the scale that it began with.
        match.settings.ladder = (
            rating or self._logged_rungs.get(RUNGS[rung]) or self._ladder.rung(rung)
        )
        if self._out is not None:
            match.take_fingerprints()
        return match

    def resume(self, log: LogWriter, out: PathLike) -> None:
        """Count the player's logged games, unless they are of another game or another player."""
        self._out, own, check = out, list[Record](), ReplayCheck()
        first = self._match(0)
        for game in log.read([first.settings]):
            check.add_for_rules(first, game)
            if log.matches[game.match].names[0] == self._name and not self._is_always_new:
                own.append(game)
        self._logged_rungs = {match.names[1]: match.ladder for match in log.matches}
        if self._is_always_new:
            taken = {match.names[0] for match in log.matches}
            names = (f"{self._name} ({number})" for number in itertools.count(2))
            self._name = next(n for n in itertools.chain([self._name], names) if n not in taken)
        rungs = {
            n: self._take_up(log, match, first.settings) for n, match in enumerate(log.matches)
        }
        rounds = [(r, each.indexes) for each in log.rounds if (r := rungs[each.match]) is not None]
        self._unfinished = rounds[-1] if rounds else None
        # A batched policy that draws its moves repeats them only in the same batches.
        first_round = rounds[0][1] if rounds else range(SHORTEST_ROUND)
        games = {g.index: g for g in own if rungs[g.match] == 0 and g.index in first_round}
        for game in own:
            self.boards[rungs[game.match] or 0].add(game)
        for game in games.values():
            game.match = 0
            check.add_for_players(first, game)

        def play_again(sample: list[Fixture]) -> Iterable[Record]:
            scripts = {i: Script(game.actions, [0], game.build) for i, game in games.items()}
            whole = [replace(first.fixture(0, i), script=scripts.get(i)) for i in first_round]
            return self._play(whole if self._batched else sample)

        if change := check.find_change(play_again):
            raise log.refusal(change)
        self._board(0)
        log.begin([match.settings for match in self._matches.values()])
        self._log = log

    def _take_up(self, log: LogWriter, logged: MatchSettings, first: MatchSettings) -> int | None:
        """Check one of the log's matches, and return its rung if it is this player's."""
        if logged.ladder is None or logged.names[1] not in RUNGS:
            raise log.refusal("it holds matches, and not ratings")
        for change in differences(logged, first):
            if change.startswith("game "):
                raise log.refusal(change)
        if logged.names[0] != self._name:
            return None
        rung = RUNGS.index(logged.names[1])
        if changes := differences(logged, self._match(rung).settings):
            raise log.refusal(
                f"its {self._name!r} is another player, or had another seed: {changes[0]}"
            )
        self._first_logged = self._first_logged or logged
        self._board(rung).settings.games = max(self._max_games, logged.games)
        return rung

    def _board(self, rung: int) -> Scoreboard:
        if rung not in self.boards:
            match = self._matches[rung] = self._match(rung)
            if logged := self._first_logged:  # an earlier release may have used other words
                match.settings = msgspec.structs.replace(
                    match.settings,
                    game=logged.game,
                    players=(logged.players[0], RUNGS[rung]),
                    fingerprints=logged.fingerprints,
                )
            self.boards[rung] = Scoreboard(match.settings, GameStore(self._out))
            if self._log:
                self._log.plan([match.settings])
        return self.boards[rung]

    def play(self, precision: float) -> None:
        """Each round is chosen when the last is over, so any workers play the same games."""
        show = None
        with ExitStack() as bar:
            for rung, indexes in self._rounds(precision):
                if show is None or not (rung in self.boards or self._ladder.has(rung)):
                    bar.close()  # measuring a step shows a bar of its own
                    self._board(rung)
                    show = bar.enter_context(progress.bar(self._shows_progress, self._games()))
                total = min(
                    max(games_for(precision), self._games() + len(indexes)), self._max_games
                )
                for _ in self._play_round(rung, indexes):
                    show(self._games(), total, f"against {RUNGS[rung]}")

    def _rounds(self, precision: float) -> Iterator[tuple[int, list[int]]]:
        """Each round's rung, and the indexes of its games in the match against that rung."""
        if (last := self._unfinished) and any(map(self.boards[last[0]].needs, last[1])):
            yield last
        while True:
            tallies = {
                rung: Tally(ladder.elo, board.games, board.score * board.games)
                for rung, board in self.boards.items()
                if (ladder := board.settings.ladder)
            }
            if not (choice := next_round(tallies, len(RUNGS) - 1, precision, self._max_games)):
                return
            rung, games = choice
            needs = self.boards[rung].needs if rung in self.boards else lambda _: True
            yield rung, list(itertools.islice(filter(needs, itertools.count()), games))

    def _play_round(self, rung: int, indexes: list[int]) -> Iterator[None]:
        """Count the round's games, and yield after each."""
        board, number = self._board(rung), list(self._matches).index(rung)
        if self._log:
            self._log.append(Round(number, indexes))
        wanted = indexes if self._batched else filter(board.needs, indexes)
        held: list[Record] = []  # forfeits, while the player has not finished any game
        for record in self._play([self._matches[rung].fixture(number, i) for i in wanted]):
            held += [record] if board.needs(record.index) else []
            while held and (self._games() or record.forfeiter != 0):
                if self._log:
                    self._log.append(held[0])
                board.add(held.pop(0))
                yield
        if held:
            raise ValueError(
                f"The player {short(self._name)!r} cannot be rated: it forfeited all its first "
                f"{len(held)} games. {held[0].reason}"
            )

    def _play(self, fixtures: list[Fixture]) -> Iterable[Record]:
        is_alone = self._batched or time.monotonic() < self._alone_until
        pool, width = Pool(0) if is_alone else self.pool, 1
        if (self._batched or self._player.is_checkpoint) and can_overlap(self._plan.game):
            width = min(MOST_AT_ONCE, -(-len(fixtures) // max(pool.workers, 1)))
        widths = {fixture.match: width for fixture in fixtures}
        if self._batched:
            groups, shared = in_groups(fixtures, widths), {0: self._batched}
            return itertools.chain.from_iterable(play_in_lockstep(g, shared) for g in groups)
        return play_games(fixtures, pool, widths=widths)

    def _games(self) -> int:
        return sum(board.games for board in self.boards.values())
