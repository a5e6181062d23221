"""Playing each game in a process that can be stopped, and blaming the player who held it up.

Nothing inside a process can stop every player: a loop in C sees no signal, and Python code can
catch any exception. So the process notes in a file whose code it runs, and is killed from outside.
"""

import json
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from mcps_agents.arena import referee
from mcps_agents.arena.referee import Announce, Fixture, Record

START_SECONDS = 300  # for a player to start or close, which may load a model or compile
POLL_SECONDS = 0.05

Job = Callable[[Fixture, Announce], Any]
_submitting = threading.Lock()


class _Stopped(Exception):
    """A process ended while it ran a player's code."""

    def __init__(self, note: dict[str, Any], seconds: float | None = None) -> None:
        self.stage, self.player, self.game = note["stage"], note["player"], note["game"]
        self.died = seconds is None
        self.reason = (
            "Its process died." if seconds is None else referee.too_slow(self.stage, seconds)
        )


class Watchdog:
    """Any number of threads may call it at once. A process is used again until it is killed."""

    def __init__(self) -> None:
        self._lock, self._closed = threading.Lock(), False
        self._processes: list[Any] = []
        self._idle: list[Any] = []

    def set_up(self, fixture: Fixture) -> None:
        try:
            self._watch(referee.set_up, fixture)
        except _Stopped as stop:
            if stop.stage == "starting":
                raise referee.cannot_start(fixture, stop.player, stop.reason) from None
            raise ValueError(
                f"{fixture.names[stop.player]!r} cannot close: {stop.reason}"
            ) from None

    def play(self, fixture: Fixture, *, second_chance: bool = True) -> Record:
        """A process may die through no fault of the player's, so by default it must die twice."""
        try:
            return self._watch(referee.play_game, fixture)
        except _Stopped as stop:
            if stop.game is None:  # the env raised, and a player hung as it was closed
                raise env_crashes(fixture) from None
            if stop.stage == "closing":
                return stop.game
            if not (stop.died and second_chance):
                return stop.game | {"reason": stop.reason}
        except BrokenExecutor:
            if not second_chance:
                raise
        return self.play(fixture, second_chance=False)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._processes:
                self._processes.pop().shutdown(kill_workers=True)

    def _watch(self, job: Job, fixture: Fixture) -> Any:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            notes = Path(folder, "notes")
            notes.touch()
            with self._lock:
                if self._closed:
                    raise BrokenExecutor("The run has stopped.")
                if not self._idle:
                    self._processes.append(start_processes(1))
                    self._idle.append(self._processes[-1])
                process = self._idle.pop()
            try:
                result = _wait(_submit(process, job, fixture, notes), fixture, notes)
            except BaseException as error:
                self._kill(process)
                if not isinstance(error, BrokenExecutor):
                    raise
                if note := _read(notes):
                    raise _Stopped(note) from None
                raise env_crashes(fixture) from error
            self._idle.append(process)
            return result

    def _kill(self, process: Any) -> None:
        with self._lock:
            if process in self._processes:
                self._processes.remove(process)
                process.shutdown(kill_workers=True)


def play_watched(fixture: Fixture, *, second_chance: bool = True) -> Record:
    """Play one game in a process of its own."""
    with closing(Watchdog()) as watchdog:
        return watchdog.play(fixture, second_chance=second_chance)


def env_crashes(fixture: Fixture) -> BrokenExecutor:
    return BrokenExecutor(
        f"Game {fixture.index + 1} kills its process outside the players' code: the env crashes."
    )


def _submit(process: Any, job: Job, fixture: Fixture, notes: Path) -> Future[Any]:
    # A Dask worker is a daemon, and Python lets no daemon start a process, lest it be orphaned.
    # Ours end with their parent.
    current = multiprocessing.current_process()
    with _submitting:
        daemon, current.daemon = current.daemon, False
        try:
            return process.submit(_run_noted, job, fixture, notes)
        finally:
            current.daemon = daemon


def _wait(future: Future[Any], fixture: Fixture, notes: Path) -> Any:
    """Return the job's result, unless one of its notes stands for longer than it may."""
    last, since = None, 0.0
    while not wait([future], POLL_SECONDS).done:
        note = _read(notes)
        if note != last:
            last, since = note, time.monotonic()
        elif note and (limit := fixture.move_timeout) is not None:
            seconds = limit if note["stage"] == "moving" else max(limit, START_SECONDS)
            if time.monotonic() - since > seconds:
                raise _Stopped(note, seconds)
    return future.result()


def _run_noted(job: Job, fixture: Fixture, notes: Path) -> Any:
    """Run in the watched process. Each note overwrites the first line of the file."""
    with open(notes, "r+b", buffering=0) as file:

        def announce(stage: str, player: int | None, game: Record | None) -> None:
            note = {"stage": stage, "player": player, "game": game} if stage else None
            file.seek(0)
            file.write(json.dumps(note).encode() + b"\n")

        return job(fixture, announce)


def _read(notes: Path) -> dict[str, Any] | None:
    with open(notes, "rb") as file, suppress(ValueError):  # it may be half written
        return json.loads(file.readline())
    return None


def start_processes(count: int) -> Any:
    import loky

    return loky.ProcessPoolExecutor(count, initializer=_become_worker, initargs=(os.getpid(),))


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
