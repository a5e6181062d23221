"""Epsilon-greedy selection: the best mean, or now and then any legal move."""

from typing import ClassVar

from mcps_agents.search.core.moves import Moves, single
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Rule
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.storage.tree import NO_MOVE
from mcps_agents.search.variety import random_move
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import Vector, where


@kernel
def formula(parameters: Struct, moves: Moves) -> Vector:
    return where(moves.untried, moves.first_play, single(moves.total) / single(moves.visits))


class State(Hook):
    epsilon: float


@entry
def select(state: State) -> None:
    frame, path = state.search.frame, state.search.path
    path.action = random_move(frame.legal, state.epsilon, frame.rng)
    if path.action == NO_MOVE:
        state.inner.select()


class Options(OptionSet):
    epsilon: float = option(0.1, checks.number, 0, 1)


class RandomMoves(Extension[Options]):
    def attach(self, worker: Worker) -> None:
        worker.wrap(State(epsilon=self.options.epsilon), select=select)


class Greedy(Options):
    selection_rule: ClassVar = Rule(formula=formula, extensions=(RandomMoves,))
