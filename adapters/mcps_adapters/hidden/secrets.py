"""What an env may hold that the mover cannot see, and that a copy would show to the planner."""

import enum
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

PENDING_MOVES = "the moves of those who went first, as its agents move at once"
DEAL = "a deal that a player cannot see"
CHANCE = "chance that is drawn before a player can see it"
MOVE = "a move that another player cannot see"
Converted = parallel_to_aec_wrapper  # its name in the pickles of version 0.2


class Kind(enum.Flag):
    NOTHING = 0
    STATE = enum.auto()  # such as cards
    MOVES = enum.auto()  # that others have handed in for this round
    DICE = enum.auto()  # a generator that the planner cannot replace
    ALL = STATE | MOVES | DICE


class Secret(NamedTuple):
    kind: Kind
    holder: str  # the name of the env or the game
    what: str  # a phrase that can follow "it holds"
    advice: str = ""  # sentences on how to mend this env, with a space at the end
    names: tuple[str, ...] = ()  # of the attributes that the option `hidden` could redraw


class Cover(NamedTuple):
    """How a search would keep an env's secrets from itself, which the experiment tests."""

    key: Hashable = None  # the same for two covers that hide the same
    name: str = ""  # for error messages
    player: int | None = None  # the only one whom it serves
    redraw: Callable[[Any, np.random.Generator], object] | None = None
    names: tuple[str, ...] = ()  # of the attributes whose real values it never reads
    reads: Callable[[Any], bytes] | None = None  # all that it takes from the env, if not the whole

    @property
    def redraws(self) -> bool:
        return self.redraw is not None or self is BY_THE_RULES


BY_THE_RULES = Cover("rules", "its resample_hidden")
"""That of a compiled game whose rules redraw."""
