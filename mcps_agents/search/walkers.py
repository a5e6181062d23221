"""Putting a search together for a game, and running it on one thread or several."""

import functools
import math
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mcps_adapters.compiled import CompiledGame
from mcps_adapters.stepped import SteppedGame
from mcps_agents.search import crew, loop, minimax, options, solver
from mcps_agents.search.algorithm import Algorithm
from mcps_agents.search.budget import Clock, batches
from mcps_agents.search.state import Search
from mcps_envs.native.compiler import compile_for
from mcps_envs.native.structs import Struct

Game = CompiledGame | SteppedGame
_FIRST_BATCH = 128


def callable_on(entry: Any, struct: Struct, game: Game, *arguments: object) -> Callable[..., Any]:
    """An entry `(struct, game, ...)`: machine code for a compiled game, or else its Python."""
    if isinstance(game, CompiledGame):
        return compile_for(entry, struct, game, *arguments).call
    return entry.py_func


def bind(struct: Struct, name: str, entry: Any, game: Game) -> None:
    """Make an entry `(struct, game)` a method of the struct, compiled if the game is."""
    if isinstance(game, CompiledGame):
        struct.bind(name, entry, game)
    else:
        # Weakly, as a cycle would keep the arrays alive until the collector ran.
        setattr(struct, name, functools.partial(_call, entry.py_func, weakref.ref(struct)))


def _call(function: Callable[..., None], struct: Callable[[], Any], game: Game) -> None:
    function(struct(), game)


class Walker:
    """A search with its steps bound, and the game that it walks in."""

    def __init__(self, algorithm: Algorithm, search: Search, game: Game) -> None:
        self.search, self.game, frame = search, game, game.frame
        steps: Any = loop if algorithm.is_plain else options
        search.bind("descend", steps.descend, frame)
        search.bind("back_up", steps.back_up, frame)
        search.bind("count", loop.back_up, frame)
        bind(search, "walk", loop.walk, game)
        if algorithm.minimax_depth:
            search.minimax = minimax.new_minimax(frame, algorithm.minimax_depth)
            bind(search.minimax, "advance", minimax.advance, game)
            bind(search, "probe", solver.probe, game)
        self._begin = compile_for(loop.begin, search, frame, True).call
        self._run = callable_on(loop.run, search, game, 0)
        self._first_batch = 1 if algorithm.minimax_depth else _FIRST_BATCH

    def begin(self, afresh: bool) -> None:
        self._begin(self.search, self.game.frame, afresh)

    def begin_again(self, seed: np.uint64) -> None:
        """Drop a playout that was never counted. Walkers in step must also draw alike."""
        depth = self.search.total_depth
        self.begin(False)
        self.search.total_depth = depth
        if self.search.crew.in_step:
            self.game.frame.rng.state = seed

    def run(self, playouts: int, clock: Clock, deadline: float) -> None:
        """Make at least one playout. A Python game must be `searching()`."""
        search, game = self.search, self.game
        if isinstance(game, CompiledGame):
            for batch in batches(playouts, self._first_batch, clock, deadline):
                self._run(search, game, batch)
                if search.tree.finished:
                    break
            return
        self._run(search, game, 1)
        if not search.tree.finished:
            with game.until(clock, deadline):
                self._run(search, game, playouts - 1)
            self.begin_again(game.frame.rng.state)


def run_together(walkers: Sequence[Walker], playouts: int, clock: Clock, seconds: float) -> None:
    """Share the playouts out among threads, this one included. None of them outlives the call."""
    errors: list[BaseException] = []

    def stop_all() -> None:
        for walker in walkers:
            walker.search.tree.finished = True
            crew.dismiss(walker.search.crew)

    def work(number: int) -> None:
        walker, share = walkers[number], len(range(number, playouts, len(walkers)))
        try:
            deadline = clock() + seconds if seconds < math.inf else math.inf
            walker.run(share, clock, deadline)
            if walker.search.crew.in_step and clock() >= deadline:
                crew.dismiss(walker.search.crew)
        except BaseException as error:
            errors.append(error)
            stop_all()

    count = min(len(walkers), playouts)
    threads = [threading.Thread(target=work, args=(number,)) for number in range(1, count)]
    try:
        for thread in threads:
            thread.start()
        work(0)
        for thread in threads:
            thread.join()
    except BaseException:
        stop_all()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
        raise
    if errors:
        raise errors[0]
