"""One thread keeps the tree, and helpers only play out.

Threads that all descend one tree pass its rows from core to core, which can take longer than a
playout. Here the rows stay with the keeper. It posts a leaf's moves as a job, and a helper makes
them again in its own game, which is quicker than fetching the position. That does not work after
chance, so the keeper plays out such leaves itself, as it does when no job is free.
"""

from typing import Annotated, Any

import numpy as np

from mcps_adapters.compiled.game import CompiledGame
from mcps_adapters.frame import forget_played
from mcps_agents.search.budget import Budget
from mcps_agents.search.core.state import Search
from mcps_agents.search.extensions.threads.turns import COUNTERS, LINE, STOPPED, idle, wait
from mcps_envs.native.atomics import atomic_read, atomic_write
from mcps_envs.native.compiler import copy_bytes, entry, kernel
from mcps_envs.native.structs import Struct, address_of, bind, struct_at
from mcps_envs.native.vectors import aligned, padded
from mcps_envs.rules import GAME_OVER

MOST_HELPERS = 4  # the keeper has about a quarter of the work in Go, so it can feed few more
JOBS_EACH = 6  # so that a helper has work while the keeper plays out
_FREE, _POSTED, _DONE = range(3)
_SEARCH = Search._numba_type_


class Jobs(Struct):
    """Each job has a worker of its own, which remembers the path and shares the keeper's game."""

    searches: Annotated[np.ndarray, np.int64, 1]  # [job] -> the address of that worker's search
    counters: Annotated[np.ndarray, np.int64, 1]  # those of `turns.py`, then the jobs' stages
    played: Annotated[np.ndarray, np.int8, 3]  # [job], as in a frame
    returns: Annotated[np.ndarray, np.float64, 2]  # [job, player]


@entry
def keep(jobs: Jobs, own: Search, game: CompiledGame, playouts: int) -> None:
    """Make so many playouts. All have been counted when this returns."""
    for _ in range(playouts):
        job = _collect(jobs)
        search = own if job < 0 else struct_at(jobs.searches[job], _SEARCH)
        game.restart()
        search.path.depth, search.path.has_returns = 0, False
        search.walk(game)
        if search.path.has_returns:
            search.back_up()
        elif job >= 0 and game.frame.certain and game.frame.player != GAME_OVER:
            atomic_write(jobs.counters, _stage(job), _POSTED)
        else:
            search.simulate(game)
            search.back_up()
        if own.tree.finished:
            break
    for job in range(len(jobs.searches)):  # wait for those that are still out
        if atomic_read(jobs.counters, _stage(job)) != _FREE:
            wait(jobs.counters, _stage(job), _DONE)
    _collect(jobs)


@entry
def help_out(jobs: Jobs, own: Search, game: CompiledGame, first: int) -> None:
    """Do the jobs from `first` on that are this helper's, until the search is stopped."""
    spins = 0
    while not atomic_read(jobs.counters, STOPPED):
        spins = idle(spins)
        for job in range(first, first + JOBS_EACH):
            if atomic_read(jobs.counters, _stage(job)) == _POSTED:
                _play_out(jobs, job, own, game)
                atomic_write(jobs.counters, _stage(job), _DONE)
                spins = 0


@kernel
def _play_out(jobs: Jobs, job: int, own: Search, game: CompiledGame) -> None:
    path, frame = struct_at(jobs.searches[job], _SEARCH).path, game.frame
    game.restart()
    own.path.depth = path.depth
    for depth in range(path.depth):
        game.play(int(path.actions[depth]))
        own.path.codes[depth] = path.codes[depth]  # a playout policy may learn from them
    own.simulate(game)
    for player in range(frame.num_players):
        copy_bytes(jobs.played[job, player], frame.played[player])
        jobs.returns[job, player] = frame.returns[player]
    forget_played(frame)


@kernel
def _collect(jobs: Jobs) -> int:
    """Back up the jobs that are done. Return one that is free, or -1."""
    free = -1
    for job in range(len(jobs.searches)):
        stage = atomic_read(jobs.counters, _stage(job))
        if stage == _DONE:
            search = struct_at(jobs.searches[job], _SEARCH)
            for player in range(search.frame.num_players):
                copy_bytes(search.frame.played[player], jobs.played[job, player])
                search.frame.returns[player] = jobs.returns[job, player]
            search.back_up()
            atomic_write(jobs.counters, _stage(job), _FREE)
        if stage != _POSTED:
            free = job
    return free


@kernel
def _stage(job: int) -> int:
    return COUNTERS + job * LINE


class Delegation:
    """The first of the threads' workers is the keeper's, and the others are the helpers'."""

    def __init__(self, own: list[Any], for_jobs: list[Any], counters: np.ndarray) -> None:
        frame, count = own[0].game.frame, len(for_jobs)
        self.threads, self._own = 1 + count // JOBS_EACH, own
        self._jobs = jobs = Jobs(
            searches=np.array([address_of(worker.search) for worker in for_jobs]),
            counters=counters,
            played=aligned((count, *frame.played.shape), np.int8),
            returns=aligned((count, padded(frame.num_players)), np.float64),
        )
        like = own[0].search, own[0].game, 0
        self._keep, self._help_out = bind(keep, jobs, *like), bind(help_out, jobs, *like)

    def run(self, thread: int, budget: Budget) -> None:
        worker = self._own[thread]
        worker.reset(False)
        if thread:
            self._help_out(worker.search, worker.game, (thread - 1) * JOBS_EACH)
            return
        for batch in budget.batches(worker.first_batch):
            self._keep(worker.search, worker.game, batch)
            if worker.tree.finished:
                break
        self._jobs.counters[STOPPED] = 1
