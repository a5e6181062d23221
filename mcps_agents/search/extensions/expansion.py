"""Delayed expansion: a move gets its node only once it has had some visits."""

from mcps_agents.search.budget import MAX_PLAYOUTS
from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import SELECTIVE, Extension, Setup
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.storage.edges import edge_of
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import entry


class Options(OptionSet):
    expand_after: int = option(1, checks.integer, 1, MAX_PLAYOUTS, needs=SELECTIVE)


class Delay(Hook):
    visits: int


@entry
def expand(delay: Delay) -> None:
    tree, path = delay.search.tree, delay.search.path
    edge = edge_of(tree, path.nodes[path.depth - 1], path.actions[path.depth - 1])
    if tree.direct.visits[edge] + 1 >= delay.visits:
        delay.inner.expand()


class Expansion(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return options.expand_after != 1

    def attach(self, worker: Worker) -> None:
        worker.wrap(Delay(visits=self.options.expand_after), expand=expand)
