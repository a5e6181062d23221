"""A `Move` for callers that run no Python for any one game: the vector env, and self-play.

It takes the same compiled steps as a `TreePlanner`, and so serves one that no extension wraps in
Python. Its roots are the slots of `Boards`.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from mcps_adapters.compiled.boards import Boards
from mcps_adapters.compiled.game import CompiledGame, load_root
from mcps_agents.search import variety
from mcps_agents.search.budget import CLOCKS, Budget
from mcps_agents.search.core import loop
from mcps_agents.search.core.state import Search
from mcps_agents.search.forest import Forest
from mcps_agents.search.options import Values
from mcps_agents.search.storage.edges import edge_of
from mcps_agents.search.storage.statistics import total_at
from mcps_agents.search.storage.tree import NO_MOVE, ROOT
from mcps_agents.search.tree_planner import TreePlanner
from mcps_envs.native.compiler import fixed_entry, kernel
from mcps_envs.native.structs import Struct, address_of, struct_at


class CompiledMove(Struct):
    boards: Boards
    search: Search
    game: CompiledGame
    random_moves: float
    temperature: float
    every_action: Annotated[np.ndarray, np.bool_, 1]
    weights: Annotated[np.ndarray, np.float64, 1]  # [action], as scratch space
    best: int
    action: int  # the one to play, or NO_MOVE until that is known

    def __init__(self, planner: TreePlanner, boards: Boards, options: Values) -> None:
        super().__init__(
            boards=boards,
            search=planner.workers[0].search,
            game=planner.game,
            random_moves=options.random_moves,
            temperature=options.temperature,
            every_action=np.ones(boards.num_actions, bool),
            weights=np.zeros(boards.num_actions),
        )
        self._planner = planner  # which owns the memory that the fields point to
        self.search.planned = planner.capacity
        planner.reserve(planner.capacity)


_MOVE = CompiledMove._numba_type_


@kernel
def take_up(move: CompiledMove, slot: int) -> None:
    """A random move is drawn at once, so that a caller who needs only the action can stop here."""
    game = move.game
    load_root(game, move.boards.states[slot], move.boards.masks[slot])
    move.action = variety.random_move(game.root_legal, move.random_moves, game.frame.rng)


@kernel
def start(move: CompiledMove) -> None:
    loop.reset(move.search, np.bool_(True))  # type: ignore[arg-type]
    move.search.start()


@kernel
def choose(move: CompiledMove) -> None:
    search, tree, rng = move.search, move.search.tree, move.game.frame.rng
    search.choose(np.int64(ROOT), move.every_action, rng)
    move.best = search.path.action
    if move.action == NO_MOVE and move.temperature:
        for action in range(len(move.weights)):
            move.weights[action] = tree.direct.visits[edge_of(tree, ROOT, action)]
        move.action = variety.draw(move.weights, move.temperature, rng)
    elif move.action == NO_MOVE:
        move.action = move.best


class Decisions(NamedTuple):
    """With a row for each game."""

    best: np.ndarray
    actions: np.ndarray
    values: np.ndarray
    policies: np.ndarray


class CompiledMoves:
    """One for each planner of a forest."""

    def __init__(self, forest: Forest, boards: Boards, options: Values) -> None:
        self._moves = [CompiledMove(planner, boards, options) for planner in forest.planners]
        self._addresses = np.array([address_of(move) for move in self._moves])
        self._forest, self._num_actions = forest, boards.num_actions

    def make(self, slots: np.ndarray) -> Decisions:
        count, forest = len(slots), self._forest
        best, actions = np.zeros((2, count), np.int64)
        found = Decisions(best, actions, np.zeros(count), np.zeros((count, self._num_actions)))
        _start_all(self._addresses, slots)
        forest.evaluate_roots(count)
        forest.grow(count, Budget(forest.planners[0].capacity, CLOCKS["wall"], math.inf))
        _choose_all(self._addresses, *found)
        return found


@fixed_entry
def _start_all(addresses: np.ndarray, slots: np.ndarray) -> None:
    for row, slot in enumerate(slots):
        move = struct_at(addresses[row], _MOVE)
        take_up(move, slot)
        start(move)


@fixed_entry
def _choose_all(
    addresses: np.ndarray,
    best: np.ndarray,
    actions: np.ndarray,
    values: np.ndarray,
    policies: np.ndarray,
) -> None:
    for row in range(len(best)):
        move = struct_at(addresses[row], _MOVE)
        choose(move)
        direct, policy = move.search.tree.direct, move.search.policy
        edge, total = edge_of(move.search.tree, ROOT, move.best), policy.sum()
        best[row], actions[row] = move.best, move.action
        values[row] = total_at(direct, edge) / direct.visits[edge]
        for action in range(len(policy)):
            policies[row, action] = policy[action] / total
