"""The permutation statistics: playouts that hold all of a node's path, in whatever order.

They are counted from the window once, when the node becomes a reference. The root's path is empty,
so its statistics are those of the whole window, and are kept current.
"""

from mcps_agents.search.core.state import Hook
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.storage import window
from mcps_agents.search.storage.tree import ROOT
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import entry


class Options(OptionSet):
    window: int = option(10_000, checks.integer, 1, 10**8)


class Permutation(Extension[Options]):
    def __init__(self, options: Options, setup: Setup) -> None:
        setup.window = options.window

    def attach(self, worker: Worker) -> None:
        worker.wrap(Hook(), back_up=back_up)


@entry
def back_up(hook: Hook) -> None:
    hook.inner.back_up()
    search = hook.search
    tree, path = search.tree, search.path
    window.add(tree.window, search.later_codes, search.frame.returns, tree.shared, ROOT)
    if path.new_reference:
        row = tree.nodes[path.nodes[path.new_reference]].reference
        window.freeze(tree.window, path.codes[: path.new_reference], tree.shared, row)
