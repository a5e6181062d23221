"""Upper Confidence bounds applied to Trees (Kocsis and Szepesvári, 2006)."""

import math
from typing import ClassVar

import numpy as np

from mcps_agents.search.core.moves import Moves, single
from mcps_agents.search.extension import Rule
from mcps_agents.search.options import OptionSet, option
from mcps_envs import checks
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import Vector, sqrt, where


class Parameters(Struct):
    exploration: float


@kernel
def formula(parameters: Parameters, moves: Moves) -> Vector:
    """Q + C sqrt(ln N / n), over the common denominator n."""
    n, n_q, log_n = single(moves.visits), single(moves.total), math.log(max(moves.parent_visits, 1))
    width = np.float32(parameters.exploration * moves.scale * math.sqrt(log_n))
    return where(moves.untried, moves.first_play, (n_q + width * sqrt(n)) / n)


class UCT(OptionSet):
    exploration: float = option(0.4, checks.number, 0, 1e6)
    selection_rule: ClassVar = Rule(formula=formula, parameters=Parameters)
