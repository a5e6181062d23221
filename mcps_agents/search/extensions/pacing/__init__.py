"""Making the most of a few steps, in a Python game that is searched against the clock.

A few random games, in `probes.py`, measure what a step costs and what the game shows early. Where
whole playouts would be few, they are cut short and judged by their rewards, or by
the `material.py` on the board. The game also looks for moves that win at once.
"""

import math
from collections.abc import Callable

import numpy as np

from mcps_adapters.python.game import SteppedGame
from mcps_adapters.python.pace import Pace
from mcps_agents.search.budget import Budget
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.extensions.pacing.material import Estimate
from mcps_agents.search.extensions.pacing.probes import Probes
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.planner import Assessment
from mcps_agents.search.tree_planner import TreePlanner
from mcps_envs import checks

_PLENTY = 200  # whole playouts for each legal move, with which the search is left as it is
# A short playout has so many moves, times the square root of the steps that each legal move gets.
_LENGTH, _LENGTH_WITH_MATERIAL = 1.0, 0.4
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
        self._proves = setup.options.solver
        self.forget()

    def forget(self) -> None:
        self._probes = Probes()

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        game, budget, self._short = planner.game, planner.budget, 0
        if isinstance(game, SteppedGame) and budget.is_only_timed() and _suits(game, planner.setup):
            self._probes.run(game, budget)
            game.set_pace(self._pace(game, budget))
        presumes = isinstance(game, SteppedGame) and game.pace.max_return is not None
        self._has_presumed = presumes or (self._has_presumed and planner.follows_on > 0)
        inner()

    def search(self, planner: TreePlanner, inner: Callable[[Budget], None], budget: Budget) -> None:
        """If one whole playout takes half of the time, the others only look a short way ahead."""
        game = planner.game
        if self._short and isinstance(game, SteppedGame) and not game.pace.horizon:
            inner(budget.share(0.5).at_most(1))
            if game.was_cut:
                game.set_pace(game.pace._replace(horizon=self._short))
            if planner.tree.finished or budget.is_late():
                return
        inner(budget)

    def assess(
        self, planner: TreePlanner, inner: Callable[[int], Assessment], best: int
    ) -> Assessment:
        found = inner(best)
        if self._has_presumed:
            found.proven, found.proven_values[:] = False, np.nan
        return found

    def _pace(self, game: SteppedGame, budget: Budget) -> Pace:
        probes, frame = self._probes, game.frame
        game.restart()
        steps = probes.steps_in(budget.deadline - budget.clock())
        each = steps / np.count_nonzero(frame.legal)
        if each >= _PLENTY * probes.length:
            return Pace()
        horizon: int | None = None
        estimate: Estimate | None = None
        if self._may_shorten:
            self._short = _whole_rounds(_LENGTH * math.sqrt(each), frame.num_players)
            if probes.reward_gap < probes.length / 2:
                least = _whole_rounds(1.5 * probes.reward_gap, frame.num_players)
                horizon = max(self._short, least)
            elif estimate := probes.estimate(game, _stake(game)):
                horizon = _whole_rounds(_LENGTH_WITH_MATERIAL * math.sqrt(each), 2)
        stake = _stake(game) if frame.max_return == math.inf and not probes.pays_early else None
        playout_steps = min(horizon or math.inf, probes.length) if self._proves else 0.0
        return Pace(horizon, estimate, stake, playout_steps, probes.bare_step)


def _suits(game: SteppedGame, setup: Setup) -> bool:
    """An evaluator has no need of a shorter playout, and a hand of cards must be played out."""
    is_open = setup.has_one_observer or game.frame.num_players == 1
    return is_open and not (game.is_quick or setup.game.observes)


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
