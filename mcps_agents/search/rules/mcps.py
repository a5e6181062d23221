"""Monte Carlo Permutation Search (Cazenave, arXiv:2510.06381). See `plain_mcps.py` first."""

from typing import ClassVar

from mcps_agents.search.core import amaf, permutation
from mcps_agents.search.core.moves import Moves, single
from mcps_agents.search.extension import Rule
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import Vector, where


@kernel
def formula(parameters: Struct, moves: Moves) -> Vector:
    """(n Q + n~ Q~ + n^ Q^) / (n + n~ + n^), which is `plain_mcps.value` multiplied out.

    The AMAF and permutation terms are only ever added, so a reference node counts both into one
    row of shared statistics: n~ + n^, and n~ Q~ + n^ Q^. Selection then reads a third less memory.
    """
    mean = single(moves.total + moves.shared_total) / (
        single(moves.visits) + single(moves.shared_visits)
    )
    return where(moves.untried, moves.first_play, mean)


class MCPS(amaf.Options, permutation.Options):
    selection_rule: ClassVar = Rule(
        formula=formula, extensions=(amaf.AMAF, permutation.Permutation)
    )
