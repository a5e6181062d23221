"""Spreading games over processes or any executor, and surviving a worker's death."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import islice
from queue import SimpleQueue

from mcps_agents.arena.referee import Fixture, Record, play_game, set_up
from mcps_agents.arena.watchdog import Watchdog, env_crashes, play_watched, start_processes

GAMES_PER_WORKER = 2  # one running and one waiting: busy workers, and flat memory
ASSUMED_WORKERS = 64  # of an executor whose size we are not told


class Pending(Iterator[Fixture]):
    """Games that wait for a worker. More can be added, also after the last was taken."""

    def __init__(self, later: Iterable[Fixture] = ()) -> None:
        self.first, self._later = deque[Fixture](), iter(later)

    def __next__(self) -> Fixture:
        return self.first.popleft() if self.first else next(self._later)


def set_up_games(fixtures: Iterable[Fixture], watchdog: Watchdog) -> None:
    """Raise if a game or a player cannot start. Each player is tried once on each game."""
    tried: set[tuple[bytes, bytes]] = set()
    for fixture in fixtures:
        game, *players = fixture.entrants
        if new := {(game, player) for player in players} - tried:
            tried |= new
            (set_up if fixture.move_timeout is None else watchdog.set_up)(fixture)


def play_games(
    fixtures: Iterator[Fixture],
    workers: int | None,
    executor: Executor | None,
    watchdog: Watchdog | None,
) -> Generator[Record, None, None]:
    """Yield each game as it finishes. `fixtures` is read only as workers need more.

    Games with a move timeout need the `watchdog`, which is closed when the caller stops.
    """
    import loky

    if executor is not None:
        play = play_watched if watchdog else play_game
        lost = yield from _feed(executor, play, fixtures, workers or ASSUMED_WORKERS, patient=True)
        if lost:
            raise BrokenExecutor(
                "The executor stopped working: a worker died, or its cluster went away. "
                "Run again with the same log to go on."
            )
    elif workers == 0:
        yield from map(watchdog.play if watchdog else play_game, fixtures)
    elif watchdog:
        workers = workers or loky.cpu_count()
        with ThreadPoolExecutor(workers) as threads, closing(watchdog):
            lost = yield from _feed(threads, watchdog.play, fixtures, workers, patient=False)
        if lost:
            raise env_crashes(lost[0])
    else:
        workers = workers or loky.cpu_count()
        games = fixtures if isinstance(fixtures, Pending) else Pending(fixtures)
        while head := list(islice(games, workers)):
            games.first.extendleft(reversed(head))
            pool = start_processes(len(head))
            try:
                lost = yield from _feed(pool, play_game, games, workers, patient=False)
            finally:
                pool.shutdown(kill_workers=True)
            yield from map(_replay, lost)


def _feed(
    executor: Executor,
    play: Callable[[Fixture], Record],
    fixtures: Iterator[Fixture],
    workers: int,
    *,
    patient: bool,
) -> Generator[Record, None, list[Fixture]]:
    """Keep the executor busy until the games run out or it breaks; return the games it lost.

    If the caller stops early, a `patient` feed waits for the games that cannot be cancelled.
    """
    running: dict[Future[Record], Fixture] = {}
    finished: SimpleQueue[Future[Record]] = SimpleQueue()
    lost: list[Fixture] = []
    try:
        while True:
            while not lost and len(running) < GAMES_PER_WORKER * workers:
                if (fixture := next(fixtures, None)) is None:
                    break
                try:
                    future = executor.submit(play, fixture)
                except BrokenExecutor:
                    lost.append(fixture)
                else:
                    running[future] = fixture
                    future.add_done_callback(finished.put)
            if not running:
                return lost
            future = finished.get()
            fixture = running.pop(future)
            if future.cancelled() or isinstance(future.exception(), BrokenExecutor):
                lost.append(fixture)
            elif type(future.exception()).__name__ == "KilledWorker":  # Dask gave this game up
                yield _replay(fixture)
            else:
                yield future.result()
    finally:
        if patient:
            wait([future for future in running if not future.cancel()])


def _replay(fixture: Fixture) -> Record:
    """Play a lost game alone. If it kills this process too, the player who was moving did it."""
    return play_watched(fixture, second_chance=False)
