"""What a finished search says, read from its tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.storage.memory import NONE
from mcps_agents.search.storage.statistics import Statistics, one_row
from mcps_agents.search.storage.tree import MAX_DEPTH, NO_MOVE, ROOT, Tree, at_root
from mcps_agents.search.storage.window import Window, freeze
from mcps_envs.native.compiler import fixed_entry


@dataclass(frozen=True, eq=False)
class Estimate:
    """One estimate of the mover's return, as two arrays over the action space."""

    mean: np.ndarray
    """NaN where `count` is 0."""
    count: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchResult:
    action: int
    """The move to play: the best, unless `temperature` or `random_moves` drew another."""
    value: float
    """The mover's expected return after the best move, in the env's reward units."""
    proven: bool
    """Whether the solver has shown `value` to be the position's, with best play by all."""
    proven_values: np.ndarray
    """The proven return of each action, or NaN."""
    direct: Estimate
    amaf: Estimate
    permutation: Estimate
    principal_variation: tuple[int, ...]
    playouts: int
    reused: int
    """The visits that were taken over from the last search, on top of `playouts`."""
    mean_depth: float
    """How many moves a playout made inside the tree."""
    seconds: float
    compiled: bool
    """Whether the game itself ran as machine code."""
    route: str
    policy: np.ndarray = None  # type: ignore[assignment]
    """What the search makes of each action, as probabilities. `self_play` teaches these."""

    @property
    def visits(self) -> np.ndarray:
        """The playouts that began with each action."""
        return self.direct.count

    def _repr_html_(self) -> str:
        from mcps_agents.report.notebook import search_table

        return search_table(self)


def summary(trees: Sequence[Tree], frame: Frame, best: int) -> dict[str, Any]:
    direct, amaf, permutation = estimates(trees, frame)
    value = direct.mean[best]
    if not direct.count[best]:  # a move that was never tried can still be the last way out
        value = np.nansum(direct.mean * direct.count) / direct.count.sum()
    return {
        "value": float(value),
        "proven": False,
        "proven_values": np.full(frame.num_actions, np.nan),
        "direct": direct,
        "amaf": amaf,
        "permutation": permutation,
    }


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


def estimates(trees: Sequence[Tree], frame: Frame) -> tuple[Estimate, Estimate, Estimate]:
    """The root's direct, AMAF and permutation estimates. The first tree has all direct counts."""
    size, direct = frame.num_actions, trees[0].direct
    legal = frame.legal[:size] != 0
    columns = frame.player * frame.columns + (
        frame.codes[:size] if frame.coded else np.arange(size)
    )
    shared, window = np.zeros((2, 2, size))  # each a count and a total
    for tree in trees if trees[0].rho else ():
        shared += tree.shared.visits[ROOT, columns], tree.shared.totals[ROOT, columns]
        if tree.window.size:
            whole = one_row(tree.shared.visits.shape[1])
            _count_window(tree.window, whole)
            window += whole.visits[0, columns], whole.totals[0, columns]
    return (
        _estimate(at_root(direct.visits, frame), at_root(direct.totals, frame)),
        _estimate(*(shared - window) * legal),
        _estimate(*window * legal),
    )


@fixed_entry
def _count_window(window: Window, table: Statistics) -> None:
    freeze(window, window.words[:0], table, ROOT)  # with an empty path


def _estimate(count: np.ndarray, total: np.ndarray) -> Estimate:
    mean = np.divide(total, count, out=np.full(len(count), np.nan), where=count > 0)
    return Estimate(mean, count.astype(np.int64))
