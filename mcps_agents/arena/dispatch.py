"""Handing games to a pool, and finding who is at fault when a process hangs or dies."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from functools import partial
from itertools import chain, groupby, islice
from operator import attrgetter

import msgspec

from mcps_agents.arena import blame
from mcps_agents.arena.lockstep import play_in_lockstep
from mcps_agents.arena.overlap import schedule
from mcps_agents.arena.records import MatchSettings, Record
from mcps_agents.arena.referee import Fixture, Note, cannot_start, play_game, set_up
from mcps_agents.arena.waiting import play_while_waiting
from mcps_agents.jobs.pool import JobsLost, Pool
from mcps_agents.jobs.watchdog import Stopped, Watchdog
from mcps_agents.report.display import short

FIRST_MOVES_TO_FAIL = 8  # after which a player that has never answered stops the match


def set_up_games(fixtures: Iterable[Fixture], watchdog: Watchdog) -> None:
    """Raise if a game or a player cannot start. Each player is tried once on each game."""
    tried: set[tuple[bytes, bytes]] = set()
    for fixture in fixtures:
        if new := {(fixture.game, player) for player in fixture.players} - tried:
            tried |= new
            if fixture.move_timeout is None:
                set_up(fixture)
            else:
                _set_up_watched(fixture, watchdog)


def in_groups(fixtures: Iterable[Fixture], widths: Mapping[int, int]) -> Iterator[list[Fixture]]:
    """Games of one match that follow each other, up to that match's width at a time."""
    for number, games in groupby(fixtures, attrgetter("match")):
        while group := list(islice(games, widths.get(number, 1))):
            yield group


def play_games(
    fixtures: Iterable[Fixture],
    pool: Pool,
    watchdog: Watchdog | None = None,
    widths: Mapping[int, int] = {},
) -> Generator[Record, None, None]:
    """Yield each game as it finishes. `fixtures` is read only as workers need more.

    Games with a move timeout need the `watchdog`. `widths` says, by the number of a match, how many
    of its games a worker plays side by side. Those of a text player may stay in this process.
    """
    for stays, games in groupby(fixtures, lambda fixture: fixture.at_once > 0):
        if stays:
            with schedule.standing_aside():
                yield from play_while_waiting(games)
        else:
            yield from _play_on_pool(games, pool, watchdog, widths)


def _play_on_pool(
    fixtures: Iterable[Fixture], pool: Pool, watchdog: Watchdog | None, widths: Mapping[int, int]
) -> Iterator[Record]:
    if watchdog is None or pool.executor is not None:
        play = _play_group if watchdog is None else _play_each_alone
        if_lost = partial(_play_each_alone, deaths=1)
        try:
            with schedule.standing_aside():
                yield from pool.flat_map(play, in_groups(fixtures, widths), if_lost)
        except JobsLost as error:
            raise JobsLost(f"{error} Run again with the same log to go on.") from None
        return
    workers = max(pool.workers, 1)  # the watchdog has the processes, and a thread waits for each
    with ThreadPoolExecutor(workers) as threads, Pool(workers, threads) as waiting:
        try:
            yield from waiting.map(partial(_play_watched, watchdog=watchdog), fixtures)
        except BaseException:
            watchdog.close()  # or the threads would wait for their games
            raise


def stop_for_broken_players(games: Iterable[Record], match: MatchSettings) -> Iterator[Record]:
    """Pass a match's games on, but hold back the forfeits of a player until it has answered once.

    One that never does, such as a network of the wrong shape, has no strength to measure.
    """
    held: dict[int, list[Record]] = {0: [], 1: []}  # by each player that has not answered yet
    for game in games:
        for player, effort in enumerate(game.efforts):
            if effort.moves:
                yield from held.pop(player, ())
        if (loser := game.forfeiter) is None or loser not in held:
            yield game
            continue
        held[loser].append(game)
        if len(held[loser]) == FIRST_MOVES_TO_FAIL:
            raise ValueError(
                f"The player {short(match.names[loser])!r} cannot play {short(match.game)}: it "
                f"gave no move in {FIRST_MOVES_TO_FAIL} games. {game.reason}"
            )
    yield from chain(*held.values())


def _set_up_watched(fixture: Fixture, watchdog: Watchdog) -> None:
    try:
        watchdog.run(partial(set_up, fixture))
    except Stopped as stop:
        if (note := msgspec.convert(stop.note, Note | None)) is None:
            raise _crashes(fixture, "the env") from None
        if note.stage == "starting":
            raise cannot_start(fixture, note.player, _reason(note, stop)) from None
        name = short(fixture.names[note.player])
        raise ValueError(f"{name!r} cannot close: {_reason(note, stop)}") from None


def _play_group(group: list[Fixture]) -> list[Record]:
    return play_in_lockstep(group, {}) if len(group) > 1 else [play_game(group[0])]


def _play_each_alone(group: list[Fixture], deaths: int = 0) -> list[Record]:
    with Watchdog() as watchdog:
        return [_play_watched(fixture, watchdog, deaths) for fixture in group]


def _play_watched(fixture: Fixture, watchdog: Watchdog, deaths: int = 0) -> Record:
    """A process may die through no fault of the player's, so it must die twice for a forfeit."""
    try:
        return watchdog.run(partial(play_game, fixture))
    except Stopped as stop:
        note: Note | None = msgspec.convert(stop.note, Note | None)
        if note and note.game and note.stage == "closing":
            return note.game
        if stop.seconds is None and not deaths:
            return _play_watched(fixture, watchdog, deaths=1)
        if note is None or note.game is None:
            raise _crashes(fixture, "the env") from None
        if stop.seconds is None and note.is_our_agent:
            name = short(fixture.names[note.player])
            raise _crashes(fixture, f"{name!r}, or its copy of the env,") from None
        return msgspec.structs.replace(note.game, reason=_reason(note, stop))


def _reason(note: Note, stop: Stopped) -> str:
    return blame.DIED if stop.seconds is None else blame.too_slow(note.stage, stop.seconds)


def _crashes(fixture: Fixture, culprit: str) -> BrokenExecutor:
    return BrokenExecutor(
        f"Game {fixture.index} is nobody's loss: {culprit} crashes, and kills its process."
    )
