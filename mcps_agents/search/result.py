"""What a finished search says, read from its tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.algorithm import FLAT, MCPS
from mcps_agents.search.minimax import NO_MOVE
from mcps_agents.search.solver import best_proven, proven_value
from mcps_agents.search.state import MAX_DEPTH, Search
from mcps_agents.search.tally import Tally, new_tally
from mcps_agents.search.tree import NONE, ROOT, Tree, edge_block
from mcps_agents.search.window import freeze
from mcps_envs.native.compiler import compile_for, entry, kernel
from mcps_envs.native.random import Random, below
from mcps_envs.native.vectors import LANES, lane_of, padded


@dataclass(frozen=True, eq=False)
class Estimate:
    """One estimate of the mover's return, as two arrays over the action space."""

    mean: np.ndarray
    """NaN where `count` is 0."""
    count: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchResult:
    action: int
    """The move to play: the best, but for move randomness or `strong` in a decided game."""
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

    @property
    def visits(self) -> np.ndarray:
        """The playouts that began with each action."""
        return self.direct.count


@kernel
def _most_visited(tree: Tree, node: int, by_mean: bool, rng: Random) -> int:
    """Of the tried, unproven moves. Ties go to the higher mean, and then to chance."""
    chosen, ties = NO_MOVE, 0
    best: Any = (0, -np.inf)
    for action in range(tree.directories.shape[1] * LANES):
        at = edge_block(tree, node, action), lane_of(action)
        visits = np.int64(tree.direct.visits[at])
        if visits == 0 or (len(tree.verdicts) and tree.verdicts[at]):
            continue
        merit = (1 if by_mean else visits, tree.direct.totals[at] / visits)
        if merit >= best:
            ties = ties + 1 if merit == best else 1
            best = merit
            if below(rng, ties) == 0:
                chosen = action
    return chosen


@entry
def best_action(search: Search, node: int, rng: Random) -> int:
    """The most visited move, unless a proven one is better. NO_MOVE if none was tried."""
    tree = search.tree
    chosen = _most_visited(tree, node, search.rule == FLAT, rng)
    proven = best_proven(tree, node) if search.solves else NO_MOVE
    if NO_MOVE in (chosen, proven):
        return max(chosen, proven)
    at, its = (edge_block(tree, node, chosen), lane_of(chosen)), edge_block(tree, node, proven)
    if tree.solved and node == ROOT:
        return proven
    mover, value = tree.nodes[node].player, proven_value(tree, node, proven)
    is_worst = value <= search.lowest[mover] < search.highest[mover]
    if is_worst or tree.verdicts[its, lane_of(proven)] < 0:
        return chosen
    visits = tree.direct.visits[at]
    is_better = value >= tree.direct.totals[at] / visits
    is_preferred = tree.direct.visits[its, lane_of(proven)] > visits and search.rule != FLAT
    return proven if is_better or is_preferred else chosen


def principal_variation(search: Search, action: int, choose: Any) -> list[tuple[int, int]]:
    """The line that starts with `action`, as each move's player and action.

    `choose` is the compiled `best_action`.
    """
    tree, node, line = search.tree, ROOT, list[tuple[int, int]]()
    players, visits, siblings = (tree.nodes[name] for name in ("player", "visits", "sibling"))
    rng = Random()  # its own, so that asking for a result changes no later move
    while action != NO_MOVE and len(line) < MAX_DEPTH:
        line.append((int(players[node]), action))
        outcomes = [int(children_of(tree, node)[action])]
        if outcomes[0] == NONE:
            break
        while siblings[outcomes[-1]] != NONE:
            outcomes.append(int(siblings[outcomes[-1]]))
        node = max(outcomes, key=visits.__getitem__)  # after chance, the likeliest
        action = choose(search, node, rng)
    return line


def children_of(tree: Tree, node: int) -> np.ndarray:
    """The first node after each action, or NONE."""
    return tree.children[tree.directories[tree.nodes["directory"][node]]].ravel()


def compile_readers(search: Search) -> None:
    compile_for(_tally_window, search, search.tree.shared)


def at_root(edges: np.ndarray, frame: Frame) -> np.ndarray:
    """The root's part of an array of edges, as a view by action. `plant` hands it out first."""
    blocks = edges[1 : 1 + padded(frame.num_actions) // LANES]
    return blocks.reshape(-1, *edges.shape[2:])[: frame.num_actions]


def proven_values(search: Search, frame: Frame) -> np.ndarray:
    if not search.solves:
        return np.full(frame.num_actions, np.nan)
    verdicts, proofs = at_root(search.tree.verdicts, frame), at_root(search.tree.proofs, frame)
    return np.where(verdicts != 0, proofs[:, frame.player], np.nan)


def value_of(action: int, direct: Estimate, proven: np.ndarray) -> float:
    if not np.isnan(proven[action]):
        return float(proven[action])
    if direct.count[action]:
        return float(direct.mean[action])
    return float(np.nansum(direct.mean * direct.count) / direct.count.sum())  # the last way out


def shares(search: Search, frame: Frame, best: int) -> np.ndarray:
    """The root's visits, less those of moves that a proof has since shown to be worse."""
    visits = at_root(search.tree.direct.visits, frame)
    if not search.solves:
        return visits
    kept = visits * (at_root(search.tree.verdicts, frame) >= 0) * (not search.tree.solved)
    kept[best] = max(kept[best], 1)
    return kept


def root_estimates(searches: Sequence[Search], frame: Frame) -> tuple[Estimate, Estimate, Estimate]:
    """The direct, AMAF and permutation estimates. The frame must show the root.

    There is a search for each tree, and the first holds the direct statistics of all.
    """
    search = searches[0]
    tree, size = search.tree, frame.num_actions
    legal = frame.legal[:size] != 0
    codes = frame.codes[:size] if frame.coded else np.arange(size)
    columns = frame.player * search.codes_per_player + codes

    shared_count, shared_total, window_count, window_total = np.zeros((4, size))
    for each in searches if search.rho else ():
        shared_count += each.tree.shared.visits[ROOT, columns]
        shared_total += each.tree.shared.totals[ROOT, columns]
        if search.rule == MCPS:
            whole = new_tally(1, tree.shared.visits.shape[1])
            _tally_window(each, whole)
            window_count += whole.visits[0, columns]
            window_total += whole.totals[0, columns]
    return (
        _estimate(at_root(tree.direct.visits, frame), at_root(tree.direct.totals, frame)),
        _estimate((shared_count - window_count) * legal, shared_total - window_total),
        _estimate(window_count * legal, window_total),
    )


@entry
def _tally_window(search: Search, tally: Tally) -> None:
    freeze(search.window, search.path.codes[:0], tally, 0)


def _estimate(count: np.ndarray, total: np.ndarray) -> Estimate:
    mean = np.divide(total, count, out=np.full(len(count), np.nan), where=count > 0)
    return Estimate(mean, count.astype(np.int64))
