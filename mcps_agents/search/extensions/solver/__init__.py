"""MCTS-Solver (Winands, Björnsson and Saito, 2008), for any number of players and any rewards.

`proofs.py` has its part of the loop, `tactics.py` what it tries at the root move by move, and
`must_play.py` the shortcuts that a game knows.
"""

from collections.abc import Callable

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.budget import MAX_PLAYOUTS
from mcps_agents.search.extension import OPEN, Extension, Setup
from mcps_agents.search.extensions.solver import must_play, proofs
from mcps_agents.search.extensions.solver.tactics import Tactics
from mcps_agents.search.options import Need, OptionSet, option
from mcps_agents.search.planner import Assessment
from mcps_agents.search.storage.tree import MAX_DEPTH, NO_MOVE, at_root
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.random import Random
from mcps_envs.native.vectors import aligned

_MOVES_PER_PLAYOUT = 20  # that minimax may make for each playout that a proof leaves unspent


class Options(OptionSet):
    solver: bool = option(False, checks.flag, needs=OPEN)
    must_play_after: int = option(
        0,
        checks.integer,
        0,
        MAX_PLAYOUTS,
        needs=Need("the solver", lambda setup: setup.game.proves),
    )


class Solver(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return setup.has_one_observer and (options.solver or setup.game.proves)

    def __init__(self, options: Options, setup: Setup) -> None:
        self.options, setup.game.proves = options, True
        setup.game.must_play = bool(options.must_play_after)

    def attach(self, worker: Worker) -> None:
        tree, after = worker.tree, self.options.must_play_after
        choices = aligned((MAX_DEPTH + 1, tree.directories.shape[1]), np.uint16)
        state = proofs.State(proofs=tree.tables(proofs.Proofs), choices=choices)
        worker.wrap(state, descend=proofs.descend, select=proofs.select, back_up=proofs.back_up)
        if worker.game.frame.knows_must_play:
            hook = must_play.State(
                solver=state, regions=tree.tables(must_play.Regions), after=after
            )
            worker.wrap(hook, start=must_play.start, descend=must_play.descend)

    def build(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        inner()
        self.proofs, *self._others = (tree.tables(proofs.Proofs) for tree in planner.trees)
        self.tactics = Tactics(planner.find(proofs.State)[0], planner.game)

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        for each in (self.proofs, *self._others):
            each.solved = False
        clock, began = planner.budget.clock, planner.budget.clock()
        with planner.game.until(clock, planner.budget.share(1 / 3).deadline):
            self.tactics.survey()
        planner.closing_seconds = clock() - began  # the check for traps takes about as long
        inner()

    def finish(self, planner: TreePlanner, inner: Callable[[], int]) -> int:
        frame, budget = planner.frame, planner.budget
        for other in self._others:
            new = at_root(self.proofs.lengths, frame) == 0
            at_root(self.proofs.lengths, frame)[new] = at_root(other.lengths, frame)[new]
            at_root(self.proofs.returns, frame)[new] = at_root(other.returns, frame)[new]
            self.tactics.conclude()
        best = inner()
        with planner.game.until(budget.clock, budget.deadline):
            if self.proofs.solved and planner.playouts < budget.playouts:
                moves = _MOVES_PER_PLAYOUT * (budget.playouts - planner.playouts)
                self.tactics.shorten_win(best, budget._replace(playouts=moves))
                best = inner()
            return self.tactics.safest(best)
        is_in_danger = self.tactics.has_met_trap and self.tactics.refuge != NO_MOVE
        return (
            self.tactics.refuge if is_in_danger and not self.proofs.solved else best
        )  # out of time

    def choose(
        self,
        planner: TreePlanner,
        inner: Callable[[int, np.ndarray, Random], int],
        node: int,
        allowed: np.ndarray,
        rng: Random,
    ) -> int:
        tree, known = planner.tree, planner.tree.tables(proofs.Proofs)
        is_open = tree.by_action(known.lengths, node)[: len(allowed)] == 0
        chosen, by_visits = inner(node, allowed & is_open, rng), planner.setup.rule.is_selective
        return proofs.prefer_proven(known, tree, node, chosen, by_visits)

    def draw(
        self,
        planner: TreePlanner,
        inner: Callable[[int, np.ndarray, float], int],
        best: int,
        weights: np.ndarray,
        temperature: float,
    ) -> int:
        """Leave out the moves that a proof has shown to be worse, or that lose at once."""
        weights, budget = weights * self._is_worthy(planner.frame), planner.budget
        weights[best] = max(weights[best], 1)
        move = inner(best, weights, temperature)
        with planner.searching(), planner.game.until(budget.clock, budget.deadline):
            while move != best and self.tactics.is_fatal(move):
                weights[move] = 0
                move = inner(best, weights, temperature)
        return move

    def assess(
        self, planner: TreePlanner, inner: Callable[[int], Assessment], best: int
    ) -> Assessment:
        values, found = self.proven_values(planner.frame), inner(best)
        policy, visits = found.policy * self._is_worthy(planner.frame), planner.statistics().visits
        if planner.setup.rule.is_selective:  # a move that had more visits was turned down
            policy[visits > visits[best]] = 0
        policy[best] = found.policy[best] or 1
        if self.proofs.solved:  # which ended the search before the visits could show it
            policy = values == values[best]
            policy[best] = True  # it may be a pass that concedes, and was never searched
        found.policy, found.proven_values = policy / policy.sum(), values
        value = values[best]
        if self.proofs.solved:
            found.proven = planner.game.omits_nothing_above(most := float(np.nanmax(values)))
            value = most if np.isnan(value) else value
        if not np.isnan(value):
            found.value = float(value)
        return found

    def _is_worthy(self, frame: Frame) -> np.ndarray:
        return (at_root(self.proofs.lengths, frame) >= 0) & (not self.proofs.solved)

    def proven_values(self, frame: Frame) -> np.ndarray:
        """The mover's return after each move, or NaN. The frame must show the root."""
        returns = at_root(self.proofs.returns, frame)[:, frame.player]
        return np.where(at_root(self.proofs.lengths, frame) != 0, returns, np.nan)
