"""Running a job in a process that can be stopped, and telling what it was doing at the end.

Nothing inside a process can stop every job: a loop in C sees no signal, and Python code can catch
any exception. So the job notes in a file what it does next, and is killed from outside.
"""

import json
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mcps_agents.jobs.pool import JobsLost, Result, portable, start_processes

if TYPE_CHECKING:
    import loky

POLL_SECONDS = 0.05

Announce = Callable[[object, float | None], None]
"""Takes a note on what the job does next, as JSON data, and the seconds that this may take."""

_submitting = threading.Lock()


class Stopped(Exception):
    """The job's process died, or was killed after `seconds`. `note` is the last one, or None."""

    def __init__(self, note: object, seconds: float | None) -> None:
        self.note, self.seconds = note, seconds


class Watchdog:
    """Any number of threads may call it at once. A process is used again until it is killed."""

    def __init__(self) -> None:
        self._lock, self._closed = threading.Lock(), False
        self._processes: list[loky.ProcessPoolExecutor] = []
        self._idle: list[loky.ProcessPoolExecutor] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._processes:
                self._processes.pop().shutdown(kill_workers=True)

    def run(self, job: Callable[[Announce], Result]) -> Result:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            notes = Path(folder, "notes")
            notes.touch()
            with self._lock:
                if self._closed:
                    raise JobsLost("The run has stopped.")
                if not self._idle:
                    self._processes.append(start_processes(1))
                    self._idle.append(self._processes[-1])
                process = self._idle.pop()
            try:
                result = _wait(_submit(process, job, notes), notes)
            except BaseException as error:
                self._kill(process)
                if isinstance(error, BrokenExecutor):
                    raise Stopped(_read(notes)[0], None) from error
                raise
            self._idle.append(process)
            return result

    def _kill(self, process: "loky.ProcessPoolExecutor") -> None:
        with self._lock:
            if process in self._processes:
                self._processes.remove(process)
                process.shutdown(kill_workers=True)


def _submit(
    process: "loky.ProcessPoolExecutor", job: Callable[[Announce], Result], notes: Path
) -> Future[Result]:
    # A Dask worker is a daemon, and Python lets no daemon start a process, lest it be orphaned.
    # Ours end with their parent.
    current = multiprocessing.current_process()
    with _submitting:
        daemon, current.daemon = current.daemon, False
        try:
            return process.submit(_run_with_notes, job, notes)
        finally:
            current.daemon = daemon


def _wait(future: Future[Result], notes: Path) -> Result:
    """Return the job's result, unless one of its notes stands for longer than it may."""
    last, since = None, 0.0
    while not wait([future], POLL_SECONDS).done:
        note, seconds = _read(notes)
        if note != last:
            last, since = note, time.monotonic()
        elif seconds is not None and time.monotonic() - since > seconds:
            raise Stopped(note, seconds)
    return future.result()


def _run_with_notes(job: Callable[[Announce], Result], notes: Path) -> Result:
    """Run in the watched process. Each note overwrites the first line of the file."""
    with open(notes, "r+b", buffering=0) as file:

        def announce(note: object, seconds: float | None) -> None:
            file.seek(0)
            file.write(json.dumps([note, seconds]).encode() + b"\n")

        try:
            return job(announce)
        except Exception as error:
            raise portable(error) from None


def _read(notes: Path) -> tuple[object, float | None]:
    with open(notes, "rb") as file, suppress(ValueError):  # it may be half written
        note, seconds = json.loads(file.readline())
        return note, seconds
    return None, None
