"""How one search against the clock shortens its playouts in a Python game."""

from collections.abc import Callable
from typing import NamedTuple

from mcps_adapters.python.simulator import Simulator


class Pace(NamedTuple):
    """The defaults change nothing."""

    horizon: int | None = None  # in place of a longer one in the settings
    estimate: Callable[[Simulator], float] | None = None
    """What the first of two players will gain, and the second lose, beyond that horizon."""
    discount: float | None = None  # in place of none
    max_return: float | None = None
    """What a win seems to pay in a game that does not say. A larger return withdraws it."""
    playout_steps: float = 0.0
    """The mean length of a playout. Above 0, the game looks for moves that win at once."""
    takes_turns: bool = False
    """Whether the root's moves get their playouts in turn, each round with the same draws."""
    keeps_tree: bool = True  # whether the next search is to look for its root in this one's tree
    bare_step: float = 1.0  # what it costs to go back and step with no mask, over a whole step
