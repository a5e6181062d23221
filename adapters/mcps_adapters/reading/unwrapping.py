"""What an agent is given, taken apart once for all the routes."""

from typing import Any, NamedTuple

import gymnasium

from mcps_adapters.openspiel.states import is_spiel
from mcps_adapters.reading.actions import numbering
from mcps_adapters.reading.layers import base_of, peel, steps_left
from mcps_adapters.reading.moves import Seat, mover_space, seated


class Unwrapped(NamedTuple):
    env: Any
    """An env of any kind, or an OpenSpiel state."""
    player: Any
    """The agent to plan for, or `None` in a Gymnasium env."""
    base: Any
    """The env inside all its wrappers."""
    core: Any
    """The env without those outer wrappers that leave the rules alone."""
    as_shipped: bool
    """Whether no subclass or patch has replaced a method that `core` is played with."""

    def alteration(self) -> str | None:
        """Why a PettingZoo env may not play by the rules that it was shipped with, or `None`."""
        if self.core is not self.base:
            return f"a wrapper could change its rules, from {type(self.core).__name__} inwards"
        if not self.as_shipped:
            return "a subclass or a patch replaces step, observe or a method that they use"
        return None


def unwrap(given: object) -> Unwrapped:
    """It raises unless this is a game with a move to make, among actions that can be numbered."""
    if is_spiel(given, "State"):
        given = seated(given, None)
    if isinstance(given, Seat):
        if not is_spiel(given.env, "State"):
            numbering(mover_space(given))
        return Unwrapped(*given, given.env, given.env, False)
    core, as_shipped = peel(given)
    is_begun = as_shipped and hasattr(given, "agent_selection")  # which only a wrapper may know
    numbering(mover_space(core if is_begun else given))  # each wrapper would slow every question
    if isinstance(given, gymnasium.Env) and (left := steps_left(given)) is not None and left <= 0:
        raise ValueError("The episode has reached its time limit, so there is no move to make.")
    player = getattr(core, "agent_selection", None)
    return Unwrapped(given, player, base_of(core), core, as_shipped)
