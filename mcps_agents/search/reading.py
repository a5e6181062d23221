"""Reading what a search has found from its tree."""

from collections.abc import Callable, Sequence

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.planner import RootStatistics
from mcps_agents.search.result import Estimate
from mcps_agents.search.storage.memory import NONE
from mcps_agents.search.storage.statistics import Statistics, one_row
from mcps_agents.search.storage.tree import MAX_DEPTH, NO_MOVE, ROOT, Tree, at_root, unpack_root
from mcps_agents.search.storage.window import Window, freeze
from mcps_envs.native.compiler import fixed_entry


def statistics(tree: Tree, frame: Frame) -> RootStatistics:
    """As views of the tree's own tables."""
    return RootStatistics(at_root(tree.direct.visits, frame), at_root(tree.direct.totals, frame))


def line(tree: Tree, action: int, choose: Callable[[int], int]) -> list[tuple[int, int]]:
    """The principal variation that starts with `action`, as each move's player and action."""
    node, moves = ROOT, list[tuple[int, int]]()
    players, visits, siblings = (tree.nodes[name] for name in ("player", "visits", "sibling"))
    while action != NO_MOVE and len(moves) < MAX_DEPTH:
        moves.append((int(players[node]), action))
        outcomes = [int(tree.by_action(tree.children, node)[action])]
        if outcomes[0] == NONE:
            break
        while siblings[outcomes[-1]] != NONE:
            outcomes.append(int(siblings[outcomes[-1]]))
        node = max(outcomes, key=visits.__getitem__)  # after chance, the likeliest
        action = choose(node)
    return moves


def shared_at_root(trees: Sequence[Tree]) -> np.ndarray:
    """`[0, code]` counts the root's shared statistics, and `[1, code]` sums their returns."""
    for tree in trees:
        unpack_root(tree)
    return sum(np.array([tree.shared.visits[ROOT], tree.shared.totals[ROOT]]) for tree in trees)  # type: ignore[return-value]


def code_columns(frame: Frame) -> np.ndarray:
    """By action, the column of shared statistics that a legal move of the frame's mover has."""
    codes = frame.codes[: frame.num_actions] if frame.coded else np.arange(frame.num_actions)
    return frame.player * frame.columns + codes


def estimates(
    trees: Sequence[Tree], frame: Frame, left_out: np.ndarray | int = 0
) -> tuple[Estimate, Estimate, Estimate]:
    """The root's direct, AMAF and permutation estimates. The first tree has all direct counts.

    `left_out` is an earlier `shared_at_root`, which is not to count for AMAF.
    """
    size = frame.num_actions
    legal = frame.legal[:size] != 0
    columns = code_columns(frame)
    shared, window = np.zeros((2, 2, size))  # each a count and a total
    if trees[0].rho:
        shared += (shared_at_root(trees) - left_out)[:, columns]
    for tree in trees:
        if tree.window.size:
            whole = one_row(tree.shared.visits.shape[1], tree.num_players)
            _count_window(tree.window, whole)
            window += whole.visits[0, columns], whole.totals[0, columns]
    return (
        Estimate.of(*statistics(trees[0], frame)),
        Estimate.of(*(shared - window) * legal),
        Estimate.of(*window * legal),
    )


@fixed_entry
def _count_window(window: Window, table: Statistics) -> None:
    freeze(window, window.digit[:0], table, ROOT)  # with an empty path
