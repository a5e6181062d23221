"""Flat Monte Carlo: the root's moves take turns, and there is no tree below them."""

from typing import Any

from mcps_agents.search.core.choice import highest_mean
from mcps_agents.search.core.moves import Moves, single
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Rule
from mcps_agents.search.options import OptionSet
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.vectors import Vector


@kernel
def formula(parameters: Any, moves: Moves) -> Vector:
    return 0 - single(moves.visits)


@entry
def expand(hook: Hook) -> None:
    """Give no leaf a node."""


class Flat(OptionSet):
    _rule = Rule(formula=formula, choose=highest_mean, is_selective=False)


class NoExpansion(Extension, options=Flat):
    def attach(self, worker: Any) -> None:
        worker.wrap(Hook(), expand=expand)
