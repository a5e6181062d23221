"""Random games from the root, which measure an env in a small share of each move's time."""

import math

from mcps_adapters.python.envs import AECSimulator
from mcps_adapters.python.game import SteppedGame
from mcps_agents.search.budget import Budget
from mcps_agents.search.extensions.pacing.material import Material, Prospects
from mcps_envs.rules import GAME_OVER

_ENOUGH = 100  # steps, for one run and for the first ones together, which get the larger share
_ENDING = 40  # steps, as which the end of a game counts towards that
_LARGER_SHARE, _USUAL_SHARE = 0.3, 0.03
_MEMORY = 0.8  # what each run leaves of the earlier ones' weight


class Probes:
    def __init__(self) -> None:
        self._material = Material()
        self._allowance = 0.0  # in shares of a move's time. Saved up, it buys longer games.
        self._evidence = 0
        self._restart_seconds = 0.0
        self._steps = self._seconds = self._mask_seconds = self._ends = self._rises = 0.0
        self._gains = 0.0  # the rises that led to a positive reward
        self.pays_early = False
        """Whether a reward has come before the end of a game."""

    @property
    def length(self) -> float:
        """The mean number of moves to the end. Until a game has ended, it is a lower bound."""
        return max(self._steps, 1) / max(self._ends, 0.5)

    @property
    def reward_gap(self) -> float:
        """The mean number of moves between two that pay more than the one before.

        Where some moves gain, only those count: to stop losing is not what such a game is about.
        """
        rises = self._gains or self._rises
        return self._steps / rises if rises else math.inf

    @property
    def bare_step(self) -> float:
        """What it costs to go back and make a step without the next mask, over a whole step."""
        extra = self._restart_seconds * self._steps - self._mask_seconds
        return 1 + extra / self._seconds if self._seconds else 1.0

    def steps_in(self, seconds: float) -> float:
        return max(seconds, 0) * self._steps / self._seconds if self._seconds else 0.0

    def estimate(self, game: SteppedGame, stake: float | None) -> Prospects | None:
        """A value for positions near the root, where the game must stand, if there is any."""
        if self.pays_early or not _shows_material(game):
            return None
        known = game.frame.max_return
        return self._material.estimate(game.at_hand(), known if known < math.inf else stake or 1.0)

    def run(self, game: SteppedGame, budget: Budget, is_in_the_dark: bool) -> None:
        """If the search itself has nothing to go by, it can spare the time to look for material."""
        is_urgent = self._evidence < _ENOUGH or (is_in_the_dark and _shows_material(game))
        self._allowance += _LARGER_SHARE if is_urgent else _USUAL_SHARE
        if self._allowance < _LARGER_SHARE:
            return
        for name in ("_steps", "_seconds", "_mask_seconds", "_ends", "_rises", "_gains"):
            vars(self)[name] *= _MEMORY
        enough = _ENOUGH + (self._evidence if self._evidence >= _ENOUGH else 0)
        with game.until(budget.clock, budget.share(_LARGER_SHARE).deadline):
            while self._evidence < enough:
                self._play(game, budget)
        self._allowance = 0.0
        self._material.learn()

    def _play(self, game: SteppedGame, budget: Budget) -> None:
        began = (clock := budget.clock)()
        game.restart()
        simulator, took = game.at_hand(), clock() - began
        self._restart_seconds = min(took, self._restart_seconds or took)
        has_board = _shows_material(game) and not self.pays_early
        if has_board:
            self._material.begin(simulator)
        earned, paid = [0.0] * game.frame.num_players, None
        began = clock()
        for mover, returns in game.wander():
            stepped, is_over = clock(), simulator.player == GAME_OVER
            if not is_over:
                simulator.legal_actions()
            self._mask_seconds += (now := clock()) - stepped
            self._seconds += now - began
            self._steps += 1
            self._evidence += 1
            before, paid = paid, max(a - b for a, b in zip(returns, earned, strict=True))
            if not is_over:
                self.pays_early |= returns != earned
                if before is not None and paid > before + 1e-9:
                    self._rises += 1
                    self._gains += paid > 0
            earned = returns[:]
            if has_board:
                self._material.see(simulator, mover, returns[0] - returns[1])
            began = clock()
        self._ends += 1
        self._evidence += _ENDING


def _shows_material(game: SteppedGame) -> bool:
    return game.frame.num_players == 2 and isinstance(game.simulator, AECSimulator)
