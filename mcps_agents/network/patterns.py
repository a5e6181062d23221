"""A policy that costs little more than a random move: a table of 3x3 patterns.

A cell is in one of four states, told by two planes of the observation: neither is set, the first,
the second, or both, which also stands for off the board. A pattern is the states of the eight cells
around a move's own. The move's logit is its pattern's, plus one for its place on the board.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from mcps_agents.network.layers import Grid
from mcps_agents.network.layout import Board
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random, below
from mcps_envs.native.structs import Struct, array_at, bind
from mcps_envs.native.vectors import LANES, aligned, flag_bits, load, lowest_bit, store

PATTERNS = 4**8
_OFF_BOARD, _NOISES = 3, 4_096


class Patterns(NamedTuple):
    """As stored. Each table has a row for each player."""

    planes: np.ndarray  # [2] -> the plane that tells a state
    signs: np.ndarray  # [2] -> whether its positive or its negative numbers count
    by_pattern: np.ndarray  # [player, pattern, kind]
    by_place: np.ndarray  # [player, row, column, kind], which is stretched to other boards
    by_extra: np.ndarray  # [player, extra]
