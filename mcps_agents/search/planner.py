"""Running the search on a position, within a budget."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from mcps_adapters.compiled import CompiledGame
from mcps_adapters.simulator import Simulator
from mcps_adapters.stepped import SteppedGame
from mcps_agents.search import loop
from mcps_agents.search.result import best_action, compile_readers
from mcps_agents.search.state import Algorithm, Search, new_search
from mcps_agents.search.tree import ROOT
from mcps_envs.native.compiler import compile_for
from mcps_envs.native.random import Random
from mcps_envs.rules import Position

MAX_PLAYOUTS = 2 * 10**9  # with the window's playouts on top, a count still fits 31 bits
Clock = Callable[[], float]
CLOCKS: dict[str, Clock] = {"wall": time.perf_counter, "cpu": time.thread_time}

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
        self.algorithm, self._max_memory = algorithm, max_memory
        self._settings = {"horizon": horizon, "discount": discount, "rng": rng}
        self._capacity, self._rng = 0, rng
        self.game: Any = None
        self.search: Search

    def prepare(self, position: Position | Simulator, budget: Budget) -> None:
        """Compile and allocate whatever this position needs."""
        kind: Any = CompiledGame if isinstance(position, Position) else SteppedGame
        game = self.game
        if not (type(game) is kind and game.suits(position)):
            game = kind(position)
            for name, value in self._settings.items():
                setattr(game.frame, name, value)
        elif budget.playouts <= self._capacity:
            return
        search = new_search(self.algorithm, game.frame, budget.playouts, self._max_memory)
        self._compile(search, game)
        self.game, self.search, self._capacity = game, search, budget.playouts

    def run(self, position: Position | Simulator, budget: Budget, clock: Clock) -> int:
        """Search a prepared position and return the playouts made, of which there is at least one.

        Afterwards the game's frame shows the root.
        """
        game, deadline = self.game, clock() + budget.seconds
        game.load(position)
        self._begin(self.search, game.frame)
        if isinstance(game, CompiledGame):
            done = self._run_in_batches(budget.playouts, clock, deadline)
            game.restart()
            return done
        run = loop.run.py_func  # type: ignore[attr-defined]
        with game.searching():
            # A move that is tried first because it ends the game needs a rival.
            sure = min(1 if game.try_first is None else 2, budget.playouts)
            run(self.search, game, sure)
            if deadline < math.inf:
                game.is_late = lambda: clock() >= deadline
            run(self.search, game, budget.playouts - sure)
        return int(self.search.tree.nodes[ROOT]["visits"])

    def best_action(self) -> int:
        """The last search's choice, counted from 0."""
        return self._best_action(self.search, self._rng)

    def _run_in_batches(self, playouts: int, clock: Clock, deadline: float) -> int:
        done, batch, before = 0, _FIRST_BATCH if deadline == math.inf else 1, clock()
        while True:
            batch = min(batch, playouts - done)
            self._run(self.search, self.game, batch)
            done, now = done + batch, clock()
            if done == playouts or now >= deadline:
                return done
            # Aim at half the time left, as playouts slow down while the tree grows.
            span, rate = min(_BATCH_SECONDS, (deadline - now) / 2), batch / max(now - before, 1e-7)
            batch, before = max(1, min(int(span * rate), 16 * batch)), now

    def _compile(self, search: Search, game: CompiledGame | SteppedGame) -> None:
        frame = game.frame
        self._begin = compile_for(loop.begin, search, frame).call
        self._best_action = compile_for(best_action, search, self._rng).call
        compile_readers(search)
        if isinstance(game, CompiledGame):
            self._run = compile_for(loop.run, search, game, 0).call
        else:
            compile_for(loop.descend, search, frame)
            compile_for(loop.back_up, search, frame)
