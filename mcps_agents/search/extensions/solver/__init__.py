"""MCTS-Solver (Winands, Björnsson and Saito, 2008), for any number of players and any rewards.

`proofs.py` has its part of the loop, `tactics.py` what it tries at the root move by move, and
`must_play.py` the shortcuts that a game knows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mcps_agents.search.budget import MAX_PLAYOUTS, Budget
from mcps_agents.search.extension import OPEN, Extension, Setup
from mcps_agents.search.extensions.solver import must_play, proofs
from mcps_agents.search.extensions.solver.tactics import Tactics
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.storage.tree import MAX_DEPTH, at_root
from mcps_envs import checks
from mcps_envs.native.vectors import LANES, aligned

_MOVES_PER_PLAYOUT = 20  # that minimax may make for each playout that a proof leaves unspent


class Options(OptionSet):
    solver: bool | None = option(False, checks.flag, needs=OPEN)
    must_play_after: int | None = option(
        0, checks.integer, 0, MAX_PLAYOUTS, needs=("the solver", lambda _, setup: setup.game.proves)
    )


class Solver(Extension, options=Options):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return setup.has_one_observer and (options.solver or setup.game.proves)

    def __init__(self, options: Options, setup: Setup) -> None:
        setup.game.proves = True
        self._proofs: dict[Any, proofs.Proofs] = {}  # of each tree
        self._regions: dict[Any, must_play.Regions] = {}
        self._after = options.must_play_after
        setup.game.must_play = bool(self._after)

    def attach(self, worker: Any) -> None:
        tree, players, is_first = worker.tree, worker.game.frame.num_players, not self._proofs
        if tree not in self._proofs:
            found = self._proofs[tree] = proofs.Proofs()
            tree.edge_pool.add(found, "lengths", np.int32, LANES)
            tree.edge_pool.add(found, "returns", np.float64, LANES, players, zeroed=False)
        choices = aligned((MAX_DEPTH + 1, tree.directories.shape[1]), np.uint16)
        state = proofs.State(proofs=self._proofs[tree], choices=choices)
        worker.wrap(state, descend=proofs.descend, select=proofs.select, back_up=proofs.back_up)
        if worker.game.frame.knows_must_play:
            self._add_must_play(worker, state)
        if is_first:
            state.search, self.proofs = worker.search, state.proofs
            self.tactics = Tactics(state, worker.game)

    def _add_must_play(self, worker: Any, solver: proofs.State) -> None:
        tree = worker.tree
        if tree not in self._regions:
            regions = self._regions[tree] = must_play.Regions()
            tree.node_pool.add(regions, "is_known", np.bool_)
            tree.node_pool.add(regions, "moves", np.uint16, solver.choices.shape[1], zeroed=False)
        state = must_play.State(solver=solver, regions=self._regions[tree], after=self._after)
        worker.wrap(state, start=must_play.start, descend=must_play.descend)

    def start(self, planner: Any, inner: Any) -> None:
        for each in self._proofs.values():
            each.solved = False
        clock, began = planner.budget.clock, planner.budget.clock()
        with planner.game.until(clock, planner.budget.share(1 / 3).deadline):
            self.tactics.survey()
        self._seconds = clock() - began  # the look for traps at the end takes about as long
        inner()

    def search(self, planner: Any, inner: Any, budget: Budget) -> None:
        inner(budget._replace(deadline=budget.deadline - self._seconds))

    def finish(self, planner: Any, inner: Any) -> int:
        frame, budget = planner.frame, planner.budget
        for other in list(self._proofs.values())[1:]:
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
        return best  # as it stood when time ran out

    def choose(self, planner: Any, inner: Any, node: int, allowed: np.ndarray, rng: Any) -> int:
        is_open = planner.tree.by_action(self.proofs.lengths, node)[: len(allowed)] == 0
        chosen, by_visits = inner(node, allowed & is_open, rng), planner.setup.rule.is_selective
        return proofs.prefer_proven(self.proofs, planner.tree, node, chosen, by_visits)

    def draw(
        self, planner: Any, inner: Any, best: int, weights: np.ndarray, pick: Callable[..., int]
    ) -> int:
        """Leave out the moves that a proof has shown to be worse, or that lose at once."""
        weights, budget = weights * self._is_worthy(planner.frame), planner.budget
        weights[best] = max(weights[best], 1)
        move = inner(best, weights, pick)
        with planner.game.searching(), planner.game.until(budget.clock, budget.deadline):
            while move != best and self.tactics.is_fatal(move):
                weights[move] = 0
                move = inner(best, weights, pick)
        return move

    def report(self, planner: Any, inner: Any, best: int) -> dict[str, Any]:
        values, found = self.proven_values(planner.frame), inner(best)
        policy = found["policy"] * self._is_worthy(planner.frame)
        if planner.setup.rule.is_selective:  # a move that had more visits was turned down
            policy[planner.visits > planner.visits[best]] = 0
        policy[best] = found["policy"][best] or 1
        if self.proofs.solved:  # which ended the search before the visits could show it
            policy = values == values[best]
            policy[best] = True  # it may be a pass that concedes, and was never searched
        found |= {"proven": self.proofs.solved, "proven_values": values}
        found |= {} if np.isnan(values[best]) else {"value": float(values[best])}
        return found | {"policy": policy / policy.sum()}

    def _is_worthy(self, frame: Any) -> np.ndarray:
        return (at_root(self.proofs.lengths, frame) >= 0) & (not self.proofs.solved)

    def proven_values(self, frame: Any) -> np.ndarray:
        """The mover's return after each move, or NaN. The frame must show the root."""
        returns = at_root(self.proofs.returns, frame)[:, frame.player]
        return np.where(at_root(self.proofs.lengths, frame) != 0, returns, np.nan)
