"""AlphaZero's selection, which explores each move in proportion to its prior."""

import math
from typing import ClassVar

import numpy as np

from mcps_agents.search.core.moves import Moves, single
from mcps_agents.search.extension import Rule
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.rules.uct import Parameters
from mcps_envs import checks
from mcps_envs.native.compiler import kernel
from mcps_envs.native.vectors import Vector, where


@kernel
def formula(parameters: Parameters, moves: Moves) -> Vector:
    """Q + C P sqrt(N) / (1 + n)."""
    n, parent = single(moves.visits), max(moves.parent_visits + moves.parent_pending, 1)
    q = where(moves.untried, moves.first_play, single(moves.total) / n)
    width = np.float32(moves.scale * parameters.exploration * math.sqrt(parent))
    return q + width * moves.prior / (n + 1)


class PUCT(OptionSet):
    exploration: float = option(1.25, checks.number, 0, 1e6)
    selection_rule: ClassVar = Rule(formula=formula, parameters=Parameters, reads_priors=True)
