"""First-play urgency (Gelly and Wang, 2006): a finite value for a move that was never tried."""

import numpy as np

from mcps_agents.search.core import amaf
from mcps_agents.search.core.loop import MAX_RETURN
from mcps_agents.search.core.selection import scale_of
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import SELECTIVE, Extension, Setup
from mcps_agents.search.extensions.evaluation.options import is_lazy, model_of
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.storage.edges import block_in, load_edges, own_lanes
from mcps_agents.search.storage.statistics import load_totals
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import entry
from mcps_envs.native.vectors import lane_sum, repeat


class Options(OptionSet):
    first_play_value: float | None = option(
        None, checks.number, -MAX_RETURN, MAX_RETURN, needs=SELECTIVE
    )
    first_play_margin: float | None = option(None, checks.number, -1e3, 1e3, needs=SELECTIVE)


class Margin(Hook):
    margin: float


@entry
def select(state: Margin) -> None:
    """Value an untried move as the mean return of the node's tried moves, less the margin."""
    search, tree, path = state.search, state.search.tree, state.search.path
    visits, total = repeat(np.int32(0)), repeat(0.0)
    for slot in tree.directories[tree.nodes[path.nodes[path.depth]].directory]:
        visits += load_edges(tree.direct.visits, slot)
        total += own_lanes(slot, load_totals(tree.direct, (block_in(slot), 0)))
    mean = lane_sum(total) / max(lane_sum(visits), 1)
    search.first_play = mean - state.margin * scale_of(tree, search.frame.player)
    state.inner.select()


class FirstPlay(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        if setup.options.given >= {"first_play_value", "first_play_margin"}:
            raise ValueError("Give first_play_value or first_play_margin, not both.")
        # Trying each move once would waste lazy priors. Shared statistics soon know them all.
        has_priors = model_of(setup) is not None and is_lazy(setup)
        is_given = options.first_play_value is not None or options.first_play_margin is not None
        return is_given or (has_priors and amaf.AMAF not in setup.rule.extensions)

    def attach(self, worker: Worker) -> None:
        if self.options.first_play_value is not None:
            worker.search.first_play = self.options.first_play_value
        else:
            worker.wrap(Margin(margin=self.options.first_play_margin or 0.0), select=select)
