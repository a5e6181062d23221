"""Budgets, and keeping to them with code that sees neither a clock nor Ctrl-C."""

import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

Clock = Callable[[], float]
CLOCKS: dict[str, Clock] = {"wall": time.perf_counter, "cpu": time.thread_time}

MAX_PLAYOUTS = 2 * 10**9  # with the window's playouts on top, a count still fits 31 bits
_FASTEST_RATE = 50e6  # playouts a second that nothing reaches
_BATCH_SECONDS = 0.02  # compiled code comes back to Python this often


class Budget(NamedTuple):
    """What is left for a search: it ends with the playouts or at the deadline."""

    playouts: int
    clock: Clock
    deadline: float  # may be infinite

    def is_late(self) -> bool:
        return self.clock() >= self.deadline

    def is_only_timed(self) -> bool:
        """Whether it has so many playouts that in a Python game only the clock can end it."""
        seconds = min(max(self.deadline - self.clock(), 0.01), 1e3)
        return self.deadline < math.inf and self.playouts >= 1e6 * seconds

    def share(self, part: float) -> "Budget":
        """That part of the playouts, and of the time that is left."""
        now = self.clock()
        return Budget(int(self.playouts * part), self.clock, now + (self.deadline - now) * part)

    def at_most(self, playouts: int) -> "Budget":
        return self if playouts >= self.playouts else Budget(playouts, self.clock, self.deadline)

    def less(self, playouts: int) -> "Budget":
        return Budget(self.playouts - playouts, self.clock, self.deadline)

    def batches(self, first: int, growth: int = 16) -> Iterator[int]:
        """Split the playouts into sizes to make in turn, at least one, until the deadline."""
        work, clock, deadline = self
        batch, before = first if deadline == math.inf else 1, clock()
        while True:
            batch = min(batch, work)
            yield batch
            work, now = work - batch, clock()
            if work == 0 or now >= deadline:
                return
            # Aim at half the time left, as playouts slow down while the tree grows.
            span, rate = min(_BATCH_SECONDS, (deadline - now) / 2), batch / max(now - before, 1e-7)
            batch, before = max(1, min(int(span * rate), growth * batch)), now


def most_playouts(playouts: int | None, seconds: float | None) -> int:
    most = MAX_PLAYOUTS if seconds is None else math.ceil(seconds * _FASTEST_RATE)
    return min(playouts or most, most, MAX_PLAYOUTS)
