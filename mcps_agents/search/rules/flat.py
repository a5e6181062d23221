"""Flat Monte Carlo: the root's moves take turns, and there is no tree below them."""

from typing import ClassVar

from mcps_agents.search.core.choice import highest_mean
from mcps_agents.search.core.moves import Moves, single
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Rule
from mcps_agents.search.options import OptionSet
from mcps_agents.search.worker import Worker
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import Vector


@kernel
def formula(parameters: Struct, moves: Moves) -> Vector:
    return 0 - single(moves.visits)


@entry
def expand(hook: Hook) -> None:
    """Give no leaf a node."""


class NoExpansion(Extension[OptionSet]):
    def attach(self, worker: Worker) -> None:
        worker.wrap(Hook(), expand=expand)


class Flat(OptionSet):
    selection_rule: ClassVar = Rule(
        formula=formula, extensions=(NoExpansion,), choose=highest_mean, is_selective=False
    )
