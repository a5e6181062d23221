"""MAST (Finnsson and Björnsson, 2008): playouts that favour the move codes with the best returns.

It learns during a search from move codes alone, and so suits any game.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from mcps_adapters.game import Game
from mcps_agents.search.core.state import Hook, Search
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.extensions.playouts import Options
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Struct, struct_at
from mcps_envs.native.vectors import aligned
from mcps_envs.rules import State as GameState

_DRAWS = 3  # moves, of which the best is played. Drawing a few costs far less than weighing all.


class Averages(Struct):
    columns: int  # of one player's codes
    means: Annotated[np.ndarray, np.float64, 1]  # [column]
    counts: Annotated[np.ndarray, np.float64, 1]
    played: Annotated[np.ndarray, np.uint32, 1]  # the columns of this playout's moves
    length: int


class State(Hook):
    averages: Averages


_AVERAGES = Averages._numba_type_


def chooser(
    draw: Callable[..., int], code: Callable[..., int], compiled: bool
) -> Callable[..., int]:
    find = kernel(lambda address: struct_at(address, _AVERAGES)) if compiled else lambda it: it

    def choose(game: Any, state: GameState, player: int) -> int:
        averages, best, action, column = find(game.chooser_state), -np.inf, 0, 0
        for _ in range(_DRAWS):
            drawn = draw(game, state)
            its = player * averages.columns + code(game, state, drawn)
            mean = averages.means[its] if averages.counts[its] else np.inf
            if mean > best:
                best, action, column = mean, drawn, its
        averages.played[averages.length] = column
        averages.length += 1
        return action

    return kernel(choose) if compiled else choose


@entry
def simulate(state: State, game: Game) -> None:
    state.averages.length = 0
    state.inner.simulate(game)
    _learn(state.averages, state.search)


@entry
def _learn(averages: Averages, search: Search) -> None:
    means, counts, returns = averages.means, averages.counts, search.frame.returns
    for columns in (search.path.codes[: search.path.depth], averages.played[: averages.length]):
        for column in columns:
            counts[column] += 1
            means[column] += (returns[column // averages.columns] - means[column]) / counts[column]


class MAST(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return options.playout_policy == "mast"

    def __init__(self, options: Options, setup: Setup) -> None:
        setup.game.chooser = chooser
        self._averages: dict[Game, Averages] = {}  # of each game

    def attach(self, worker: Worker) -> None:
        game, frame = worker.game, worker.game.frame
        if game not in self._averages:
            means, counts = np.zeros((2, frame.num_players * frame.columns))
            played = aligned((frame.horizon,), np.uint32)
            averages = Averages(columns=frame.columns, means=means, counts=counts, played=played)
            game.equip_chooser(self._averages.setdefault(game, averages))
            _learn(averages, worker.search)  # which compiles it
        worker.wrap(State(averages=self._averages[game]), simulate=simulate)

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        for averages in () if planner.follows_on else self._averages.values():
            averages.means[:] = averages.counts[:] = 0
        inner()
