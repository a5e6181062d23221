"""What a finished search says, read from its tree."""

from dataclasses import dataclass

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.state import MAX_DEPTH, MCPS, Search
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
    """The move to play: the most visited, unless the agent was given move randomness."""
    value: float
    """The mover's expected return after the most visited move, in the env's reward units."""
    direct: Estimate
    amaf: Estimate
    permutation: Estimate
    principal_variation: tuple[int, ...]
    playouts: int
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
def _most_visited(tree: Tree, node: int, rng: Random) -> int:
    """Ties go to the higher mean, and then to chance. -1 if no move was tried."""
    chosen, best, ties = -1, (np.int32(1), -np.inf), 0
    for action in range(tree.directories.shape[1] * LANES):
        at = edge_block(tree, node, action), lane_of(action)
        merit = (tree.direct.visits[at], tree.direct.totals[at])
        if merit >= best:
            ties = ties + 1 if merit == best else 1
            best = merit
            if below(rng, ties) == 0:
                chosen = action
    return chosen


@entry
def best_action(search: Search, rng: Random) -> int:
    return _most_visited(search.tree, ROOT, rng)


@entry
def _follow_line(search: Search, action: int, rng: Random) -> int:
    """Write the line that starts with `action` into the path, and return its length."""
    tree, node, length = search.tree, ROOT, 0
    while action >= 0:
        search.path.nodes[length], search.path.actions[length] = node, action
        length += 1
        node = outcome = tree.children[edge_block(tree, node, action), lane_of(action)]
        if node == NONE or length == MAX_DEPTH:
            break
        while outcome != NONE:  # after chance, follow the likeliest outcome
            if tree.nodes[outcome].visits > tree.nodes[node].visits:
                node = outcome
            outcome = tree.nodes[outcome].sibling
        action = _most_visited(tree, node, rng)
    return length


def compile_readers(search: Search) -> None:
    compile_for(_follow_line, search, 0, Random())
    compile_for(_tally_window, search, search.tree.shared)


def principal_variation(search: Search, action: int) -> list[tuple[int, int]]:
    """The line that starts with `action`, as each move's player and action."""
    # With its own generator, so that asking for a result changes no later move.
    length, path = _follow_line(search, action, Random()), search.path
    players = search.tree.nodes["player"][path.nodes[:length]]
    return list(zip(players.tolist(), path.actions[:length].tolist(), strict=True))


def root_visits(search: Search, frame: Frame) -> np.ndarray:
    return search.tree.direct.visits[_root_blocks(frame)].ravel()[: frame.num_actions]


def root_estimates(search: Search, frame: Frame) -> tuple[Estimate, Estimate, Estimate]:
    """The direct, AMAF and permutation estimates. The frame must show the root."""
    tree, size = search.tree, frame.num_actions
    legal = frame.legal[:size] != 0
    codes = frame.codes[:size] if frame.coded else np.arange(size)
    columns = frame.player * search.codes_per_player + codes

    shared_count, shared_total = np.zeros((2, size))
    window_count, window_total = np.zeros((2, size))
    if search.rho:
        shared_count, shared_total = (
            tree.shared.visits[ROOT, columns],
            tree.shared.totals[ROOT, columns],
        )
    if search.rule == MCPS:
        whole = new_tally(1, tree.shared.visits.shape[1])
        _tally_window(search, whole)
        window_count, window_total = whole.visits[0, columns], whole.totals[0, columns]
    totals = tree.direct.totals[_root_blocks(frame)].ravel()[:size]
    return (
        _estimate(root_visits(search, frame), totals),
        _estimate((shared_count - window_count) * legal, shared_total - window_total),
        _estimate(window_count * legal, window_total),
    )


@entry
def _tally_window(search: Search, tally: Tally) -> None:
    freeze(search.window, search.path.codes[:0], tally, 0)


def _root_blocks(frame: Frame) -> slice:
    return slice(1, 1 + padded(frame.num_actions) // LANES)  # `plant` hands these out first


def _estimate(count: np.ndarray, total: np.ndarray) -> Estimate:
    mean = np.divide(total, count, out=np.full(len(count), np.nan), where=count > 0)
    return Estimate(mean, count.astype(np.int64))
