"""The one pool that runs jobs: in this process, in processes of its own, or on any executor."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from functools import partial
from itertools import chain, islice
from queue import SimpleQueue
from typing import TYPE_CHECKING, Generic, Self, TypeVar

import cloudpickle

from mcps_envs import checks

if TYPE_CHECKING:
    import loky

MOST_PROCESSES = max(64, 4 * (os.cpu_count() or 1))
MOST_WORKERS = 100_000  # of an executor
ASSUMED_WORKERS = 64  # of an executor whose size we are not told
JOBS_PER_WORKER = 2  # one running and one waiting, so workers stay busy and memory stays flat
_REST_SECONDS = 600
_shared_count = 0

Job = TypeVar("Job")
Result = TypeVar("Result")


class JobsLost(BrokenExecutor):
    """A worker died or an executor broke, and the jobs that it had will never finish."""


class Pool:
    """Use it in a `with` block, at whose end no job is left running.

    Args:
        workers: How many processes to start when the first jobs come: by default one a core.
            With 0, jobs run in this process.
        executor: Runs the jobs instead, and stays open. `workers` then says how large it is.
    """

    def __init__(self, workers: int | None = None, executor: Executor | None = None) -> None:
        import loky

        if not (executor is None or isinstance(executor, Executor)):
            raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
        if workers is not None:
            most = MOST_PROCESSES if executor is None else MOST_WORKERS
            workers = checks.integer("workers", workers, 0, most)
        if executor is not None:
            workers = workers or ASSUMED_WORKERS
        self.workers: int = loky.cpu_count() if workers is None else workers
        self.executor = executor
        self._processes: loky.ProcessPoolExecutor | None = None
        self._process_count = 0
        self._stop_feeding: Callable[[bool], None] = lambda waits: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Kill our processes. A caller's executor cannot stop a job, so wait, unless for Ctrl-C."""
        self._stop_processes()
        if self.executor is not None:
            self._stop_feeding(kind is not KeyboardInterrupt)

    def map(
        self,
        function: Callable[[Job], Result],
        jobs: Iterable[Job],
        if_lost: Callable[[Job], Result] | None = None,
    ) -> Iterator[Result]:
        """Start on the jobs at once, and return their results in the order of finishing.

        `jobs` is read only as workers need more. Collect the results before the next call.

        The first error ends the run. On a caller's executor, which cannot stop the jobs that have
        begun, their results come first. When a worker dies, `if_lost` is called here with each job
        that may have killed it. Without `if_lost`, or if the executor breaks, `JobsLost` is raised.
        """
        again = None if if_lost is None else partial(_only_result, if_lost)
        return self.flat_map(partial(_only_result, function), jobs, again)

    def flat_map(
        self,
        function: Callable[[Job], Iterable[Result]],
        jobs: Iterable[Job],
        if_lost: Callable[[Job], Iterable[Result]] | None = None,
    ) -> Iterator[Result]:
        """As `map`, for jobs that yield many results. Those from before an error still count."""
        if not self.workers:
            return chain.from_iterable(map(function, jobs))
        feed = _Feed(function, iter(jobs), JOBS_PER_WORKER * self.workers)
        self._stop_feeding = feed.stop
        self._start(feed)
        return self._collect(feed, if_lost)

    def _start(self, feed: "_Feed[Job, Result]") -> None:
        if self.executor is not None:
            feed.fill(self.executor)
            return
        first = list(islice(feed.jobs, self.workers))
        if len(first) > self._process_count:  # a few jobs need only a few processes
            self._stop_processes()
            self._processes, self._process_count = start_processes(len(first)), len(first)
        if first:
            feed.jobs = chain(first, feed.jobs)
            feed.fill(self._processes)

    def _collect(
        self, feed: "_Feed[Job, Result]", if_lost: Callable[[Job], Iterable[Result]] | None
    ) -> Iterator[Result]:
        is_ours = self.executor is None
        while feed.running or feed.lost:
            while feed.running and not (is_ours and feed.error):
                yield from feed.next_results()
                feed.fill(self._processes if is_ours else self.executor)
            if feed.error:
                self._stop_processes()
                raise feed.error
            if feed.lost:
                self._stop_processes()
                if if_lost is None or (feed.is_broken and not is_ours):
                    raise JobsLost(
                        "The executor stopped working: a worker died, or its cluster went away."
                    )
                while feed.lost:
                    yield from if_lost(feed.lost.pop(0))
                feed.is_broken = False
                self._start(feed)

    def _stop_processes(self) -> None:
        if self._processes is not None:
            self._processes.shutdown(kill_workers=True)
        self._processes, self._process_count = None, 0


class _Feed(Generic[Job, Result]):
    """The jobs of one call: those to come, those in flight and those that were lost."""

    def __init__(
        self, function: Callable[[Job], Iterable[Result]], jobs: Iterator[Job], most: int
    ) -> None:
        self._function, self.jobs, self._most = function, jobs, most
        self.running: dict[Future[tuple[list[Result], bytes | None]], Job] = {}
        self._finished: SimpleQueue[Future[tuple[list[Result], bytes | None]]] = SimpleQueue()
        self.lost: list[Job] = []
        self.is_broken = False
        self.error: BaseException | None = None

    def fill(self, executor: Executor | None) -> None:
        if executor is None or self.lost or self.error:
            return
        for job in islice(self.jobs, self._most - len(self.running)):
            try:
                future = executor.submit(_run_job, self._function, job)
            except BrokenExecutor:
                self.lost.append(job)
                self.is_broken = True
                return
            self.running[future] = job
            future.add_done_callback(self._finished.put)

    def next_results(self) -> list[Result]:
        """Wait for a job to end."""
        job = self.running.pop(future := self._finished.get())
        if future.cancelled() or isinstance(error := future.exception(), BrokenExecutor):
            self.lost.append(job)
            self.is_broken = True
            return []
        if type(error).__name__ == "KilledWorker":  # Dask gave this job up, and works on
            self.lost.append(job)
            return []
        results, pickled_error = ([], None) if error else future.result()
        if not self.error and (error or pickled_error):
            self.error = error or cloudpickle.loads(pickled_error)
            self.stop(waits=False)
        return results

    def stop(self, waits: bool) -> None:
        begun = [future for future in self.running if not future.cancel()]
        if waits:
            wait(begun)


def _only_result(function: Callable[[Job], Result], job: Job) -> list[Result]:
    return [function(job)]


def _run_job(
    function: Callable[[Job], Iterable[Result]], job: Job
) -> tuple[list[Result], bytes | None]:
    """Run in a worker. Return the results, and the error that ended them, pickled."""
    results: list[Result] = []
    try:
        results.extend(function(job))
    except Exception as error:
        return results, cloudpickle.dumps(portable(error))
    return results, None


def portable(error: Exception) -> Exception:
    """The error, or else its text: one that cannot be unpickled breaks or hangs an executor."""
    try:
        copy = cloudpickle.loads(cloudpickle.dumps(error))
    except Exception:
        copy = RuntimeError("".join(traceback.format_exception_only(error)).strip())
    copy.add_note("In the worker:\n" + "".join(traceback.format_exception(error)))
    return copy


def start_processes(count: int) -> "loky.ProcessPoolExecutor":
    import loky

    return loky.ProcessPoolExecutor(count, initializer=_become_worker, initargs=(os.getpid(),))


def shared_processes(count: int) -> Executor:
    """At least so many processes that all callers share. Each ends after some minutes of rest."""
    import loky

    global _shared_count
    _shared_count = max(_shared_count, count)
    return loky.get_reusable_executor(
        _shared_count, timeout=_REST_SECONDS, initializer=_become_worker, initargs=(os.getpid(),)
    )


def submit(
    executor: Executor, function: Callable[[Job], Result], job: Job
) -> "Future[tuple[list[Result], bytes | None]]":
    """Start one job, for a caller who may not wait for it. Read it with `result_of`."""
    return executor.submit(_run_job, partial(_only_result, function), job)


def result_of(future: "Future[tuple[list[Result], bytes | None]]") -> Result:
    results, pickled_error = future.result()
    if pickled_error:
        raise cloudpickle.loads(pickled_error)
    return results[0]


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
