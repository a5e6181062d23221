"""What an env may hold that the mover cannot see, and that a copy would show to the planner."""

import enum
from typing import NamedTuple

from pettingzoo.utils.conversions import parallel_to_aec_wrapper

PENDING_MOVES = "the moves of those who went first, as its agents move at once"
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
