"""The inputs of a network: one turn, and sums over the player's earlier ones.

Sums need no training, and they count cards and tell which moves were tried and what each showed.
"""

import functools
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from mcps_adapters.information.state import InformationState, numbers_of
from mcps_envs.native.compiler import fixed_entry
from mcps_envs.native.structs import Struct

MOST_LEVELS = 64
_MOST_PAIRS = 2_048  # of a move and a feature


class Layout(Struct):
    """A feature is a number of the observation, or a flag for one of its levels."""

    lows: Annotated[np.ndarray, np.int32, 1]  # [number]: its first level
    levels: Annotated[np.ndarray, np.int32, 1]  # [number]: how many of them get a flag
    features: int
    actions: int
    # Where each part of the inputs begins. The seat's flag comes first.
    now: int  # [feature]
    legal: int  # [action]
    last: int  # [feature], of the turn before. A network with no memory ends here.
    total: int  # [feature], over all turns
    moved: int  # [action]: a flag for the last move
    tried: int  # [action]: a flag for each move so far
    turns: int  # their number
    pairs: int  # [action, feature]: the sum over the turns that followed that move, if it fits
    size: int


@dataclass(eq=False)
class Memory:
    players: int
    actions: int
    lows: np.ndarray
    levels: np.ndarray
    remembers: bool
    """It need not, if a single observation holds all that the player has seen."""

    @functools.cached_property
    def layout(self) -> Layout:
        features, actions = len(self.levels) + int(self.levels.sum()), self.actions
        pairs = actions * features if actions * features <= _MOST_PAIRS else 0
        past = np.array([features, features, actions, actions, 1, pairs]) * self.remembers
        starts = np.cumsum([self.players, features, actions, *past]).tolist()
        names = "now", "legal", "last", "total", "moved", "tried", "turns", "pairs", "size"
        sizes = {"lows": self.lows, "levels": self.levels, "features": features, "actions": actions}
        return Layout(**sizes, **dict(zip(names, starts, strict=True)))

    def inputs(self, state: InformationState) -> np.ndarray:
        waiting: list[InformationState] = []
        turn: InformationState | None = state
        while turn and turn.inputs is None:
            waiting.append(turn)
            turn = turn.before if self.remembers else None
        size = self.layout.size
        inputs = turn.inputs if turn and turn.inputs is not None else np.zeros(size, np.float32)
        for each in reversed(waiting):
            numbers, legal = numbers_of(each.seen), np.array(each.legal, np.int64)
            self._check(each, len(numbers), len(inputs))
            each.inputs = inputs = inputs.copy()
            action = each.action if each.before else -1
            _add_turn(self.layout, inputs, each.player, numbers.copy(), legal, action)
        return inputs

    def _check(self, state: InformationState, numbers: int, inputs: int) -> None:
        found = state.player + 1, numbers, max(state.legal[-1], state.action) + 1
        most = self.players, len(self.levels), self.actions
        if found[0] > most[0] or found[1] > most[1] or found[2] > most[2]:
            raise ValueError(
                "These weights are for up to {} players, {} observed numbers and {} actions, but "
                "this game has at least {}, {} and {}.".format(*most, *found)
            )
        if inputs != self.layout.size:
            raise ValueError("Another network has played the first part of this game.")

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "layout"}


@fixed_entry
def _add_turn(
    at: Layout, inputs: np.ndarray, player: int, numbers: np.ndarray, legal: np.ndarray, action: int
) -> None:
    """Turn the last turn's inputs into this one's. `action` is negative at the first."""
    remembers = at.size > at.last
    for feature in range(at.features if remembers else 0):
        inputs[at.last + feature] = inputs[at.now + feature]
    for place in range(at.last):
        inputs[place] = 0
    inputs[player], flags = 1, at.now + len(at.levels)
    for place, number in enumerate(numbers):
        inputs[at.now + place] = number if abs(number) < 1e15 else 0  # which NaN is not
        if 0 <= number - at.lows[place] < at.levels[place]:
            inputs[flags + int(number - at.lows[place])] = 1
        flags += at.levels[place]
    for each in legal:
        inputs[at.legal + each] = 1
    if not remembers:
        return
    for feature in range(at.features):
        inputs[at.total + feature] += inputs[at.now + feature]
    if action >= 0:
        for each in range(at.actions):
            inputs[at.moved + each] = each == action
        inputs[at.tried + action] = 1
        inputs[at.turns] += 1
        for feature in range(at.features if at.size > at.pairs else 0):
            inputs[at.pairs + action * at.features + feature] += inputs[at.now + feature]
