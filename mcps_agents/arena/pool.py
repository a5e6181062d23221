"""Spreading games over processes or any executor, and surviving a worker's death."""

import json
import os
import signal
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from queue import SimpleQueue

from mcps_agents.arena.referee import Fixture, Record, play_game

GAMES_PER_WORKER = 2  # one running and one waiting: busy workers, and flat memory
ASSUMED_WORKERS = 64  # of an executor whose size we are not told


def play_games(
    fixtures: Iterator[Fixture], workers: int | None, executor: Executor | None
) -> Generator[Record, None, None]:
    """Yield each game as it finishes. `fixtures` is read only as workers need more."""
    if executor is not None:
        lost = yield from _feed(executor, fixtures, workers or ASSUMED_WORKERS, patient=True)
        if lost:
            raise BrokenExecutor(
                "The executor stopped working: a worker died, or its cluster went away. "
                "Run again with the same log to go on."
            )
    elif workers == 0:
        yield from map(play_game, fixtures)
    else:
        import loky

        workers = workers or loky.cpu_count()
        while head := list(islice(fixtures, workers)):
            with _processes(len(head)) as pool:
                lost = yield from _feed(pool, chain(head, fixtures), workers, patient=False)
            yield from map(_play_watched, lost)


def _feed(
    executor: Executor, fixtures: Iterator[Fixture], workers: int, *, patient: bool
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
                    future = executor.submit(play_game, fixture)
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
                yield _play_watched(fixture)
            else:
                yield future.result()
    finally:
        if patient:
            wait([future for future in running if not future.cancel()])


def _play_watched(fixture: Fixture) -> Record:
    """Replay a lost game alone. If it kills this process too, the player who was moving did it."""
    with tempfile.TemporaryDirectory() as folder, _processes(1) as pool:
        trail = Path(folder, "trail.json")
        try:
            return pool.submit(play_game, fixture, trail).result()
        except BrokenExecutor as error:
            if trail.exists():
                return json.loads(trail.read_text())
            raise BrokenExecutor(
                f"Game {fixture.index + 1} kills its process while no player is moving: the env "
                "crashes, or a player does when it starts."
            ) from error


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    import loky

    pool = loky.ProcessPoolExecutor(count, initializer=_become_worker, initargs=(os.getpid(),))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _become_worker(parent: int) -> None:
    """Leave Ctrl-C and standard output to the parent, and do not outlive it."""

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's id
        threading.Thread(target=follow_parent, daemon=True).start()
