"""Whole games that the mover cannot tell from the real one, with every player's turns in them.

Only OpenSpiel's redraws give those, as they come with a history.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mcps_adapters.information.recall import spiel_seat
from mcps_adapters.information.state import InformationState
from mcps_adapters.openspiel import information, states, worlds

Worlds = Callable[[np.random.Generator], "World | None"]
"""Draws one, unless this position turns out to be too hard."""
_MOST_KEPT = 1_000


class World(NamedTuple):
    node: information.SpielNode
    past: list[tuple[InformationState, int]]
    """The turns so far, as numbers, each with its move."""
    log_bias: float
    """The logarithm of the odds that the redraw has assumed for the others' moves."""


def worlds_of(env: object) -> Worlds | None:
    """Those of whoever is to move in an env or a `Seat`, if it has such a redraw."""
    if env is None or not (seat := spiel_seat(env)):
        return None
    state, player = seat.env.clone(), seat.player
    view, known = information.viewer(state.get_game(), True), dict[tuple[int, ...], World]()
    try:
        draw = worlds.worlds_of(state, player) if states.hides(state.get_game()) else None
    except worlds.NoWorld:  # the game has no redraw that is quick enough
        return None

    def draw_world(rng: np.random.Generator) -> World | None:
        try:
            drawn = draw(rng) if draw else state
        except worlds.NoWorld:
            return None
        if (world := known.get(history := tuple(drawn.history()))) is None:
            past = information.turns_of(drawn, view)
            counts = [len(turn.legal) for turn, _ in past if turn.player != player]
            bias = -sum(map(math.log, counts)) if isinstance(draw, worlds.Filtered) else 0.0
            world = World(information.SpielNode(drawn, view), past, bias)
            if len(known) < _MOST_KEPT:
                known[history] = world
        return world

    return draw_world
