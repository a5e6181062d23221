"""How an agent wants its games simulated."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcps_adapters.frame import DEFAULT_HORIZON, Frame
from mcps_envs.rules import checked_max_return


@dataclass(kw_only=True)
class Settings:
    horizon: int = DEFAULT_HORIZON
    discount: float = 1.0
    max_return: float | None = None  # in place of the game's own
    proves: bool = False  # whether `Frame.certain`, `mark` and `rewind` are needed
    only_marks: bool = False  # whether the frame's `certain` and `outcome` go unread
    observes: bool = False  # whether `observe` is needed
    glances: bool = False  # whether moves need be listed only where `observe` is called
    keys: str | None = None  # what `find_key` goes by, if it is needed: "state" or "observation"
    must_play: bool = False  # whether `Frame.must_play` is needed, where the game knows it
    rates: bool = False  # whether moves are to be rated, where the game knows how
    informed: bool = False  # whether playouts use what the game knows, and stop where it says
    policy: Callable[..., int] | None = None  # the user's, which draws a playout's moves
    chooser: Callable[..., Any] | None = None
    """`(draw, code, compiled)`: makes the function that picks a playout's move among drawn ones.

    Those are `draw(game, state)`, `code(game, state, action)` and `choose(game, state, player)`.
    """

    def apply(self, frame: Frame, declared_max_return: float | None) -> None:
        frame.horizon, frame.discount = self.horizon, self.discount
        frame.max_return = self.max_return or checked_max_return(declared_max_return) or math.inf
