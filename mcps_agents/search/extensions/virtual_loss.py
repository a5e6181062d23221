"""Virtual loss (Chaslot et al., 2008), which keeps the workers of one tree on different paths.

It is not written into the tree. Each worker shows the moves whose playout it is still waiting for,
and selection counts those as lost.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np

from mcps_agents.search.core.moves import Moves, by_action
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Setup, Term
from mcps_agents.search.options import Need, OptionSet, option
from mcps_agents.search.storage.tree import MAX_DEPTH
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.vectors import LANES, Vector, aligned, convert, padded, store

_ACTION_BITS = 24
_PATHS_COMPETE = Need(
    'a batch of leaves or parallel="tree"', lambda setup: setup.workers > 1 and not setup.in_step
)


class Options(OptionSet):
    virtual_loss: int = option(1, checks.integer, 0, 10**6, needs=_PATHS_COMPETE)


class State(Hook):
    size: int
    worker: int
    waiting: Annotated[np.ndarray, np.int64, 2]  # [worker, depth] -> a node and its move, or 0
    losses: Annotated[np.ndarray, np.int32, 1]  # [action], at the node under selection
    total: int


@entry
def select(state: State) -> None:
    path, losses = state.search.path, state.losses
    node, state.total = np.int64(path.nodes[path.depth]) + 1, 0
    for first in range(0, len(losses), LANES):
        store(losses, first, 0)
    for worker in range(len(state.waiting)):
        move = state.waiting[worker, path.depth]
        if move >> _ACTION_BITS == node:
            losses[move & (1 << _ACTION_BITS) - 1] += state.size
            state.total += state.size
    state.inner.select()
    state.waiting[state.worker, path.depth] = node << _ACTION_BITS | path.action


@entry
def back_up(state: State) -> None:
    state.inner.back_up()
    _stop_waiting(state)


@entry
def abandon(state: State) -> None:
    state.inner.abandon()
    _stop_waiting(state)


@kernel
def _stop_waiting(state: State) -> None:
    for depth in range(state.search.path.depth):
        state.waiting[state.worker, depth] = 0


@kernel
def term(state: State, moves: Moves) -> Vector:
    tree, losses = moves.search.tree, by_action(moves, state.losses)
    worst = tree.lowest[moves.search.frame.player] - moves.offset
    moves.visits, moves.parent_pending = moves.visits + losses, state.total
    moves.total += convert(losses, moves.total) * (worst if worst < np.inf else 0.0)
    if not tree.rho:
        moves.untried = moves.visits == 0
    return moves.value


class VirtualLoss(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return bool(options.virtual_loss and _PATHS_COMPETE.is_met(setup))

    def __init__(self, options: Options, setup: Setup) -> None:
        self._size = options.virtual_loss
        # Rows that lie a power of two apart would compete for one place in the CPU's cache.
        self._waiting = aligned((setup.workers, MAX_DEPTH + 8), np.int64)

    def attach(self, worker: Worker) -> None:
        losses = aligned((padded(worker.game.frame.num_actions),), np.int32)
        state = State(size=self._size, worker=worker.number, waiting=self._waiting, losses=losses)
        worker.wrap(state, select=select, back_up=back_up, abandon=abandon)
        worker.before.append(Term(term, state))

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        self._waiting[:] = 0  # however the last search ended
        inner()
