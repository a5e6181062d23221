"""Budgets, and keeping to them with code that sees neither a clock nor Ctrl-C."""

import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mcps_agents.search.algorithm import MAX_PLAYOUTS

Clock = Callable[[], float]
CLOCKS: dict[str, Clock] = {"wall": time.perf_counter, "cpu": time.thread_time}

_FASTEST_RATE = 50e6  # playouts a second that nothing reaches; bounds the memory a time can need
_BATCH_SECONDS = 0.02  # compiled code comes up for air this often


class Budget(NamedTuple):
    playouts: int
    seconds: float  # may be infinite

    @classmethod
    def of(cls, playouts: int | None, seconds: float | None) -> "Budget":
        most = MAX_PLAYOUTS if seconds is None else math.ceil(seconds * _FASTEST_RATE)
        return cls(min(playouts or most, most, MAX_PLAYOUTS), seconds or math.inf)


def batches(work: int, first: int, clock: Clock, deadline: float) -> Iterator[int]:
    """Split `work` into sizes for the caller to do in turn, at least one, until the deadline."""
    batch, before = first if deadline == math.inf else 1, clock()
    while True:
        batch = min(batch, work)
        yield batch
        work, now = work - batch, clock()
        if work == 0 or now >= deadline:
            return
        # Aim at half the time left, as playouts slow down while the tree grows.
        span, rate = min(_BATCH_SECONDS, (deadline - now) / 2), batch / max(now - before, 1e-7)
        batch, before = max(1, min(int(span * rate), 16 * batch)), now
