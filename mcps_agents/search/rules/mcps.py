"""Monte Carlo Permutation Search (Cazenave, arXiv:2510.06381)."""

from typing import Any

from mcps_agents.search.core import amaf, permutation
from mcps_agents.search.core.moves import Moves, single
from mcps_agents.search.extension import Rule
from mcps_envs.native.compiler import kernel
from mcps_envs.native.vectors import Vector, where


@kernel
def mcps_value(direct: Any, amaf: Any, permutation: Any) -> Vector:
    """(n Q + n~ Q~ + n^ Q^) / (n + n~ + n^): the three estimates, weighted by their counts."""
    (n, n_q), (n_amaf, n_q_amaf), (n_perm, n_q_perm) = direct, amaf, permutation
    return single(n_q + (n_q_amaf + n_q_perm)) / (single(n) + single(n_amaf + n_perm))


@kernel
def formula(parameters: Any, moves: Moves) -> Vector:
    # The last two estimates are only ever added, so a reference node keeps their sum in one row.
    # That saves a third of the memory traffic, and leaves nothing more to add here.
    direct, shared = (moves.visits, moves.total), (moves.shared_visits, moves.shared_total)
    return where(moves.untried, moves.first_play, mcps_value(direct, shared, (0, -0.0)))


class MCPS(amaf.Options, permutation.Options):
    _rule = Rule(formula=formula, statistics=(amaf.AMAF, permutation.Permutation))
