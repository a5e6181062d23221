"""A strategy that lists every information state."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mcps_adapters.information.state import InformationState
from mcps_agents.models.model import Arrays, whole_numbers
from mcps_agents.models.strategies.strategy import Mixture, Strategy
from mcps_envs import checks
from mcps_envs.rules import MAX_ACTIONS

_UNKNOWN = (
    "This table has never met what the player sees now, so it plays at random there. Check that "
    "the env has the settings and wrappers that it was learned with, or else learn for longer."
)
_OTHER_ENV = (
    "This table has never met the observation that this game began with, so it was learned on an "
    "env with other settings or wrappers, or too briefly. Learn this one into another file."
)
_UNLIKELY = 1e-4  # the chance of so many new deals in a row, at which the env must be another


@dataclass(eq=False)
class Table(Strategy):
    name, reads_numbers = "table", False

    keys: np.ndarray  # [state], in rising order
    views: np.ndarray  # [state]: the hash of its last turn alone
    firsts: np.ndarray  # [state]: where its legal actions begin in `odds`
    odds: np.ndarray
    values: np.ndarray  # [state]
    actions: int
    exploitability: float = math.nan
    """In the game as it was learned, which may have been a sample of the real one."""
    new_deals: float = 0.0
    """The chance that a player's first turn shows what the sample never did."""
    _strange: list[int] = field(default_factory=list, init=False)  # the latest first turns' views

    def mixture(self, state: InformationState) -> Mixture:
        """After turns that it does not know, it plays as in any state that ends in the same one."""
        row, count = self._row(state.key), len(state.legal)
        if row is None and len(alike := np.flatnonzero(self.views == np.uint64(state.view))):
            row = alike[0]
        if state.before is None:
            self._note_first_turn(state.view, is_known=row is not None)
        if row is None:
            warnings.warn(_UNKNOWN, stacklevel=1)
        odds = np.zeros(0) if row is None else self.odds[self.firsts[row] :][:count].astype(float)
        if len(odds) < count or not (total := odds.sum()):
            return Mixture(np.full(count, 1 / count), math.nan)
        return Mixture(odds / total, float(self.values[row]))

    def knows(self, state: InformationState) -> bool:
        return self._row(state.key) is not None

    def _note_first_turn(self, view: int, is_known: bool) -> None:
        """To be asked about one deal again and again counts once."""
        if is_known:
            self._strange = []
            return
        if [view] != self._strange[-1:]:
            self._strange.append(view)
        if self.new_deals ** len(self._strange) < _UNLIKELY:
            raise ValueError(_OTHER_ENV)

    def _row(self, key: int) -> int | None:
        row = int(self.keys.searchsorted(np.uint64(key)))
        return row if row < len(self.keys) and int(self.keys[row]) == key else None

    def to_arrays(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_strange"}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        keys, views, odds, values = (arrays[name] for name in ("keys", "views", "odds", "values"))
        firsts = whole_numbers(arrays, "firsts", odds.size)
        if not (keys.ndim == odds.ndim == 1 and keys.dtype == views.dtype == np.uint64):
            raise ValueError("keys, views and odds must be flat, and the first two of uint64")
        if not keys.shape == views.shape == firsts.shape == values.shape:
            raise ValueError("keys, views, firsts and values must have the same length")
        if (keys[1:] <= keys[:-1]).any() or not ((odds >= 0) & (odds <= 1)).all():
            raise ValueError("keys must rise, and odds must be probabilities")
        actions = checks.integer("actions", arrays["actions"].item(), 1, MAX_ACTIONS)
        exploitability = float(arrays["exploitability"].item())
        new_deals = checks.number("new_deals", np.asarray(arrays.get("new_deals", 0)).item(), 0, 1)
        values = values.astype(np.float32)
        return cls(keys, views, firsts, odds, values, actions, exploitability, new_deals)
