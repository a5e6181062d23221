"""Searching many games in step, so that one call of the evaluator gets a leaf from each."""

import functools
import itertools
import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from mcps_adapters.compiled.boards import Boards
from mcps_adapters.compiled.game import load_root
from mcps_agents.search.budget import Budget
from mcps_agents.search.core import loop
from mcps_agents.search.extensions.evaluator import Evaluator
from mcps_agents.search.extensions.evaluator.batching import Batcher
from mcps_agents.search.extensions.evaluator.leaves import LEAF, Batch
from mcps_agents.search.planner import Planner
from mcps_agents.search.storage.edges import edge_of
from mcps_agents.search.storage.statistics import total_at
from mcps_agents.search.storage.tree import ROOT
from mcps_envs import checks
from mcps_envs.native.compiler import fixed_entry
from mcps_envs.native.random import Random
from mcps_envs.native.structs import struct_at

_ROUND = 256  # playouts in each tree between two looks at its room, against the clock
_PLANNER_BYTES = 100_000  # besides its tree


class Member(Planner):
    is_in_forest = True


class Findings(NamedTuple):
    """What searches found, with a row for each."""

    best: np.ndarray
    values: np.ndarray
    visits: np.ndarray
    policies: np.ndarray


class Forest:
    """A planner for each game. It takes their steps `search` and `grow` for all of them at once."""

    def __init__(
        self,
        kind: type,
        options: Any,
        position: Any,
        capacity: int,
        size: int,
        is_timed: bool = False,
    ) -> None:
        options = type(options)(**vars(options) | {"batch_size": 1})
        new_planner = functools.partial(Member, kind, options, position, capacity)
        first = new_planner(Random())
        first.reserve(_ROUND if is_timed else capacity)
        tree_bytes = min(first.tree.reserved_bytes, options.max_memory)
        checks.fits_in_memory("games", size, _PLANNER_BYTES + tree_bytes)
        self.planners: list[Planner] = [first, *(new_planner(Random()) for _ in range(size - 1))]
        self._batcher, self._room = Batcher(self.planners, position), 0

    @property
    def is_native(self) -> bool:
        """Whether no Python need run for any one game, as `plan_boards` requires."""
        first = self.planners[0]
        owners = {type(hook.__self__) for hooks in first.hooks.values() for hook in hooks}
        return first.game.compiled and owners == {Evaluator}

    def seed(self, generator: np.random.Generator) -> None:
        states = generator.integers(2**63, size=len(self.planners)).tolist()
        for planner, state in zip(self.planners, states, strict=True):
            planner.rng.state = state

    def plan(
        self, envs: Sequence[Any], positions: Sequence[Any], budget: Budget, generator: Any
    ) -> list[int]:
        """The best move in each game. The first planners then hold their searches."""
        planners = self.planners[: len(envs)]
        for planner, env, position in zip(planners, envs, positions, strict=True):
            if planner.game_kind != position.kind:
                raise ValueError("One evaluator serves one game, but these envs are of several.")
            planner.take_up(env, position, budget)
        with ExitStack() as stack:
            for planner in planners:
                stack.enter_context(planner.game.searching())
            self._batcher.start(len(planners), itertools.repeat(generator))
            for planner in planners:
                planner.start()
            self._search(planners, budget.at_most(min(p.budget.playouts for p in planners)))
            moves = [planner.finish() for planner in planners]
        return [p.conclude(*move) for p, *move in zip(planners, positions, moves, strict=True)]

    def plan_boards(
        self, boards: Boards, slots: np.ndarray, playouts: int, generator: np.random.Generator
    ) -> Findings:
        """The same for some slots of `Boards`, with no Python for any one game."""
        batch, count, shape = self._batcher.batch, len(slots), (len(slots), boards.num_actions)
        if self._room < playouts:
            for planner in self.planners:
                planner.reserve(playouts)
            self._room = playouts
        _load(batch, boards, slots, playouts)
        self._batcher.start(count, itertools.repeat(generator))
        self._batcher.grow(count, Budget(playouts, float, math.inf))
        found = Findings(np.zeros(count, np.int64), np.zeros(count), *np.zeros((2, *shape)))
        _finish(batch, np.ones(boards.num_actions, bool), *found)
        return found

    def _search(self, planners: Sequence[Planner], budget: Budget) -> None:
        while True:
            part = budget.at_most(_ROUND) if budget.deadline < math.inf else budget
            for planner in planners:
                planner.reserve(part.playouts)
            self._batcher.grow(len(planners), part)
            budget = budget.less(part.playouts)
            if not budget.playouts or budget.is_late() or all(p.tree.finished for p in planners):
                return


@fixed_entry
def _load(batch: Batch, boards: Boards, slots: np.ndarray, playouts: int) -> None:
    """The planners' steps `load` and `start`."""
    for place, slot in enumerate(slots):
        leaf = struct_at(batch.leaves[place], LEAF)
        load_root(leaf.game, boards.states[slot], boards.masks[slot])
        loop.reset(leaf.search, True)
        leaf.search.planned = playouts
        leaf.search.start()


@fixed_entry
def _finish(batch: Batch, every: Any, best: Any, values: Any, visits: Any, policies: Any) -> None:
    """Their steps `finish` and `report`."""
    for row in range(len(best)):
        search = struct_at(batch.leaves[row], LEAF).search
        search.choose(np.int64(ROOT), every, search.frame.rng)
        direct, total = search.tree.direct, search.policy.sum()
        for action in range(len(every)):
            visits[row, action] = direct.visits[edge_of(search.tree, ROOT, action)]
            policies[row, action] = search.policy[action] / total
        best[row] = search.path.action
        values[row] = (
            total_at(direct, edge_of(search.tree, ROOT, best[row])) / visits[row, best[row]]
        )
