"""An env's move codes: one of its game's named codings, or the user's own function."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from mcps_envs import checks
from mcps_envs.rules import MAX_MOVE_CODES, Coding, State


class MoveCodes(NamedTuple):
    coding: Coding
    total: int
    per_player: int
    """How far apart the players' codes lie. It is 0 where the user's function gives all of it."""

    def code(self, state: State, player: int, action: int) -> int:
        function, size = self.coding
        code = action if function is None else function(state, action)
        code = checks.integer("The code from move_coding", code, 0, size - 1)
        return player * self.per_player + code


def choose_codes(
    choice: str | Callable[[State, int], int] | None,
    total: int | None,
    named: Mapping[str, Coding],
    players: int,
    actions: int,
) -> MoveCodes:
    """The default is the first of `named`. Every game also has the coding `"action"`."""
    if callable(choice):
        total = players * actions if total is None else total
        total = checks.integer("num_move_codes", total, 1, MAX_MOVE_CODES)
        return MoveCodes(Coding(choice, total), total, 0)
    if total is not None:
        raise ValueError("num_move_codes goes with a move_coding function of your own.")
    named = {**named, "action": Coding(None, actions)}
    choice = next(iter(named)) if choice is None else choice
    coding = named[checks.one_of("move_coding", choice, named)]
    return MoveCodes(coding, players * coding.size, coding.size)
