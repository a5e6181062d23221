"""Playing on sensibly in a game of two players whose winner is no longer in doubt.

When every move wins, or none does, a search for the win plays noise. So a second search gets the
rest of the budget, with a goal that is still open: the game's own, or else a quick win. The first
search then looks into the move that this found, so that it can say what the move is worth.
"""

import copy
from typing import Any

import numpy as np

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.frame import is_duel
from mcps_agents.search.budget import Budget
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.extensions.solver import Solver
from mcps_agents.search.options import OptionSet
from mcps_agents.search.planner import Planner
from mcps_agents.search.storage.tree import NO_MOVE, at_root
from mcps_envs.native.compiler import entry
from mcps_envs.rules import copy_state

_ENOUGH = 100  # playouts, to believe that a game is decided
_WON, _LOST = 0.98, -0.9  # as shares of the game's `max_return`
_HASTE = 0.98  # the discount of the search for a quick win


class Options(OptionSet):
    """It has none: an agent with this among its bases always has the extension."""


class Forced(Hook):
    action: int  # that every playout begins with, or NO_MOVE


@entry
def select(forced: Forced) -> None:
    path = forced.search.path
    if path.depth == 0 and forced.action != NO_MOVE:
        path.action = forced.action
    else:
        forced.inner.select()


class Decided(Extension, options=Options):
    _finisher: Planner | None = None
    _move = NO_MOVE  # the finisher's, if it is another than the first search's

    @staticmethod
    def is_wanted(options: Any, setup: Setup) -> bool:
        is_plain = setup.compiled and not (setup.has_priors or setup.hides)
        return is_plain and not hasattr(options, "is_finisher")

    def attach(self, worker: Any) -> None:
        worker.wrap(Forced(), select=select)

    def forget(self) -> None:
        if self._finisher:
            self._finisher.forget()

    def build(self, planner: Planner, inner: Any, position: CompiledRoot) -> None:
        inner(position)
        if is_duel(planner.frame):
            self._wind_down = self.options.knowledge and position.position.rules.knowledge.wind_down
            options = copy.copy(self.options)
            options.reuse, options.threads, options.is_finisher = False, 1, True
            options.discount = min(options.discount, 1 if self._wind_down else _HASTE)
            self._finisher = Planner(planner.kind, options, position, planner.capacity, planner.rng)
            self._with_new_goal(position, 0)  # compiles what it needs

    def start(self, planner: Planner, inner: Any) -> None:
        self._force(planner, NO_MOVE)
        inner()

    def search(self, planner: Planner, inner: Any, budget: Budget) -> None:
        if self._finisher and self._move == NO_MOVE and budget.playouts >= 2 * _ENOUGH:
            half = budget.share(1 / 2)
            inner(half)
            budget = budget.less(half.playouts)
            if planner.tree.finished or self._is_decided(planner) or budget.is_late():
                return
        inner(budget)

    def conclude(self, planner: Planner, inner: Any, position: CompiledRoot, best: int) -> int:
        best, left = inner(position, best), planner.budget.less(planner.playouts)
        has_budget = left.playouts > 1 and not left.is_late()
        if not (self._finisher and has_budget and self._is_decided(planner)):
            return best
        is_won, goal = self._standing(planner) > 0, self._with_new_goal(position, planner.rng.state)
        goal.position.mask[best] |= is_won  # the win may hang on this one move
        move = self._finisher.plan(None, goal, left.share(7 / 8))
        if move == best:
            return best
        self._force(planner, move)
        with planner.game.searching():
            if not planner.tree.finished:
                planner.search(left.less(self._finisher.playouts))
                planner.finish()
            if is_won and self._loses(planner, move):
                self._force(planner, NO_MOVE)
                return best
        return move

    def draw(self, planner: Planner, inner: Any, best: int, weights: np.ndarray, pick: Any) -> int:
        return inner(best, weights, pick) if self._move == NO_MOVE else best

    def report(self, planner: Planner, inner: Any, best: int) -> dict[str, Any]:
        only = np.arange(planner.frame.num_actions) == best
        return inner(best) | ({} if self._move == NO_MOVE else {"policy": only / 1})

    def _force(self, planner: Planner, move: int) -> None:
        self._move = move
        for worker in planner.workers:
            worker.find(Forced).action = move

    def _loses(self, planner: Planner, move: int) -> bool:
        solver, frame = planner.extension(Solver), planner.frame
        planner.game.restart()
        if solver and (solver.proven_values(frame)[move] < 0 or solver.tactics.is_fatal(move)):
            return True
        return at_root(planner.tree.direct.totals, frame)[move] < 0

    def _standing(self, planner: Planner) -> float:
        """The mean return of the most visited move, as a share of a win."""
        frame, visits, solver = planner.frame, planner.visits, planner.extension(Solver)
        if solver and solver.proofs.solved:
            return np.nanmax(solver.proven_values(frame)) / frame.max_return
        best, totals = visits.argmax(), at_root(planner.tree.direct.totals, frame)
        return totals[best] / visits[best] / frame.max_return if visits.sum() >= _ENOUGH else 0.0

    def _is_decided(self, planner: Planner) -> bool:
        standing = self._standing(planner)
        if standing >= _WON:
            return not planner.tree.finished  # a proof knows its own way
        return standing <= _LOST and bool(self._wind_down)

    def _with_new_goal(self, position: CompiledRoot, seed: int | np.uint64) -> CompiledRoot:
        state, mask = copy_state(position.position.state), position.position.mask.copy()
        if self._wind_down:
            self._wind_down(state, mask, np.random.default_rng(seed))
        mask = (mask != 0) & (position.position.mask != 0)
        if not mask.any():
            raise ValueError("The game's wind_down() left no legal move.")
        goal = position.position._replace(state=state, mask=mask.astype(np.int8))
        return CompiledRoot(position.route, goal)
