"""The interface through which the search simulates a game that runs in Python."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np


class Simulator(ABC):
    """A private copy of a game, which can be sent back to the position to plan from.

    Players are numbered from 0, and so are actions: `i` stands for `first_actions[player] + i`.
    """

    route: str = "custom"
    """How the game is simulated, as the search result reports it."""

    num_players: int
    num_actions: int
    """The size of the largest action space of any player."""

    num_move_codes: int | None = None
    """How many values `move_code` has. With `None`, a move's code is its action."""

    first_actions: Sequence[int] | None = None
    """The `start` of each player's action space, where any is not 0."""

    max_return: float | None = None
    """The most that a player can win or lose from any position on. It makes proofs short."""

    hides_information: bool = False
    """Whether `restart` redraws what the mover cannot see. `outcome` must then be what it sees."""

    moves_at_once: bool = False  # whether the players go in rounds, each blind to the others' moves

    player: int
    """Who moves now, or -1 once the game is over. `restart` and `step` keep it current."""

    @abstractmethod
    def restart(self, rng: np.random.Generator) -> None:
        """Go back to the root, and draw all that is random or hidden afresh from `rng`."""

    @abstractmethod
    def legal_actions(self) -> Sequence[int] | np.ndarray:
        """The actions open to `player`: at least one."""

    @abstractmethod
    def step(self, action: int) -> Sequence[float] | None:
        """Play a legal action. Return what each player gained by it, or `None` for nothing."""

    def move_code(self, action: int) -> int:
        """The code of a legal action here. The search keeps the players' codes apart itself."""
        return action

    def outcome(self) -> int:
        """A number for what `player` sees here, the same in every process.

        Where chance decides what a move leads to, the search keeps statistics for each outcome.
        `reuse` knows a position by it, and keeps nothing while it stays the same.
        """
        return 0

    def position_key(self) -> bytes | None:
        """Bytes that are the same only in equal positions, for `transpositions`, or `None`."""
        return None

    def observe(self) -> Any:
        """What `player` sees here, for an evaluation function. It must not change afterwards."""
        raise NotImplementedError(f"To be evaluated, {type(self).__name__} must define observe().")

    def save(self) -> object:
        """The present position for `load`, or `None` if this simulator cannot return to one."""
        return None

    def load(self, saved: Any, rng: np.random.Generator) -> None:
        """Return to a position that was saved since the same root, with fresh chance from there."""
        raise NotImplementedError(f"{type(self).__name__} cannot return to a saved position.")

    def blind(self) -> AbstractContextManager[object]:
        """A context for moves up to the next `restart` or `load`, which nobody will observe."""
        return nullcontext()

    def searching(self) -> AbstractContextManager[object]:
        """A context that is held for each search, to tidy up in however the search ends."""
        return nullcontext()
