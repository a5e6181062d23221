"""An exploration term for the rules that have shared statistics. The paper's MCPS has none."""

import math

import numpy as np

from mcps_agents.search.core.moves import Moves, single
from mcps_agents.search.extension import Extension, Setup, Term
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import Vector, sqrt


class Options(OptionSet):
    exploration: float = option(0.0, checks.number, 0, 1e6)


class Parameters(Struct):
    exploration: float
    equivalent_visits: float  # k, the visits that a move's shared statistics stand in for


@kernel
def term(parameters: Parameters, moves: Moves) -> Vector:
    """C sqrt(ln(N + 1) / (n + k))."""
    log_n, k = math.log(moves.parent_visits + 1), np.float32(parameters.equivalent_visits)
    width = np.float32(parameters.exploration * moves.scale * math.sqrt(log_n))
    return moves.value + width / sqrt(single(moves.visits) + k)


class Exploration(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return bool(options.exploration)

    def attach(self, worker: Worker) -> None:
        parameters = Parameters(exploration=self.options.exploration, equivalent_visits=1.0)
        worker.after.append(Term(term, parameters))
