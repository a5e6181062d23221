"""How an agent wants its games simulated."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from mcps_adapters.frame import DEFAULT_HORIZON, Frame
from mcps_adapters.learning import Lessons, new_lessons
from mcps_envs.rules import checked_max_return

POLICIES = ("random", "mast")


@dataclass(frozen=True, kw_only=True)
class Settings:
    horizon: int = DEFAULT_HORIZON
    discount: float = 1.0
    max_return: float | None = None  # in place of the game's own
    playout_policy: str | Callable[..., int] | None = None
    knowledge: bool = False
    rates: bool = False  # whether moves are to be rated, where the game knows how
    proves: bool = False  # whether `Frame.certain`, `mark` and `rewind` are needed

    @property
    def learns(self) -> bool:
        return self.playout_policy == "mast"

    def apply(self, frame: Frame) -> None:
        frame.horizon, frame.discount = self.horizon, self.discount

    def bound(self, declared: float | None) -> float:
        """`Frame.max_return`, for a game that declares this one."""
        return self.max_return or checked_max_return(declared) or math.inf

    def new_lessons(self, frame: Frame) -> Lessons:
        return new_lessons(frame) if self.learns else Lessons()
