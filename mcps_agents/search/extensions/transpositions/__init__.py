"""Knowing a position when the search meets it again.

`graph.py` lets equal positions of a tree share what is known below them. `model.py` serves a game
for one whose observation is its whole state, where a position is the same whenever it comes.
"""

import weakref
from typing import Any

import numpy as np

from mcps_adapters.python.counted import Counted
from mcps_adapters.python.envs import GymSimulator
from mcps_agents.search.budget import Budget
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.extensions.solver import proofs
from mcps_agents.search.extensions.transpositions import graph
from mcps_agents.search.extensions.transpositions.model import Model
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.storage.tree import ROOT, at_root, make_wide
from mcps_envs import checks
from mcps_envs.native.structs import bind


def _flag_or_observation(name: str, value: Any) -> Any:
    if isinstance(value, str):
        return checks.one_of(f"{name} other than true or false", value, ["observation"])
    return checks.flag(name, value)


def _can_tell_positions(options: Any, setup: Setup) -> bool:
    return setup.rule.is_selective and not (setup.hides or setup.at_once)


class Options(OptionSet):
    transpositions: bool | str | None = option(
        False,
        _flag_or_observation,
        needs=("a tree, and a game in turns with nothing hidden", _can_tell_positions),
    )


class Transpositions(Extension, options=Options):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return bool(options.transpositions) and _can_tell_positions(options, setup)

    def __init__(self, options: Any, setup: Setup) -> None:
        self.options = options
        self.forget()
        setup.game.keys = "observation" if options.transpositions == "observation" else "state"
        self._indices: dict[Any, graph.Index] = {}

    def attach(self, worker: Any) -> None:
        tree = worker.tree
        if tree not in self._indices:
            index = self._indices[tree] = graph.Index()
            tree.node_pool.add(index, "keys", np.uint64)
            tree.node_pool.add(index, "branches", np.uint32, graph.BRANCHES)
        state = graph.State(index=self._indices[tree])
        state.note_key = bind(graph.note_key, state)
        worker.wrap(state, walk=graph.walk, expand=graph.expand)
        if solver := worker.find(proofs.State):
            worker.wrap(graph.Doubt(solver=solver), walk=graph.doubt_after_chance)

    def forget(self) -> None:
        self._kept: tuple[weakref.ref[Any], Model] | None = None
        self._table: Any = None  # a toy-text env's, which a new layout replaces

    def load(self, planner: Any, inner: Any, env: Any, position: Any, afresh: bool) -> None:
        inner(env, position, afresh)
        options, self._env = self.options, self._for_model(position)
        if self._env:
            before, self._table = self._table, self._env._shows_all and env.unwrapped.P
            if not (
                options.reuse and self._kept and self._kept[0]() is env and before is self._table
            ):
                self._kept = weakref.ref(env), Model(options.discount, options.max_memory)

    def start(self, planner: Any, inner: Any) -> None:
        for index in self._indices.values():
            index.root_ply += planner.follows_on
        if not self._env:
            inner()

    def search(self, planner: Any, inner: Any, budget: Budget) -> None:
        if not (self._env and self._kept):
            return inner(budget)
        tree, frame, model = planner.tree, planner.frame, self._kept[1]
        root, visits = model.search(self._env, budget, int(planner.rng.state))
        planner.rng.state = np.random.default_rng(int(planner.rng.state)).integers(2**63)
        self._values = {action: model.value_of(move) for action, move in root.moves.items()}
        make_wide(tree)
        tree.nodes["visits"][ROOT] = visits.total()
        for action, count in visits.items():
            at_root(tree.direct.visits, frame)[action] = count
            at_root(tree.direct.totals, frame)[action] = count * self._values[action]
        return None

    def finish(self, planner: Any, inner: Any) -> int:
        return max(self._values, key=self._values.__getitem__) if self._env else inner()

    def report(self, planner: Any, inner: Any, best: int) -> dict[str, Any]:
        if not self._env:
            return inner(best)
        policy = np.zeros(planner.frame.num_actions)
        policy[best] = 1  # half of the visits only explore
        return inner(best) | {"value": self._values[best], "policy": policy}

    def _for_model(self, position: Any) -> GymSimulator | None:
        """The env, unless an option asks for what only a tree has."""
        position = getattr(position, "simulator", None)
        options, env = self.options, position.inner if isinstance(position, Counted) else position
        needs_tree = options.evaluator or options.given & {"horizon", "playout_policy"}
        if isinstance(env, GymSimulator) and not needs_tree:
            return env if env._shows_all or options.transpositions == "observation" else None
        return None
