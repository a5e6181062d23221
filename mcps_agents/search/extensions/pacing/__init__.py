"""Making the most of a few steps, in a Python game that is searched against the clock.

A few random games, in `probes.py`, measure what a step costs and what the game shows early. Where
whole playouts would be few, they are cut short and judged by their rewards, or by the material
that `material.py` finds. The game also looks for moves that win at once, and `choice.py` picks the
move to play.
"""

import math
from collections.abc import Callable

import numpy as np

from mcps_adapters.python.game import SteppedGame
from mcps_adapters.python.pace import Pace
from mcps_agents.search.budget import Budget
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.extensions.evaluation.options import is_blended
from mcps_agents.search.extensions.pacing.choice import Turns, best_by_evidence, select
from mcps_agents.search.extensions.pacing.material import Prospects
from mcps_agents.search.extensions.pacing.probes import Probes
from mcps_agents.search.extensions.solver import Solver
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.planner import Assessment, new_generator
from mcps_agents.search.reading import estimates
from mcps_agents.search.result import Estimate
from mcps_agents.search.storage.tree import ROOT
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.random import Random

_PLENTY = 200  # whole playouts for each legal move, with which the search is left as it is
# A short playout has so many moves, times the square root of the steps that each legal move gets.
_LENGTH, _LENGTH_WITH_MATERIAL = 1.0, 0.4
# One player discounts by this much over a whole game, to gain sooner and lose later. Otherwise all
# moves look the same where every random game ends in the same penalty.
_HASTE = 0.1
_SHORT_SEARCHES = 2  # that follow one in which no playout ended
_FEW = 6  # playouts for each legal move, below which the most visited move is a poor choice
_MOST_CLOSING = 0.2  # of the time that is left as the playouts begin
_CALM_MOVES = 8  # after so many without a trap, only the chosen move is checked for one
_WORTH_KEEPING = 4  # playouts for each legal move, below which to find the next root costs too much
_ALIKE = 4  # games that must all have paid the same before a win is taken to pay that


class Options(OptionSet):
    pacing: bool = option(True, checks.flag)


class Pacing(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return options.pacing and not setup.traits.compiled

    def __init__(self, options: Options, setup: Setup) -> None:
        self.options, self._may_shorten = options, "horizon" not in setup.options.given
        self._has_presumed = False  # whether the tree may hold proofs that rest on a guess
        self._may_discount = not {"discount", "max_return"} & setup.options.given
        self._proves = setup.options.solver
        self.forget()

    def attach(self, worker: Worker) -> None:
        if worker.game.frame.num_players == 1:
            worker.wrap(Turns(), select=select)

    def forget(self) -> None:
        self._probes = Probes()
        self._playouts = 0  # of the last search
        self._calm_moves = 0  # since a move last let an opponent win at once
        self._short_searches = 0  # that are still to come after one in which no playout ended

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        game, budget, pace = planner.game, planner.budget, Pace()
        if isinstance(game, SteppedGame) and budget.is_only_timed() and _suits(game, planner.setup):
            self._probes.run(game, budget, self._short_searches > 0)
            game.set_pace(pace := self._pace(game, budget))
        for turns in planner.find(Turns):
            turns.is_on = pace.takes_turns
        self._has_presumed = bool(
            pace.max_return or pace.discount or (self._has_presumed and planner.follows_on)
        )
        inner()
        if pace.playout_steps and planner.frame.num_players > 1 and not planner.is_solved:
            self._look_for_traps(planner)
        if pace.horizon:  # short playouts see most of the traps that the solver would look for
            most = _MOST_CLOSING * max(budget.deadline - budget.clock(), 0)
            planner.closing_seconds = min(planner.closing_seconds, most)

    def choose(
        self,
        planner: TreePlanner,
        inner: Callable[[int, np.ndarray, Random], int],
        node: int,
        allowed: np.ndarray,
        rng: Random,
    ) -> int:
        chosen, game, frame = inner(node, allowed, rng), planner.game, planner.frame
        if not (node == ROOT and isinstance(game, SteppedGame) and game.is_timed):
            return chosen
        if planner.is_solved or not planner.playouts:
            return chosen
        game.restart()
        is_open = frame.legal[: frame.num_actions] != 0
        is_few = planner.playouts + planner.reused < _FEW * np.count_nonzero(is_open)
        if not (game.pace.takes_turns or (is_few and frame.num_players > 1)):
            return chosen
        if solver := planner.extension(Solver):
            is_open &= np.isnan(solver.proven_values(frame))
        if not is_open[chosen]:  # a proof speaks for it
            return chosen
        direct = Estimate.of(*planner.statistics())
        amaf = None if game.pace.takes_turns else estimates(planner.trees, frame)[1]
        return best_by_evidence(
            direct, amaf, new_generator(rng).permutation(np.flatnonzero(is_open))
        )

    def conclude(self, planner: TreePlanner, inner: Callable[[int], int], best: int) -> int:
        game, self._playouts = planner.game, planner.playouts
        if isinstance(game, SteppedGame) and game.was_cut and not game.pace.horizon:
            self._short_searches = _SHORT_SEARCHES
        if (solver := planner.extension(Solver)) and solver.tactics.has_met_trap:
            self._calm_moves = 0
        return inner(best)

    def assess(
        self, planner: TreePlanner, inner: Callable[[int], Assessment], best: int
    ) -> Assessment:
        found = inner(best)
        if self._has_presumed:
            found.proven, found.proven_values[:] = False, np.nan
        return found

    def _look_for_traps(self, planner: TreePlanner) -> None:
        """Where most moves lose at once, the solver's last check has no time to find another."""
        solver, budget = planner.extension(Solver), planner.budget
        self._calm_moves += 1
        if solver and self._calm_moves <= _CALM_MOVES:
            with planner.game.until(budget.clock, budget.share(0.9).deadline):
                solver.tactics.find_refuge(new_generator(planner.rng))

    def _pace(self, game: SteppedGame, budget: Budget) -> Pace:
        probes, frame = self._probes, game.frame
        game.restart()
        steps = probes.steps_in(budget.deadline - budget.clock())
        each = steps / np.count_nonzero(frame.legal)
        if each >= _PLENTY * probes.length:
            return Pace()
        horizon, estimate = self._horizon(game, each) if self._may_shorten else (None, None)
        length = min(horizon or math.inf, probes.length, steps / max(self._playouts, 1))
        is_alone = frame.num_players == 1 and self._may_discount
        return Pace(
            horizon=horizon,
            estimate=estimate,
            takes_turns=bool(horizon and frame.num_players == 1 and 1 <= each / horizon < 2 * _FEW),
            discount=1 - _HASTE / max(probes.length, 20) if is_alone else None,
            max_return=None if probes.pays_early or frame.max_return < math.inf else _stake(game),
            playout_steps=length if self._proves else 0.0,
            keeps_tree=not (horizon or is_alone) and bool(each >= _WORTH_KEEPING * length),
            bare_step=probes.bare_step,
        )

    def _horizon(self, game: SteppedGame, steps: float) -> tuple[int | None, Prospects | None]:
        """Where playouts stop and how they are judged there, if each move gets so many steps."""
        probes, players = self._probes, game.frame.num_players
        if probes.reward_gap < probes.length / 2:
            moves = max(_LENGTH * math.sqrt(steps), 1.5 * probes.reward_gap)
            return _whole_rounds(moves, players), None
        if estimate := probes.estimate(game, _stake(game)):
            self._short_searches = 0
            return _whole_rounds(_LENGTH_WITH_MATERIAL * math.sqrt(steps), players), estimate
        if self._short_searches:
            self._short_searches -= 1
            return _whole_rounds(_LENGTH * math.sqrt(steps), players), None
        return None, None


def _suits(game: SteppedGame, setup: Setup) -> bool:
    """A trusted evaluator needs no shorter playout, and a hand of cards must be played out."""
    is_open = setup.has_one_observer or game.frame.num_players == 1
    is_in_doubt = is_blended(setup) and not setup.options.weights
    return is_open and not game.is_quick and (is_in_doubt or not setup.game.observes)


def _whole_rounds(moves: float, players: int) -> int:
    return max(players * round(moves / players), 2)


def _stake(game: SteppedGame) -> float | None:
    """What a win pays, if two players have so far only won that from each other, or drawn."""
    decided = {returns: count for returns, count in game.endings.items() if any(returns)}
    stakes = {abs(returns[0]) for returns in decided}
    if game.frame.num_players != 2 or len(stakes) != 1 or any(map(sum, decided)):
        return None
    [stake] = stakes
    return stake if stake == 1 or sum(decided.values()) >= _ALIKE else None
