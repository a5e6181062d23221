"""Root parallelism for games in Python: other processes grow trees of their own from the same root.

Each move, a helper gets a copy of the env and sends back what it found for the root's moves.
Against the clock, a helper that is late is left out.
"""

import math
import multiprocessing
import pickle
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from typing import TYPE_CHECKING, Any, NamedTuple

import cloudpickle
import numpy as np

from mcps_adapters.errors import CopyError
from mcps_adapters.python.game import SteppedGame
from mcps_adapters.python.pace import Pace
from mcps_adapters.python.parcel import Globals, Parcel
from mcps_adapters.python.root import CopiedRoot, PythonRoot
from mcps_adapters.root import Root
from mcps_agents.jobs import pool
from mcps_agents.search import reading
from mcps_agents.search.budget import CLOCKS
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.options import Need, OptionSet, option, warn
from mcps_agents.search.planner import RootStatistics, new_generator
from mcps_agents.search.result import Estimate
from mcps_agents.search.storage.tree import ROOT, make_wide, unpack_root
from mcps_agents.search.tree_planner import TreePlanner
from mcps_envs import checks
from mcps_envs.rules import GAME_OVER

if TYPE_CHECKING:
    from mcps_agents.search.searcher import Searcher

_MOST_PROCESSES = 1_024  # of an executor
_START_SECONDS = 120  # that the first move waits for helpers to import and compile
_HANDOVER_SECONDS = 0.0005  # in which the executor's threads get the GIL, to send the jobs off
_COMPARED_MOVES = 16
_MOST_SEARCHERS = 4  # that a helper keeps between moves


def _executor(name: str, value: object) -> Executor:
    if not isinstance(value, Executor):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {value!r}.")
    return value


class Options(OptionSet):
    processes: int = option(
        1,
        checks.integer,
        1,
        _MOST_PROCESSES,
        needs=Need(
            "a game in Python, where a compiled one takes threads",
            lambda setup: not (setup.knows_game and setup.traits.compiled),
        ),
    )
    executor: Executor | None = option(
        None, _executor, needs=Need("processes above 1", lambda setup: setup.options.processes > 1)
    )


class Job(NamedTuple):
    token: str  # the same for all jobs with these options
    options: bytes
    globals: Globals
    borrows_variables: bool
    parcel: Parcel
    seed: int
    playouts: int
    seconds: float | None
    clock: str
    pace: Pace


class Findings(NamedTuple):
    direct: RootStatistics
    amaf: Estimate
    total_depth: int
    seconds: float  # from the job's arrival to its end, by the wall clock


class Processes(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        if options.executor is None:
            checks.integer("processes", options.processes, 1, pool.MOST_PROCESSES)
        if options.processes == 1 or setup.traits.compiled:
            return False
        if options.executor is None and multiprocessing.current_process().daemon:
            warn("A daemonic worker may not start processes, so this agent searches alone.")
            return False
        return True

    def __init__(self, options: Options, setup: Setup) -> None:
        self.options, setup.processes, self._token = options, options.processes, uuid.uuid4().hex
        alone: dict[str, Any] = {"processes": 1, "executor": None}
        if hasattr(setup.options, "pacing"):  # the helpers are told the pace
            alone["pacing"] = False
        self._values = cloudpickle.dumps(setup.options.changed(**alone))
        self._running: list[Future[Any]] = []
        self._overdue: list[Future[Any]] = []
        self._delay = 0.005  # the seconds that a job and its answer are on their way

    def build(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        """Start the helpers, and see that the env plays there as it does here."""
        inner()
        root = _in_python(planner.root)
        self._job = job = Job(
            self._token,
            self._values,
            Globals.of(root.env),
            _borrows_variables(root),
            root.parcel(),
            0,
            0,
            None,
            "wall",
            Pace(),
        )
        jobs = [job._replace(seed=seed) for seed in range(self._helpers)]  # Dask merges equal ones
        done, _ = wait(self._submit(_sample_game, jobs), _START_SECONDS)
        try:
            samples = [pool.result_of(future) for future in done]
        except Exception as error:
            error.add_note("This came from a helper process. With processes=1 there is none.")
            raise
        own = _sample(root)
        if any(sample != own for sample in samples):
            raise CopyError(
                "In another process, a copy of this env does not play as it does here. It may keep "
                "its game in globals or native objects. Search it with processes=1."
            )

    def load(
        self, planner: TreePlanner, inner: Callable[[Root, bool], None], root: Root, afresh: bool
    ) -> None:
        self._parcel = _in_python(root).parcel()
        inner(root, afresh)

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        budget, game, seconds = planner.budget, planner.game, None
        # A helper that is still busy with an earlier move gets no new job, lest they pile up.
        self._overdue = [future for future in self._overdue + self._running if not future.done()]
        count = self._helpers
        if budget.deadline < math.inf:
            seconds = budget.deadline - budget.clock() - planner.closing_seconds
            delay = 1.5 * self._delay if budget.clock is CLOCKS["wall"] else 0.0
            seconds = max(seconds - delay, seconds / 2, 1e-6)
            count -= len(self._overdue)
        [clock] = (name for name in CLOCKS if CLOCKS[name] is budget.clock)
        pace = game.pace if isinstance(game, SteppedGame) else Pace()
        seeds = new_generator(planner.rng).integers(2**63, size=max(count, 0)).tolist()
        job = self._job._replace(
            parcel=self._parcel, playouts=planner.share, seconds=seconds, clock=clock, pace=pace
        )
        self._sent = time.perf_counter()
        self._answered = answered = dict[Future[Any], float]()
        self._running = self._submit(_search, [job._replace(seed=s) for s in seeds if job.playouts])
        for future in self._running:
            future.add_done_callback(lambda done: answered.setdefault(done, time.perf_counter()))
        time.sleep(_HANDOVER_SECONDS)
        inner()

    def finish(self, planner: TreePlanner, inner: Callable[[], int]) -> int:
        done, _ = wait(self._running, self._patience(planner))
        delay = 0.0
        for future in self._running:  # in order, so that the sums repeat
            if future in done:
                found: Findings = pool.result_of(future)
                _add(planner, found)
                answered = self._answered.get(future) or time.perf_counter()
                delay = max(delay, answered - self._sent - found.seconds)
            elif not (planner.is_solved or future.cancel()):
                delay = max(delay, 2 * self._delay)
        if self._running:
            self._delay += (min(delay, 1.0) - self._delay) / 4
        return inner()

    @property
    def _helpers(self) -> int:
        return self.options.processes - 1

    def _submit(self, function: Callable[[Job], object], jobs: list[Job]) -> list[Future[Any]]:
        executor = self.options.executor or pool.shared_processes(self._helpers)
        return [pool.submit(executor, function, job) for job in jobs]

    def _patience(self, planner: TreePlanner) -> float | None:
        """For how many seconds of the wall clock to wait for the helpers."""
        budget = planner.budget
        if budget.deadline == math.inf:
            return None
        if planner.is_solved:
            return 0
        if budget.clock is not CLOCKS["wall"]:  # each has its own, which a busy machine slows
            return 1 + 4 * (time.perf_counter() - self._sent)
        return max(budget.deadline - budget.clock() - planner.closing_seconds / 2, 0)


def _in_python(root: Root) -> PythonRoot:
    assert isinstance(root, PythonRoot)
    return root


def _borrows_variables(root: PythonRoot) -> bool:
    """Such a search holds a lock, for which a helper in the same process would wait for ever."""
    footprint = isinstance(root, CopiedRoot) and root.simulator.copies.surroundings.footprint
    return bool(footprint and footprint.reach.variables)


def _add(planner: TreePlanner, found: Findings) -> None:
    tree, frame = planner.tree, planner.frame
    make_wide(tree)  # the narrow form holds only small whole numbers exactly
    for own, theirs in zip(reading.statistics(tree, frame), found.direct, strict=True):
        own += theirs
    tree.nodes["visits"][ROOT] += found.direct.visits.sum()
    planner.workers[0].search.total_depth += found.total_depth
    if tree.rho:
        unpack_root(tree)
        planner.game.restart()
        actions = np.flatnonzero(found.amaf.count)
        columns, counts = reading.code_columns(frame)[actions], found.amaf.count[actions]
        tree.shared.visits[ROOT, columns] += counts  # once for moves that share a code
        tree.shared.totals[ROOT, columns] += counts * found.amaf.mean[actions]


# The rest runs in the helpers.

_searchers: dict[str, "Searcher"] = {}  # by token, while they are idle


def _take_searcher(job: Job) -> "Searcher":
    from mcps_agents.search.searcher import Searcher  # which imports every extension

    job.globals.adopt()
    return _searchers.pop(job.token, None) or Searcher(pickle.loads(job.options), lambda *_: None)


def _put_back(job: Job, searcher: "Searcher") -> None:
    _searchers[job.token] = searcher
    for token in list(_searchers)[:-_MOST_SEARCHERS]:
        _searchers.pop(token, None)


def _sample_game(job: Job) -> list[object]:
    if job.borrows_variables and job.globals.is_at_home():
        raise ValueError(
            "This env uses globals or class attributes, which threads cannot share in one "
            "search. Give the agent an executor that has processes, or none."
        )
    searcher = _take_searcher(job)
    root = _in_python(searcher.router.open_parcel(job.parcel))
    searcher.prepare(root)
    _put_back(job, searcher)
    return _sample(root)


def _sample(root: PythonRoot) -> list[object]:
    """What comes of a few moves, with seeded chance."""
    simulator, rng, seen = root.simulator, np.random.default_rng(0), list[object]()
    with simulator.searching():
        if isinstance(root, CopiedRoot):  # one seed for all, as a copy may have fewer generators
            copies = root.simulator.copies
            env = copies.fresh(lambda: 0)
            copies.dice.reseed(lambda: 0, copies.dice.strangers_in(env))
            root.simulator.take_up(env)
        else:
            simulator.restart(rng)
        while len(seen) < _COMPARED_MOVES and simulator.player != GAME_OVER:
            legal = [int(action) for action in simulator.legal_actions()]
            outcome, rewards = simulator.outcome(), simulator.step(int(rng.choice(legal)))
            seen.append((legal, outcome, repr(rewards)))
    return seen


def _search(job: Job) -> Findings:
    arrived, searcher = time.perf_counter(), _take_searcher(job)
    options = searcher.options.changed(playouts=job.playouts, seconds=job.seconds, clock=job.clock)
    clock = CLOCKS[options.clock]
    began, root = clock(), searcher.router.open_parcel(job.parcel)
    searcher.reseed(job.seed)
    move = searcher.begin([root], options, spent=clock() - began)
    [planner] = move.planners
    assert isinstance(planner, TreePlanner)
    if isinstance(planner.game, SteppedGame):
        planner.game.set_pace(job.pace)
    with move:
        planner.closing_seconds = 0.0  # a helper chooses no move
        move.search(move.budget)
    direct = RootStatistics(*(each.copy() for each in planner.statistics()))
    amaf = reading.estimates(planner.trees, planner.frame)[1]
    depth = sum(worker.search.total_depth for worker in planner.workers)
    _put_back(job, searcher)
    return Findings(direct, amaf, depth, time.perf_counter() - arrived)
