"""Epsilon-greedy selection: the best mean, or now and then any legal move."""

from typing import Any

from mcps_adapters.frame import count_legal
from mcps_agents.search.core.moves import Moves, single
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Rule
from mcps_agents.search.options import OptionSet, option
from mcps_envs import checks
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import below
from mcps_envs.native.vectors import Vector, where

_CERTAINTY = 1 << 30  # a probability of 1, as a bound for `below`


@kernel
def formula(parameters: Any, moves: Moves) -> Vector:
    return where(moves.untried, moves.first_play, single(moves.total) / single(moves.visits))


class State(Hook):
    epsilon: float


@entry
def select(state: State) -> None:
    frame, path = state.search.frame, state.search.path
    if not (state.epsilon and below(frame.rng, _CERTAINTY) < state.epsilon * _CERTAINTY):
        state.inner.select()
        return
    skip, path.action = below(frame.rng, count_legal(frame)), -1
    while skip >= 0:
        path.action += 1
        skip -= frame.legal[path.action] != 0


class Greedy(OptionSet):
    epsilon: float = option(0.1, checks.number, 0, 1)
    _rule = Rule(formula=formula)


class RandomMoves(Extension, options=Greedy):
    def attach(self, worker: Any) -> None:
        worker.wrap(State(epsilon=self.options.epsilon), select=select)
