"""Handing games to a pool, and finding the player at fault when a process hangs or dies."""

from collections.abc import Generator, Iterable
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from functools import partial

from mcps_agents.arena.referee import Fixture, Record, cannot_start, play_game, set_up, too_slow
from mcps_agents.jobs.pool import JobsLost, Pool
from mcps_agents.jobs.watchdog import Stopped, Watchdog


def set_up_games(fixtures: Iterable[Fixture], watchdog: Watchdog) -> None:
    """Raise if a game or a player cannot start. Each player is tried once on each game."""
    tried: set[tuple[bytes, bytes]] = set()
    for fixture in fixtures:
        game, *players = fixture.entrants
        if new := {(game, player) for player in players} - tried:
            tried |= new
            if fixture.move_timeout is None:
                set_up(fixture)
            else:
                _set_up_watched(fixture, watchdog)


def play_games(
    fixtures: Iterable[Fixture], pool: Pool, watchdog: Watchdog | None = None
) -> Generator[Record, None, None]:
    """Yield each game as it finishes. `fixtures` is read only as workers need more.

    Games with a move timeout need the `watchdog`, which is closed when the caller stops.
    """
    if watchdog is None or pool.executor is not None:
        play = play_game if watchdog is None else _play_alone
        try:
            yield from pool.map(play, fixtures, if_lost=partial(_play_alone, deaths=1))
        except JobsLost as error:
            raise JobsLost(f"{error} Run again with the same log to go on.") from None
    else:  # the watchdog has the processes, and a thread waits for each
        workers = max(pool.workers, 1)
        with ThreadPoolExecutor(workers) as threads, Pool(workers, threads) as waiting, watchdog:
            yield from waiting.map(partial(_play_watched, watchdog=watchdog), fixtures)


def _set_up_watched(fixture: Fixture, watchdog: Watchdog) -> None:
    try:
        watchdog.run(partial(set_up, fixture))
    except Stopped as stop:
        if stop.note is None:
            raise _env_crashes(fixture) from None
        if stop.note["stage"] == "starting":
            raise cannot_start(fixture, stop.note["player"], _reason(stop)) from None
        name = fixture.names[stop.note["player"]]
        raise ValueError(f"{name!r} cannot close: {_reason(stop)}") from None


def _play_alone(fixture: Fixture, deaths: int = 0) -> Record:
    with Watchdog() as watchdog:
        return _play_watched(fixture, watchdog, deaths)


def _play_watched(fixture: Fixture, watchdog: Watchdog, deaths: int = 0) -> Record:
    """A process may die through no fault of the player's, so it must die twice for a forfeit."""
    try:
        return watchdog.run(partial(play_game, fixture))
    except Stopped as stop:
        game = stop.note and stop.note["game"]
        if game and stop.note["stage"] == "closing":
            return game
        if stop.seconds is None and not deaths:
            return _play_watched(fixture, watchdog, deaths=1)
        if not game:
            raise _env_crashes(fixture) from None
        return game | {"reason": _reason(stop)}


def _reason(stop: Stopped) -> str:
    if stop.seconds is None:
        return "Its process died."
    return too_slow(stop.note["stage"], stop.seconds)


def _env_crashes(fixture: Fixture) -> BrokenExecutor:
    return BrokenExecutor(
        f"Game {fixture.index + 1} kills its process outside the players' code: the env crashes."
    )
