"""Refusing a search whose borrowed variables another thread may write to.

A variable has one value for all threads. While copies use it, what a thread stores there would be
lost once the real value is put back.
"""

import gc
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from types import FrameType, FunctionType

from mcps_adapters.copying.containment.effects import ALLOW
from mcps_adapters.copying.containment.footprint import Footprint
from mcps_adapters.copying.containment.reach import Reach
from mcps_adapters.errors import CopyError

_WAITS = "threading.join", "concurrent.futures._base.result"  # for a thread, and for a job
# A thread in these waits for a whole pool, or plays a match, whose games take turns.
_HARMLESS = "concurrent.futures.thread.shutdown", "mcps_agents.arena"
_PAUSE = 0.1  # seconds, in which a thread that has just started this one can begin to wait for it
_MOST_THREADS = 256  # that a footprint remembers


def check_threads(footprint: Footprint) -> None:
    """Raise `CopyError` if the code that another thread runs can change a borrowed variable."""
    if any(_conflicts(footprint)):
        time.sleep(_PAUSE)
        for variable, function in _conflicts(footprint):
            raise CopyError(
                f"The env's steps change {variable}, and so may another thread, which runs "
                f"{function}. What that thread stored during a search would be lost. Keep the "
                f"value in the env, or use processes instead of threads. {ALLOW}"
            )


def _conflicts(footprint: Footprint) -> Iterator[tuple[str, str]]:
    """The names of each such variable, and of the function that its writer was started with."""
    for thread, innermost in sys._current_frames().items():
        frames = [frame for frame, _ in traceback.walk_stack(innermost)]
        own = [each for each in frames if footprint.reach.is_own_module(_module(each))]
        if thread == threading.get_ident() or not own or any(map(_is_harmless, frames)):
            continue
        if len(footprint.threads) >= _MOST_THREADS:
            footprint.threads.clear()
        if (reach := footprint.threads.get(key := (thread, own[-1].f_code))) is None:
            reach = footprint.threads[key] = _reach_of(own, footprint.reach)
        for variable in filter(reach.is_written, filter(footprint.knows, reach.variables)):
            yield variable.label, own[-1].f_code.co_qualname


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _name(frame: FrameType) -> str:
    return f"{_module(frame)}.{frame.f_code.co_name}"


def _is_harmless(frame: FrameType) -> bool:
    """A thread that waits for anything but this one could wake in the middle of the search."""
    if _name(frame) in _WAITS and frame.f_locals["timeout"] is None:
        return any(frame.f_locals["self"] is each for each in _this_thread_and_its_job())
    return _name(frame).startswith(_HARMLESS)


def _this_thread_and_its_job() -> Iterator[object]:
    yield threading.current_thread()
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if _name(frame) == "concurrent.futures.thread.run":
            yield getattr(frame.f_locals["self"], "future", None)


def _reach_of(frames: list[FrameType], of_env: Reach) -> Reach:
    """The envs that a thread holds count only if its code may step one."""
    inner = [frame for frame in frames if frame.f_locals is not frame.f_globals]
    holders = gc.get_referrers(*(frame.f_code for frame in inner))  # which have the closures
    functions = [each for each in holders if type(each) is FunctionType]
    functions += [FunctionType(f.f_code, f.f_globals) for f in frames if f not in inner]
    held = [functions, *([*frame.f_locals.values()] for frame in inner)]
    reach = of_env.from_code(held, enters_envs=False)
    return of_env.from_code(held, enters_envs=True) if reach.is_named("step") else reach
