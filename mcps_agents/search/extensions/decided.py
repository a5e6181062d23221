"""Playing on sensibly in a game of two players whose winner is no longer in doubt.

When every move wins, or none does, a search for the win plays noise. So a second search gets the
rest of the budget, with a goal that is still open: the game's own, or else a quick win. The first
search then looks into the move that this found, so that it can say what the move is worth.
"""

from collections.abc import Callable

import numpy as np

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.frame import is_duel
from mcps_agents.search.budget import Budget
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.extensions.solver import Solver
from mcps_agents.search.move import Move
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.planner import Assessment
from mcps_agents.search.storage.tree import NO_MOVE
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import entry
from mcps_envs.rules import Position, copy_state

_ENOUGH = 100  # playouts, to believe that a game is decided
_WON, _LOST = 0.98, -0.9  # as shares of the game's `max_return`
_HASTE = 0.98  # the discount of the search for a quick win


class Options(OptionSet):
    wind_down: bool = option(True, checks.flag)


class Forced(Hook):
    action: int  # that every playout begins with, or NO_MOVE


@entry
def select(forced: Forced) -> None:
    path = forced.search.path
    if path.depth == 0 and forced.action != NO_MOVE:
        path.action = forced.action
    else:
        forced.inner.select()


class Decided(Extension[Options]):
    _finisher: TreePlanner | None = None
    _move = NO_MOVE  # the finisher's, if it is another than the first search's

    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        is_plain = setup.traits.compiled and not (setup.evaluates_leaves or setup.traits.secrets)
        return options.wind_down and is_plain

    def attach(self, worker: Worker) -> None:
        worker.wrap(Forced(), select=select)

    def forget(self) -> None:
        if self._finisher:
            self._finisher.forget()

    def build(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        inner()
        if is_duel(planner.frame):
            setup, known = planner.setup, _position(planner).rules.knowledge
            self._own_goal = known.wind_down if setup.options.knowledge else None
            discount = min(setup.game.discount, 1 if self._own_goal else _HASTE)
            options = setup.options.changed(
                reuse=False, threads=1, wind_down=False, discount=discount
            )
            second = Setup(options, setup.order, setup.traits)
            self._finisher = TreePlanner(second, planner.root, planner.capacity, planner.rng)
            self._with_new_goal(planner)  # compiles what it needs

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        self._force(planner, NO_MOVE)
        inner()

    def search(self, planner: TreePlanner, inner: Callable[[Budget], None], budget: Budget) -> None:
        if self._finisher and self._move == NO_MOVE and budget.playouts >= 2 * _ENOUGH:
            half = budget.share(1 / 2)
            inner(half)
            budget = budget.less(half.playouts)
            if planner.tree.finished or self._is_decided(planner) or budget.is_late():
                return
        inner(budget)

    def conclude(self, planner: TreePlanner, inner: Callable[[int], int], best: int) -> int:
        best, left = inner(best), planner.budget.less(planner.playouts)
        has_budget = left.playouts > 1 and not left.is_late()
        if not (self._finisher and has_budget and self._is_decided(planner)):
            return best
        is_won, goal = self._standing(planner) > 0, self._with_new_goal(planner)
        goal.position.mask[best] |= is_won  # the win may hang on this one move
        move = Move([self._finisher], [goal], left.share(7 / 8)).make()[0].best
        if move == best:
            return best
        self._force(planner, move)
        with planner.searching():
            if not planner.tree.finished:
                planner.search(left.less(self._finisher.playouts))
                planner.finish()
            if is_won and self._loses(planner, move):
                self._force(planner, NO_MOVE)
                return best
        return move

    def draw(
        self,
        planner: TreePlanner,
        inner: Callable[[int, np.ndarray, float], int],
        best: int,
        weights: np.ndarray,
        temperature: float,
    ) -> int:
        return inner(best, weights, temperature) if self._move == NO_MOVE else best

    def assess(
        self, planner: TreePlanner, inner: Callable[[int], Assessment], best: int
    ) -> Assessment:
        found = inner(best)
        if self._move != NO_MOVE:
            found.policy = (np.arange(len(found.policy)) == best).astype(float)
        return found

    def _force(self, planner: TreePlanner, move: int) -> None:
        self._move = move
        for forced in planner.find(Forced):
            forced.action = move

    def _loses(self, planner: TreePlanner, move: int) -> bool:
        solver, frame = planner.extension(Solver), planner.frame
        planner.game.restart()
        if solver and (solver.proven_values(frame)[move] < 0 or solver.tactics.is_fatal(move)):
            return True
        return planner.statistics().totals[move] < 0

    def _standing(self, planner: TreePlanner) -> float:
        """The mean return of the most visited move, as a share of a win."""
        frame, solver = planner.frame, planner.extension(Solver)
        if solver and solver.proofs.solved:
            return np.nanmax(solver.proven_values(frame)) / frame.max_return
        visits, totals = planner.statistics()
        best = visits.argmax()
        return totals[best] / visits[best] / frame.max_return if visits.sum() >= _ENOUGH else 0.0

    def _is_decided(self, planner: TreePlanner) -> bool:
        standing = self._standing(planner)
        if standing >= _WON:
            return not planner.tree.finished  # a proof knows its own way
        return standing <= _LOST and bool(self._own_goal)

    def _with_new_goal(self, planner: TreePlanner) -> CompiledRoot:
        position = _position(planner)
        state, mask = copy_state(position.state), position.mask.copy()
        if self._own_goal:
            self._own_goal(state, mask, np.random.default_rng(planner.rng.state))
        mask = (mask != 0) & (position.mask != 0)
        if not mask.any():
            raise ValueError("The game's wind_down() left no legal move.")
        goal = position._replace(state=state, mask=mask.astype(np.int8))
        return CompiledRoot(planner.root.route, goal)


def _position(planner: TreePlanner) -> Position:
    assert isinstance(planner.root, CompiledRoot)
    return planner.root.position
