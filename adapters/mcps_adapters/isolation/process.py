"""Starting the throw-away process, waiting for it, and bringing its result back.

On Linux it is a fork, which has the caller's globals and starts at once. Elsewhere forks are unsafe
or missing, so it is a new interpreter.
"""

import contextlib
import math
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar

import cloudpickle
import psutil

from mcps_adapters.isolation import guard, landlock, shipping

T = TypeVar("T")
FORKS = sys.platform == "linux"
_SECONDS_TO_START = 60.0  # which a new interpreter may take for its imports
_SECONDS_TO_IMPROVE = 5.0  # on a result that the function has settled for
_SERVE = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from mcps_adapters.isolation.process import serve; serve(sys.argv[1])"
)
_folder: Path  # inside the process, where its result goes


class Unfinished(Exception):
    """The function gave no result. The text is a clause that says why, and can follow "as"."""


class _Stuck(Unfinished):
    pass


def isolated(function: Callable[[], T], seconds: float, idle: float = math.inf) -> T:
    """What `function()` returns in a process of its own, which is killed after `seconds`.

    It raises `Unfinished` if the function raises, crashes, is late, or does no work for `idle`
    seconds. A fork that is stuck so may wait for a thread that it lacks, and a new interpreter
    then has a try. Inside, `attempts()` lists what the function has tried to do to the world.
    """
    with contextlib.suppress(_Stuck):
        if FORKS:
            return _run(function, seconds, idle, forks=True)
    return _run(function, seconds, idle, forks=False)


def settle_for(result: object) -> None:
    """Inside the process: give this result, unless the function returns a better one soon."""
    _hand_back(cloudpickle.dumps((result, None)))


def _run(function: Callable[[], T], seconds: float, idle: float, forks: bool) -> T:
    with tempfile.TemporaryDirectory(prefix="mcps-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        try:
            child = _fork(function, folder, seconds) if forks else _spawn(function, folder)
        except OSError as error:
            raise Unfinished(f"no process could be started ({error})") from error
        try:
            if not forks:
                _wait(child, _SECONDS_TO_START, math.inf, folder / "started")
            has_ended = _wait(child, seconds, idle, folder / "result")
            if (folder / "result").exists():
                _wait(child, _SECONDS_TO_IMPROVE, math.inf)
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
                child.wait()
        if not (folder / "result").exists():
            raise Unfinished("its process died" if has_ended else f"it took over {seconds:g} s")
        result, failure = pickle.loads((folder / "result").read_bytes())
    if failure:
        raise Unfinished(failure)
    return result


def _wait(child: psutil.Process, seconds: float, idle: float, flag: Path | None = None) -> bool:
    """Whether the child ends, or makes the file `flag`, in time."""
    start = active = time.monotonic()
    work = 0.0
    while (now := time.monotonic()) - start < seconds:
        with contextlib.suppress(psutil.TimeoutExpired):
            child.wait(0.005)
            return True
        if flag and flag.exists():
            return True
        with contextlib.suppress(psutil.NoSuchProcess):
            if work != (work := sum(child.cpu_times()[:2])):
                active = now
        if now - active > idle:
            raise _Stuck(f"it waited for {idle:g} s and did nothing")
    return False


def _fork(function: Callable[[], object], folder: Path, seconds: float) -> psutil.Process:
    from mcps_adapters.isolation import inherited  # which needs Linux

    # A fork warns of deadlocks, which the time limit ends. `catch_warnings` is unsafe in threads,
    # and any change of the filters makes Python repeat the warnings that it shows only once.
    if [("ignore", None, Warning, re.compile(__name__), 0)] != warnings.filters[:1]:
        warnings.filterwarnings("ignore", module=__name__)
    if pid := os.fork():
        return psutil.Process(pid)
    try:
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM:
            signal.signal(number, signal.SIG_DFL)
        signal.alarm(math.ceil(seconds) + 1)  # in case the parent is killed
        inherited.detach(folder)
        landlock.confine_writes(folder)
        _answer(function, folder)
    finally:
        os._exit(1)


def _spawn(function: Callable[[], object], folder: Path) -> psutil.Process:
    try:
        (folder / "task").write_bytes(shipping.dumps(function))
    except Exception as error:
        raise Unfinished(f"it cannot be sent to another process ({error!r})") from error
    null, command = subprocess.DEVNULL, [sys.executable, "-c", _SERVE, str(folder), *sys.path]
    return psutil.Popen(command, stdin=null, stdout=null, stderr=null)


def serve(name: str) -> NoReturn:
    """All that a new interpreter does."""
    folder = Path(name)

    def load_and_call() -> object:
        function = pickle.loads((folder / "task").read_bytes())
        (folder / "started").touch()
        guard.forget()
        return function()

    _answer(load_and_call, folder)


def _answer(function: Callable[[], object], folder: Path) -> NoReturn:
    global _folder
    guard.install(_folder := folder)
    warnings.simplefilter("ignore")
    try:
        settle_for(function())
    except BaseException as error:
        failure = str(error) if isinstance(error, Unfinished) else f"it raised {error!r:.300}"
        if not (folder / "result").exists():
            _hand_back(pickle.dumps((None, failure)))
    os._exit(0)  # with no exit handlers and no finalisers, which are the parent's to run


def _hand_back(answer: bytes) -> None:
    (_folder / "half").write_bytes(answer)
    (_folder / "half").replace(_folder / "result")
