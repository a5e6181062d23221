"""Running the search on a position, within a budget."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from mcps_adapters.compiled import CompiledGame
from mcps_adapters.simulator import Simulator
from mcps_adapters.stepped import OutOfTime, SteppedGame
from mcps_agents.search import loop
from mcps_agents.search.result import best_action, follow_line
from mcps_agents.search.state import Algorithm, Search, new_search
from mcps_envs.native.compiler import compile_for
from mcps_envs.native.random import Random
from mcps_envs.rules import Position

MAX_PLAYOUTS = 2**31 - 1
CLOCKS = {"wall": time.perf_counter, "cpu": time.thread_time}

_FASTEST_RATE = 50e6  # playouts a second that nothing reaches; bounds the memory a time can need
_FIRST_BATCH = 128
_BATCH_SECONDS = 0.02  # compiled code sees no Ctrl-C, so it comes up for air this often


class Budget(NamedTuple):
    playouts: int
    seconds: float  # may be infinite

    @classmethod
    def of(cls, playouts: int | None, seconds: float | None) -> "Budget":
        most = MAX_PLAYOUTS if seconds is None else math.ceil(seconds * _FASTEST_RATE)
        return cls(min(playouts or most, most, MAX_PLAYOUTS), seconds or math.inf)


class Planner:
    """Keeps a game's simulation and the search's memory from one move to the next."""

    def __init__(
        self, algorithm: Algorithm, max_memory: int, horizon: int, discount: float, rng: Random
    ) -> None:
        self._algorithm, self._max_memory = algorithm, max_memory
        self._settings = {"horizon": horizon, "discount": discount, "rng": rng}
        self._capacity = 0
        self.game: Any = None
        self.search: Search

    def prepare(self, position: Position | Simulator, budget: Budget) -> bool:
        """Compile and allocate whatever this position needs. Return whether there was any."""
        kind = CompiledGame if isinstance(position, Position) else SteppedGame
        game = self.game
        if not (type(game) is kind and game.suits(position)):
            game = kind(position)  # type: ignore[arg-type]
            for name, value in self._settings.items():
                setattr(game.frame, name, value)
        elif budget.playouts <= self._capacity:
            return False
        search = new_search(self._algorithm, game.frame, budget.playouts, self._max_memory)
        _compile(search, game)
        self.game, self.search, self._capacity = game, search, budget.playouts
        return True

    def run(
        self,
        position: Position | Simulator,
        budget: Budget,
        clock: Callable[[], float],
        start: float,
    ) -> int:
        """Search a prepared position, from time `start`. Return the playouts made: at least 1."""
        game, search, deadline = self.game, self.search, start + budget.seconds
        game.load(position)
        loop.begin(search, game.frame)
        if isinstance(game, SteppedGame):
            return self._run_in_python(budget, clock, deadline)
        done, batch, before = 0, _FIRST_BATCH if deadline == math.inf else 1, clock()
        while True:
            batch = min(batch, budget.playouts - done)
            loop.run(search, game, batch)
            done, now = done + batch, clock()
            if done == budget.playouts or now >= deadline:
                return done
            # Aim at half the time left, as playouts slow down while the tree grows.
            span, rate = min(_BATCH_SECONDS, (deadline - now) / 2), batch / max(now - before, 1e-7)
            batch, before = max(1, min(int(span * rate), 16 * batch)), now

    def _run_in_python(self, budget: Budget, clock: Callable[[], float], deadline: float) -> int:
        game, run = self.game, loop.run.py_func  # type: ignore[attr-defined]
        try:
            run(self.search, game, 1)
            game.is_late = (lambda: clock() >= deadline) if deadline < math.inf else None
            run(self.search, game, budget.playouts - 1)
        except OutOfTime:
            pass
        finally:
            game.is_late = None
        return int(self.search.tree.nodes[0]["visits"])


def _compile(search: Search, game: CompiledGame | SteppedGame) -> None:
    frame = game.frame
    compile_for(loop.begin, search, frame)
    compile_for(best_action, search, frame.rng)
    compile_for(follow_line, search, 0, frame.rng)
    if isinstance(game, CompiledGame):
        compile_for(loop.run, search, game, 0)
    else:
        compile_for(loop.descend, search, frame)
        compile_for(loop.back_up, search, frame)
