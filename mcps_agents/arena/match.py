"""Running matches, and resuming them from a log."""

import itertools
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from functools import partial

from mcps_agents.arena.dispatch import in_groups, play_games, set_up_games, stop_for_broken_players
from mcps_agents.arena.identity import differences, identity
from mcps_agents.arena.lockstep import play_in_lockstep
from mcps_agents.arena.log import LogWriter, PathLike, open_log
from mcps_agents.arena.plan import Entrant, Match, MatchOptions
from mcps_agents.arena.records import Record
from mcps_agents.arena.referee import Fixture
from mcps_agents.arena.replay_check import Play, ReplayCheck
from mcps_agents.arena.results import MatchResult
from mcps_agents.arena.scoreboard import Scoreboard, progress_bar
from mcps_agents.arena.store import MOST_STORED, GameStore
from mcps_agents.jobs.pool import Pool
from mcps_agents.jobs.watchdog import Watchdog


def play_match(
    game: object,
    first: object,
    second: object,
    *,
    games: int = MatchOptions.games,
    seed: int = MatchOptions.seed,
    openings: int | PathLike | Iterable[str | Iterable[object]] = MatchOptions.openings,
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
            path, a checkpoint's file, an agent, a function that makes one, a `policy(observation,
            mask)`, or a list of moves. Every game gets its own copy, except of a `BatchPolicy`
            or a `TextPlayer`.
        games: How many games to play, or the most if `sprt` is given.
        seed: Fixes the openings, the env's chance, agents that have `reseed`, and the global
            generators of `random`, NumPy and PyTorch, which are put back afterwards.
        openings: A number of random moves, a text file of move lists, or the lists themselves.
        names: What to call the players in the report and the log.
        sprt: `(elo0, elo1)` or `(elo0, elo1, alpha, beta)`: stop once one lead is accepted.
            The leads are in logistic Elo.
        max_moves: A game this long is stopped, and decided by the rewards so far.
        engine_timeout: Seconds after which a silent GTP or UCI engine forfeits.
        move_timeout: Seconds that any player has for a move, or it forfeits. Games are then played
            in other processes, even with `workers=0`, so that a stuck one can be killed.
        out: A log that each finished game is added to, and that the same call resumes from.
        workers: How many processes play: by default one a core, and with 0 only this one.
        executor: Plays the games instead of our pool. `workers` then says how large it is.
        progress: Show a progress bar if standard error is a terminal.
    """
    options = MatchOptions(games, seed, openings, sprt, max_moves, engine_timeout, move_timeout)
    plan, may_stay = Match(game, options), executor is None and move_timeout is None
    match = plan.between(Entrant(first, may_stay), Entrant(second, may_stay), names)
    return run([match], out=out, workers=workers, executor=executor, progress=progress)[0]


def run(
    matches: list[Match],
    *,
    out: PathLike | None,
    workers: int | None,
    progress: bool,
    executor: Executor | None = None,
    may_grow: bool = False,
) -> list[MatchResult]:
    """Play the games that the log lacks. If it `may_grow`, whole matches can be new to it."""
    boards = [Scoreboard(m.settings, GameStore(out, MOST_STORED // len(matches))) for m in matches]
    with Pool(workers, executor) as pool, Watchdog() as watchdog, ExitStack() as stack:
        is_timed = any(match.move_timeout for match in matches)
        # Faults show before the log is touched, and the search compiles once, not in every worker.
        set_up_games((match.fixture(number, 0) for number, match in enumerate(matches)), watchdog)
        widths = {number: match.games_at_once(pool.workers) for number, match in enumerate(matches)}
        play = partial(play_games, pool=pool, watchdog=watchdog if is_timed else None)
        log = None if out is None else stack.enter_context(open_log(out))
        if log:
            _resume(log, matches, boards, _replayer(matches, play), may_grow)
            if progress and (found := sum(board.games for board in boards)):
                print(f"Resuming: {out} holds {found:,} of the games.", file=sys.stderr)
        show_progress = stack.enter_context(progress_bar(boards, progress))
        unplayed = _play_unplayed(matches, boards, widths, partial(play, widths=widths))
        games: Iterator[Record] = stack.enter_context(closing(unplayed))
        if len(matches) == 1:  # in a tournament the others play on, and the report names the fault
            games = stop_for_broken_players(games, matches[0].settings)
        undecided = {number for number, board in enumerate(boards) if not board.verdict}
        for game in games:
            if log:
                log.append(game)
            boards[game.match].add(game)
            show_progress()
            if boards[game.match].verdict:
                undecided.discard(game.match)
            if not undecided:
                break
    return [board.result() for board in boards]


def _resume(
    log: LogWriter, matches: list[Match], boards: list[Scoreboard], play: Play, may_grow: bool
) -> None:
    """Count the games that the log holds, unless they are of another game or other players."""
    for match in matches:
        match.take_fingerprints()
    planned = [match.settings for match in matches]
    unlogged = {identity(match): number for number, match in enumerate(planned)}
    numbers: list[int] = []  # in the plan, of each logged match
    check = ReplayCheck()

    def place_new_matches() -> None:
        for logged in log.matches[len(numbers) :]:
            number = unlogged.get(identity(logged))
            if number is None:  # the most similar match is the one that was edited
                number = min(
                    unlogged.values(),
                    key=lambda n: len(differences(logged, planned[n])),
                    default=None,
                )
            if number is None or (len(planned) != len(log.matches) and not may_grow):
                raise log.refusal(
                    f"it has {len(log.matches)} matches, and there are now {len(planned)}"
                )
            if changes := differences(logged, planned[number]):
                raise log.refusal(changes[0])
            numbers.append(unlogged.pop(identity(planned[number])))
            # An earlier release may have described them in other words.
            planned[number].game, planned[number].players = logged.game, logged.players

    for game in log.read(planned):
        place_new_matches()
        game.match = numbers[game.match]
        boards[game.match].add(game)
        check.add_for_rules(matches[game.match], game)
        check.add_for_players(matches[game.match], game)
    place_new_matches()
    if change := check.find_change(play):
        raise log.refusal(change)
    log.begin(planned)


def _replayer(matches: list[Match], play: Play) -> Play:
    """A shared policy that draws its moves would repeat them only in the very same batches.

    So it gets other random numbers at each attempt, which shows the check that it does not repeat.
    """
    attempts = itertools.count(1)

    def play_again(fixtures: list[Fixture]) -> Iterator[Record]:
        salt = next(attempts)
        for fixture in fixtures:
            if shared := matches[fixture.match].shared:
                yield from play_in_lockstep([fixture], shared, salt)
        yield from play([fixture for fixture in fixtures if not matches[fixture.match].shared])

    return play_again


def _play_unplayed(
    matches: list[Match],
    boards: list[Scoreboard],
    widths: dict[int, int],
    play: Callable[[Iterable[Fixture]], Iterator[Record]],
) -> Generator[Record, None, None]:
    """First the matches that must be played in this process, and then the others."""
    here = {number: width for number, width in widths.items() if matches[number].shared}
    for group in in_groups(_unplayed(matches, boards, here), here):
        yield from play_in_lockstep(group, matches[group[0].match].shared)
    for stays in (True, False):  # a text player keeps its games here too
        others = (n for n in widths if n not in here and bool(matches[n].at_once) == stays)
        yield from play(_unplayed(matches, boards, {n: widths[n] for n in others}))


def _unplayed(
    matches: list[Match], boards: list[Scoreboard], widths: dict[int, int]
) -> Iterator[Fixture]:
    """The matches advance together, so that a run cut short has something to say on each."""
    running, first = list(widths), 0
    while running:
        for number in running:
            if first % widths[number] == 0:
                last = min(first + widths[number], boards[number].settings.games)
                for index in filter(boards[number].needs, range(first, last)):
                    yield matches[number].fixture(number, index)
        first += 1
        running = [n for n in running if first < boards[n].settings.games and not boards[n].verdict]
