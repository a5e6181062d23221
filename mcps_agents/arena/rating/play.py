"""Playing the games of a rating, round by round."""

import itertools
import numbers
import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace

import msgspec

from mcps_agents.agents.levels import LEVELS
from mcps_agents.arena.dispatch import in_groups, play_games
from mcps_agents.arena.identity import differences
from mcps_agents.arena.lockstep import MOST_AT_ONCE, can_overlap, play_in_lockstep
from mcps_agents.arena.log import LogWriter, PathLike, open_log
from mcps_agents.arena.plan import Entrant, Match, MatchOptions
from mcps_agents.arena.rating.estimate import Tally
from mcps_agents.arena.rating.ladder import Ladder, standard_form
from mcps_agents.arena.rating.panel import PANELS, RANDOM, VERSION, Panel
from mcps_agents.arena.rating.result import Rating, ratings_in
from mcps_agents.arena.rating.schedule import SHORTEST_ROUND, games_for, next_round
from mcps_agents.arena.rating.survey import ORIGIN
from mcps_agents.arena.records import MOST_STEPS, MatchSettings, Record, Round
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

Games = dict[str, list[int]]
"""A round: for each member, the indexes of its games in the match against that member."""


def rate(
    policy: object,
    game: object,
    *,
    precision: float = PRECISION,
    max_games: int = MAX_GAMES,
    seed: int = 0,
    name: str | None = None,
    step: float | None = None,
    run: str | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Rating:
    """Play the members of the panel that are near in strength, and return the Elo above random.

    Args:
        policy: Any player that `play_match` takes. A `BatchPolicy` is called for many games at
            once, in this process, unless there is an `executor`.
        game: Any game that `play_match` takes.
        precision: Stop when the 95% interval reaches this far each way, in Elo. It stays wider if
            one number does not fit the results.
        max_games: Stop at this many games, whatever the precision.
        seed: Fixes the games, as in a match.
        name: What to call the player.
        step: How far it has trained, as a number in any unit. A plot takes this as its axis.
        run: The training run that it comes from.
        out: A log that any number of checkpoints can join. One that it holds under this name, step
            and run is resumed.
        workers: How many processes play: with 0 only this one. By default one a core, unless the
            rating is over in a few seconds.
        executor: Plays the games instead of our pool. `workers` then says how large it is.
        progress: Show a progress bar if standard error is a terminal.
    """
    precision = checks.number("precision", precision, 1, 10_000)
    max_games = checks.integer("max_games", max_games, 2, 1_000_000)
    seed = checks.integer("seed", seed, 0, 2**60)
    for option, text in {"name": name, "run": run}.items():
        if not isinstance(text, str | None):
            raise TypeError(f"{option} must be text, not {text!r}.")
    plan = Match(standard_form(game), MatchOptions(games=max_games, seed=seed))
    plan.settings.step, plan.settings.run = None if step is None else checked_step(step), run
    with Pool(workers, executor) as pool, ExitStack() as stack:
        rater = _Rater(policy, name, plan, pool, progress)
        if workers is executor is None:
            rater.alone_until = time.monotonic() + SECONDS_ALONE
        if out is not None:
            rater.resume(stack.enter_context(open_log(out)), out)
        rater.play(precision)
    return ratings_in(board.result() for board in rater.boards.values())[0]


def checked_step(step: float) -> float:
    """A whole number stays one, so that 1000 and 1e3 are the same checkpoint."""
    number = checks.number("step", step, -MOST_STEPS, MOST_STEPS)
    return int(step) if isinstance(step, numbers.Integral) or number == int(number) else number


class _Rater:
    """One player's matches against the members of a panel."""

    def __init__(
        self, policy: object, name: str | None, plan: Match, pool: Pool, progress: bool
    ) -> None:
        self._plan, self._max_games, self._shows_progress = plan, plan.settings.games, progress
        self._pool, self._player = pool, Entrant(policy, may_stay=pool.executor is None)
        self._batched = self._player.shared
        self._name = self._player.name if name is None else name
        # A training loop passes the same object again, so that alone cannot tell a checkpoint.
        is_told = name is not None or plan.settings.step is not None
        self._is_always_new = not (is_told or isinstance(policy, str | os.PathLike))
        self._log: LogWriter | None = None
        self._out: PathLike | None = None
        self._rungs = dict(ORIGIN)  # a log keeps the scale that it began with
        self._changed: set[str] = set()  # members that the log met as other players
        self._first_logged: MatchSettings | None = None  # of this player's matches
        self._unfinished: Games = {}
        self._rounds_so_far = 0
        self._matches: dict[str, Match] = {}  # by member, in the order in which they were planned
        self.boards: dict[str, Scoreboard] = {}
        self.alone_until = 0.0
        self._use_panel(VERSION)
        # Faults show before the log is touched, and the search compiles once, not in every worker.
        set_up(self._match("level1").fixture(0, 0))

    def _use_panel(self, version: int) -> None:
        self._panel = Panel(self._plan, version)
        self._ladder = Ladder(self._panel, self._pool, self._shows_progress)

    def _match(self, member: str) -> Match:
        match = self._panel.match(self._player, self._name, member, self._plan.settings.seed)
        match.settings.ladder = self._rungs.get(member)
        match.settings.levels = {n: self._rungs[n].elo for n in LEVELS if n in self._rungs} or None
        if self._out is not None:
            match.take_fingerprints()
        return match

    def _is_own(self, logged: MatchSettings) -> bool:
        own = self._plan.settings
        return (logged.names[0], logged.step, logged.run) == (self._name, own.step, own.run)

    def resume(self, log: LogWriter, out: PathLike) -> None:
        """Count the player's logged games, unless they are of another game or another player."""
        self._out, own, check = out, list[Record](), ReplayCheck()
        for game in log.read([(first := self._match(RANDOM)).settings]):
            if (logged := log.matches[game.match]).panel != first.settings.panel:
                first = self._take_panel(log)
            check.add_for_rules(first, game)
            if self._is_own(logged) and not self._is_always_new:
                own.append(game)
        self._take_panel(log)
        if self._is_always_new:
            taken = {match.names[0] for match in log.matches if match.run == first.settings.run}
            names = (f"{self._name} ({number})" for number in itertools.count(2))
            self._name = next(n for n in itertools.chain([self._name], names) if n not in taken)
        first = self._match(RANDOM)
        self._take_scale(log, first.settings)
        members = {n: self._take_up(log, m) for n, m in enumerate(log.matches) if self._is_own(m)}
        for game in own:
            self.boards[members[game.match]].add(game)
        lines = [(members[each.match], each) for each in log.rounds if each.match in members]
        self._note_unfinished(lines)

        # A batched policy that draws its moves repeats them only in the same batches.
        first_round = lines[0][1].indexes if lines else range(SHORTEST_ROUND)
        games = {g.index: g for g in own if members[g.match] == RANDOM and g.index in first_round}
        for game in games.values():
            game.match = 0
            check.add_for_players(first, game)

        def play_again(sample: list[Fixture]) -> Iterable[Record]:
            scripts = {i: Script(game.actions, [0], game.build) for i, game in games.items()}
            whole = [replace(first.fixture(0, i), script=scripts.get(i)) for i in first_round]
            return self._play(whole if self._batched else sample)

        if change := check.find_change(play_again):
            raise log.refusal(change)
        self._board(RANDOM)
        log.begin([match.settings for match in self._matches.values()])
        self._log = log

    def _take_panel(self, log: LogWriter) -> Match:
        """Go on with the panel that the log began with, and return the match against random."""
        versions = {logged.panel for logged in log.matches}
        if len(versions) > 1 or not versions <= PANELS.keys():
            raise log.refusal(f"it has ratings by panel {max(versions)}, which is not this one")
        if versions - {self._panel.version}:
            self._use_panel(*versions)
        return self._match(RANDOM)

    def _take_scale(self, log: LogWriter, first: MatchSettings) -> None:
        for logged in log.matches:
            if logged.ladder is None:
                raise log.refusal("it holds matches, and not ratings")
            for change in differences(logged, first):
                if change.startswith("game "):
                    raise log.refusal(change)
            member, now = logged.names[1], self._panel.entrants.get(logged.names[1])
            self._rungs.setdefault(member, logged.ladder)
            if now is None or now.description != logged.players[1]:
                self._changed.add(member)

    def _take_up(self, log: LogWriter, logged: MatchSettings) -> str:
        """Check one of the player's logged matches, and return its member."""
        if (member := logged.names[1]) in self._changed:  # its games count, but none is added
            self.boards[member] = Scoreboard(logged, GameStore(self._out))
            return member
        if changes := differences(logged, self._match(member).settings):
            raise log.refusal(
                f"its {self._name!r} is another player, or had another seed: {changes[0]}"
            )
        self._first_logged = self._first_logged or logged
        settings = self._board(member).settings
        settings.games, settings.levels = max(self._max_games, logged.games), logged.levels
        return member

    def _note_unfinished(self, lines: list[tuple[str, Round]]) -> None:
        """A round with no game yet may lack some of its lines, so it is chosen afresh."""
        if not lines:
            return
        number = lines[-1][1].number
        last = (
            lines[-1:] if number is None else [each for each in lines if each[1].number == number]
        )
        needs = [self.boards[member].needs(i) for member, line in last for i in line.indexes]
        if any(needs) and not all(needs):
            self._unfinished = {m: line.indexes for m, line in last if m not in self._changed}
        self._rounds_so_far = 0 if number is None else number + 1

    def _board(self, member: str) -> Scoreboard:
        if member not in self.boards:
            match = self._matches[member] = self._match(member)
            if logged := self._first_logged:  # an earlier release may have used other words
                match.settings = msgspec.structs.replace(
                    match.settings,
                    game=logged.game,
                    players=(logged.players[0], match.settings.players[1]),
                    fingerprints=logged.fingerprints,
                )
            self.boards[member] = Scoreboard(match.settings, GameStore(self._out))
            if self._log:
                self._log.plan([match.settings])
        return self.boards[member]

    def play(self, precision: float) -> None:
        """Each round is chosen when the last is over, so any workers play the same games."""
        games = self._unfinished or self._choose(precision)
        while games:
            # The bar ends with the round, as measuring the ladder shows one of its own.
            with progress.bar(self._shows_progress, self._games()) as show:
                after = self._games() + sum(map(len, games.values()))
                total = min(max(games_for(precision), after), self._max_games)
                for member in self._play_round(games):
                    show(self._games(), total, f"against {member}")
            games = self._choose(precision)

    def _choose(self, precision: float) -> Games:
        def members(elo: float) -> dict[str, float]:
            rungs = self._ladder.rungs(elo)
            self._rungs = rungs | self._rungs
            return {name: self._rungs[name].elo for name in rungs if name not in self._changed}

        tallies = {
            name: Tally(self._rungs[name].elo, board.games, board.score * board.games, board.pairs)
            for name, board in self.boards.items()
        }
        counts = next_round(tallies, members, precision, self._max_games, self._panel.version > 1)
        games = {
            member: list(itertools.islice(filter(self._board(member).needs, itertools.count()), n))
            for member, n in counts.items()
        }
        for member, indexes in games.items() if self._log else ():
            number = list(self._matches).index(member)
            self._log.append(Round(number, indexes, self._rounds_so_far))  # type: ignore[union-attr]
        self._rounds_so_far += 1
        return games

    def _play_round(self, games: Games) -> Iterator[str]:
        """Count the round's games, and yield the member of each."""
        members = list(self._matches)
        fixtures = [
            self._matches[member].fixture(members.index(member), index)
            for member, indexes in games.items()
            for index in indexes
            if self._batched or self.boards[member].needs(index)
        ]
        held: list[Record] = []  # forfeits, while the player has not finished any game
        for record in self._play(fixtures):
            held += [record] if self.boards[members[record.match]].needs(record.index) else []
            while held and (self._games() or record.forfeiter != 0):
                if self._log:
                    self._log.append(held[0])
                self.boards[member := members[held[0].match]].add(held.pop(0))
                yield member
        if held:
            raise ValueError(
                f"The player {short(self._name)!r} cannot be rated: it forfeited all its first "
                f"{len(held)} games. {held[0].reason}"
            )

    def _play(self, fixtures: list[Fixture]) -> Iterator[Record]:
        """The games are numbered as those of one match, so that a batch can hold any of them."""
        is_alone = self._batched or time.monotonic() < self.alone_until
        pool, width = Pool(0) if is_alone else self._pool, 1
        if (self._batched or self._player.is_checkpoint) and can_overlap(self._plan.game):
            width = min(MOST_AT_ONCE, -(-len(fixtures) // max(pool.workers, 1)))
        indexes = itertools.count(0, 2), itertools.count(1, 2)  # as an index tells the seats
        by_index = {next(indexes[fixture.first]): fixture for fixture in fixtures}
        as_one = [replace(fixture, match=0, index=index) for index, fixture in by_index.items()]
        records: Iterable[Record]
        if self._batched:
            groups, shared = in_groups(as_one, {0: width}), {0: self._batched}
            records = itertools.chain.from_iterable(play_in_lockstep(g, shared) for g in groups)
        else:
            records = play_games(as_one, pool, widths={0: width})
        for record in records:
            fixture = by_index[record.index]
            yield msgspec.structs.replace(record, match=fixture.match, index=fixture.index)

    def _games(self) -> int:
        return sum(board.games for board in self.boards.values())
