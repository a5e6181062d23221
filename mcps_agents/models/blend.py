"""An evaluator that mixes a user's answers into those of the game's own model, if it has one."""

import functools
import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mcps_adapters.frame import Frame
from mcps_adapters.game import Game
from mcps_agents.models.evaluator import Evaluator, Uniform, checked_answer
from mcps_agents.models.track_record import LEAST_PRIOR, Shares
from mcps_envs.native.compiler import entry
from mcps_envs.native.structs import Method, bind, call_back


class Opinions(NamedTuple):
    """Of one position. Each has a row for the own model, and then one for the user's."""

    priors: np.ndarray  # [source, action]
    values: np.ndarray  # [source], for the mover. One that is not given is 0.


class Blend(Evaluator):
    """It has one row, and must be asked while the game stands where it was shown.

    With no own model it flattens the user's priors by their share, as the search must weigh them.
    """

    compiled = True

    own: Evaluator
    has_own: bool
    asks: bool  # whether the user's evaluator is to be asked
    ask: Method

    def __init__(self, own: Evaluator | None, guest: Evaluator, game: Game) -> None:
        frame = game.frame
        super().__init__(1, frame.num_actions, frame.num_players, has_own=bool(own), asks=True)
        self.own = own = own or Uniform(game, 1)
        self.masks, self.priors, self.values = own.masks, own.priors, own.values
        self.show, self.value_columns = own.show, own.value_columns
        self.shares, self._guest, self._game = Shares(0.0, 0.0), guest, game
        self.on_answer: Callable[[Opinions], None] | None = None
        self.evaluate = bind(_evaluate, self, 0)
        # A cycle would keep the arrays alive until the collector ran.
        self.ask = call_back(functools.partial(Blend._ask, weakref.proxy(self)))

    def weigh(self, shares: Shares) -> None:
        self.shares, self.asks = shares, True

    def _ask(self) -> None:
        guest, frame, shares = self._guest, self._game.frame, self.shares
        guest.show(self._game, 0)
        guest.masks[:] = self.masks
        checked_answer(guest)
        own = self.priors[0] * self.masks[0]
        priors = np.array([own / own.sum(), guest.priors[0]])
        values = np.array([_by_player(self.own, frame), _by_player(guest, frame)])
        if self.has_own:
            self.priors[0] = priors[0] + shares.priors * (priors[1] - priors[0])
        else:
            self.priors[0] = (priors[1] + LEAST_PRIOR) ** shares.priors
            self.value_columns = guest.value_columns if shares.values else 0
        if guest.value_columns:
            mixed = values[0] + shares.values * (values[1] - values[0])
            self.values[0, : self.value_columns] = (
                mixed[frame.player] if self.value_columns == 1 else mixed[: self.value_columns]
            )
        if self.on_answer:
            self.on_answer(Opinions(priors, values[:, frame.player]))


def _by_player(evaluator: Evaluator, frame: Frame) -> np.ndarray:
    """The values in its first row."""
    if evaluator.value_columns > 1:
        return evaluator.values[0].copy()
    mover = evaluator.values[0, 0] if evaluator.value_columns else 0.0
    return np.where(np.arange(frame.num_players) == frame.player, mover, -mover)


@entry
def _evaluate(blend: Blend, rows: int) -> None:
    if blend.has_own:
        blend.own.evaluate(rows)
    else:
        for action in range(blend.priors.shape[1]):
            blend.priors[0, action] = 1.0
    if blend.asks:
        blend.ask()
