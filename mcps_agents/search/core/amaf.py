"""All moves as first: a reference node counts each playout for every code played after it.

A node becomes a reference at its `rho`-th visit, and most never do. So until then it only logs its
visits, to count them later. A playout's random part is stored once. The nodes on its path log the
codes that they played from the leaf up, so all that followed a node lies just before its entry.
The first entry is the leaf's, and holds the playout's row, as `~row`, in place of a code.
"""

import numpy as np

from mcps_agents.search.budget import MAX_PLAYOUTS
from mcps_agents.search.core.state import Hook, Search
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.options import OptionSet, option
from mcps_agents.search.storage.memory import NONE, new_row, take_row
from mcps_agents.search.storage.statistics import count_playout
from mcps_agents.search.storage.tree import ROOT, Tree
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.atomics import publish
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.vectors import LANES, block_of, lane_of, load, store, to_bits


class Options(OptionSet):
    rho: int = option(30, checks.integer, 1, MAX_PLAYOUTS)


class AMAF(Extension[Options]):
    def __init__(self, options: Options, setup: Setup) -> None:
        setup.rho = options.rho

    def attach(self, worker: Worker) -> None:
        worker.wrap(Hook(), back_up=back_up)


@entry
def back_up(hook: Hook) -> None:
    search = hook.search
    tree, path, returns, later = search.tree, search.path, search.frame.returns, search.later_codes
    _take_played(search)
    playout = _store_playout(tree, later, returns)
    hook.inner.back_up()
    due = 0  # in a tree only one node on the path can have just reached `rho` visits
    has_room = playout != NONE and tree.visit_pool.count < tree.visit_pool.rows
    if has_room and (path.leaf == NONE or tree.nodes[path.leaf].reference != NONE):
        tree.visit_log[take_row(tree.visit_pool)].code = ~playout  # as no leaf will log it
    for depth in range(path.depth - (path.leaf == NONE), -1, -1):
        code = ~playout
        if depth < path.depth:
            code = path.codes[depth]
            _add_code(later, code)
        _count_visit(search, path.nodes[depth], code)
        node = tree.nodes[path.nodes[depth]]
        due = due or depth * ((node.visits >= tree.rho) & (node.reference == NONE))
    has_row = due and make_reference(tree, path.nodes[due], search.logged_codes) != NONE
    path.new_reference = due if has_row else 0


@kernel
def _count_visit(search: Search, node: int, code: int) -> None:
    tree, visited = search.tree, search.tree.nodes[node]
    if node == ROOT or visited.reference != NONE:
        # Every playout in the window counts for the root's permutation estimate too.
        times = 2 if node == ROOT and tree.window.size else 1
        _count_amaf(tree, visited.reference, search.later_codes, search.frame.returns, times)
        return
    row = new_row(tree.visit_pool)
    if row != NONE:
        visit = tree.visit_log[row]
        visit.code, visit.earlier = code, visited.last_visit
        visited.last_visit = row


@kernel
def make_reference(tree: Tree, node: int, codes: np.ndarray) -> int:
    """Give a node its row, counted from its logged visits. `codes` is scratch space."""
    reference = new_row(tree.reference_pool)
    log, visit = tree.visit_log, tree.nodes[node].last_visit
    while visit != NONE and reference != NONE:
        leaf = np.int64(visit)
        while log[leaf].code >= 0:
            leaf -= 1
        playout = ~log[leaf].code
        for first in range(0, len(codes), LANES):
            store(codes, first, load(tree.playout_codes, (playout, first)))
        for row in range(leaf + 1, visit + 1):
            _add_code(codes, log[row].code)
        _count_amaf(tree, reference, codes, tree.results[tree.playout_results[playout]], 1)
        visit = log[visit].earlier
    publish()
    tree.nodes[node].reference = reference
    return reference


@kernel
def _count_amaf(
    tree: Tree, reference: int, codes: np.ndarray, returns: np.ndarray, times: int
) -> None:
    count_playout(tree.shared, reference, codes, returns, times)
    seen = tree.amaf_codes[reference]
    for first in range(0, len(codes), LANES):
        store(seen, first, load(seen, first) | load(codes, first))


@kernel
def _take_played(search: Search) -> None:
    """Move the playout's codes from the frame's flags into `later_codes`."""
    block, frame, later = 0, search.frame, search.later_codes
    played = frame.played
    for player in range(frame.num_players):
        for first in range(0, frame.columns, LANES):
            later[block] = to_bits(load(played, (player, first)) != 0)
            store(played, (player, first), 0)
            block += 1


@kernel
def _store_playout(tree: Tree, codes: np.ndarray, returns: np.ndarray) -> int:
    playout = new_row(tree.playout_pool)  # in a full tree it is row 0, which nothing reads
    for first in range(0, len(codes), LANES):
        store(tree.playout_codes, (playout, first), load(codes, first))
    if playout != NONE:
        tree.playout_results[playout] = _store_result(tree, returns)
    return playout


@kernel
def _store_result(tree: Tree, returns: np.ndarray) -> int:
    """Most games end in a win, a loss or a draw, so the last three rows will often serve."""
    found = new = tree.num_results
    for row in range(max(new - 3, 0), new):
        is_same = True
        for player in range(len(returns)):
            is_same &= tree.results[row, player] == returns[player]
        found = row if is_same else found
    if found == new:
        for player in range(len(returns)):
            tree.results[new, player] = returns[player]
        tree.num_results += 1
    return found


@kernel
def _add_code(codes: np.ndarray, code: int) -> None:
    codes[block_of(code)] |= 1 << lane_of(code)
