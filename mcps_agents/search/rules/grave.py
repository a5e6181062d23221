"""Generalized Rapid Action Value Estimation (Cazenave, 2015)."""

from typing import ClassVar

import numpy as np

from mcps_agents.search.core import amaf
from mcps_agents.search.core.moves import Moves, single
from mcps_agents.search.extension import Rule
from mcps_agents.search.options import option
from mcps_envs import checks
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import Vector, where


class Parameters(Struct):
    bias: float


@kernel
def formula(parameters: Parameters, moves: Moves) -> Vector:
    """(1 - b) Q + b Q~ with b = n~ / (n~ + n + bias n~ n), over its common denominator."""
    n, n_q = single(moves.visits), single(moves.total)
    n_amaf, n_q_amaf = single(moves.shared_visits), single(moves.shared_total)
    weight = 1 + np.float32(parameters.bias) * n_amaf
    return where(moves.untried, moves.first_play, (weight * n_q + n_q_amaf) / (weight * n + n_amaf))


class GRAVE(amaf.Options):
    bias: float = option(1e-5, checks.number, 0, 1e3)
    selection_rule: ClassVar = Rule(formula=formula, parameters=Parameters, extensions=(amaf.AMAF,))
