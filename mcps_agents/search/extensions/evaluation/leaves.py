"""Playouts that stop at a leaf and go on once an evaluator has answered, many at a time.

A `Forest` drives them. Each worker has a `Leaf`. The workers of a batch all share one tree, or
else have one each.
"""

from typing import Annotated

import numpy as np

from mcps_adapters.compiled.game import CompiledGame
from mcps_adapters.frame import forget_played
from mcps_adapters.game import Game
from mcps_agents.models.evaluator import Evaluator, estimated_return, normalize_priors
from mcps_agents.models.function import Function
from mcps_agents.models.weights import Weights
from mcps_agents.search.core.state import Search
from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.extensions.evaluation.options import Blended, Options, is_lazy, model_of
from mcps_agents.search.extensions.priors import Table
from mcps_agents.search.storage.memory import NONE
from mcps_agents.search.storage.tree import ROOT
from mcps_envs.native.compiler import copy_bytes, entry, kernel
from mcps_envs.native.structs import Method, Struct, struct_at
from mcps_envs.native.vectors import LANES, convert, load, store
from mcps_envs.rules import GAME_OVER

IDLE, ENDED = -2, -1  # what `Leaf.row` can be besides a row: no leaf, or one that ends the game
_TRIES = 16  # for a worker with a tree of its own to find a leaf that needs the evaluator


class Batch(Struct):
    evaluator: Evaluator
    leaves: Annotated[np.ndarray, np.int64, 1]  # their addresses
    left: Annotated[np.ndarray, np.int64, 1]  # [tree]: the playouts still to begin
    shares_tree: bool
    ends_at_collision: bool  # whether to stop once a worker reaches a leaf that another waits at
    is_at_roots: bool
    plays_out: bool
    playout_weight: float
    noise_share: float

    size: int  # the rows in use
    is_closed: bool
    noise: Annotated[np.ndarray, np.float64, 2]  # [row, action], for roots


class Leaf(Struct):
    """Where a worker has stopped, and what it must remember while others use its game."""

    batch: Batch
    search: Search
    game: CompiledGame  # if it is one
    table: Table
    tree: int  # its place in `Batch.left`
    enter: Method
    set_aside: Method

    row: int
    player: int
    weight: float  # what discounting leaves of the next reward
    earned: Annotated[np.ndarray, np.float64, 1]  # [player], on the way to the leaf
    has_playout: bool
    returns: Annotated[np.ndarray, np.float64, 1]  # [player], of that playout
    played: Annotated[np.ndarray, np.int8, 2]  # and its codes


LEAF = Leaf._numba_type_


@entry
def gather(batch: Batch, workers: int) -> None:
    for address in batch.leaves[:workers]:
        leaf = struct_at(address, LEAF)
        advance(leaf, leaf.game)


@entry
def advance(leaf: Leaf, game: Game) -> None:
    """Walk to a leaf and stop there. It runs as Python where the game or its observations do."""
    batch, search, path = leaf.batch, leaf.search, leaf.search.path
    leaf.row = IDLE
    for _ in range(_TRIES):
        if batch.left[leaf.tree] == 0 or batch.is_closed:
            return
        game.restart()
        path.depth, path.has_returns = 0, False
        if not batch.is_at_roots:
            search.walk(game)
        if not path.has_returns and game.frame.player != GAME_OVER:
            batch.evaluator.show(game, batch.size)
        leaf.enter()
        if leaf.has_playout:
            search.simulate(game)
        leaf.set_aside()
        if leaf.row != IDLE:
            return


@entry
def enter(leaf: Leaf) -> None:
    """Give the leaf a row of the batch, if it needs one."""
    batch, frame, path = leaf.batch, leaf.search.frame, leaf.search.path
    is_open = not path.has_returns and frame.player != GAME_OVER
    if is_open and batch.ends_at_collision and not batch.is_at_roots and _collides(leaf):
        leaf.search.abandon()
        leaf.has_playout, batch.is_closed = False, True
        return
    batch.left[leaf.tree] -= 1
    if not is_open:
        leaf.row, leaf.has_playout = ENDED, not path.has_returns  # which only sums the rewards
        return
    leaf.row, leaf.player, leaf.weight = batch.size, frame.player, frame.weight
    leaf.has_playout, batch.size = batch.plays_out and not batch.is_at_roots, batch.size + 1
    for player in range(frame.num_players):
        leaf.earned[player] = frame.returns[player]
    for first in range(0, frame.num_actions, LANES):
        store(batch.evaluator.masks, (leaf.row, first), load(frame.legal, first))


@entry
def set_aside(leaf: Leaf) -> None:
    """Leave the game to other workers. One that has its tree to itself need not wait for them."""
    frame = leaf.search.frame
    if leaf.row == ENDED and not leaf.batch.shares_tree:
        _count(leaf)
    elif leaf.row == ENDED or leaf.has_playout:
        copy_bytes(leaf.returns, frame.returns)
        copy_bytes(leaf.played, frame.played)
        forget_played(frame)


@entry
def resume(batch: Batch, workers: int) -> int:
    """Go on with the evaluator's answers, and return how many playouts are left to begin."""
    for address in batch.leaves[:workers]:
        leaf = struct_at(address, LEAF)
        frame, row = leaf.search.frame, leaf.row
        if row == IDLE:
            continue
        if row == ENDED or leaf.has_playout:
            copy_bytes(frame.returns, leaf.returns)
            copy_bytes(frame.played, leaf.played)
        if row == ENDED:
            _count(leaf)
            continue
        normalize_priors(batch.evaluator, row)
        if batch.evaluator.value_columns:
            _estimate(leaf)
        elif not (leaf.has_playout or batch.is_at_roots):
            raise ValueError("The evaluator must give values in every call or in none.")
        node = ROOT if batch.is_at_roots else _count(leaf)
        if node != NONE or batch.is_at_roots:
            _store(leaf, node, row)
    return batch.left.sum()


@kernel
def _collides(leaf: Leaf) -> bool:
    mine = leaf.search.path
    place = mine.parent, mine.move, mine.leaf_player, mine.leaf_outcome
    for address in leaf.batch.leaves:
        other = struct_at(address, LEAF)
        if other.row == IDLE:  # its own: only the workers before it are at a leaf
            break
        theirs = other.search.path
        if (theirs.parent, theirs.move, theirs.leaf_player, theirs.leaf_outcome) == place:
            return True
    return False


@kernel
def _estimate(leaf: Leaf) -> None:
    """Put the leaf's returns in the frame: the evaluator's, mixed with any playout's."""
    batch, frame = leaf.batch, leaf.search.frame
    for player in range(frame.num_players):
        so_far = leaf.earned[player], leaf.weight, frame.max_return
        estimate = estimated_return(batch.evaluator, leaf.row, leaf.player, player, so_far)
        if leaf.has_playout:
            estimate += batch.playout_weight * (frame.returns[player] - estimate)
        frame.returns[player] = estimate


@kernel
def _count(leaf: Leaf) -> int:
    """Back up the frame's returns, and return the leaf's node or NONE."""
    search = leaf.search
    search.back_up()
    if leaf.has_playout:
        forget_played(search.frame)
    if search.tree.finished:
        leaf.batch.left[leaf.tree] = 0
    leaf.row = IDLE
    return search.path.leaf


@kernel
def _store(leaf: Leaf, node: int, row: int) -> None:
    batch, table, evaluator = leaf.batch, leaf.table, leaf.batch.evaluator
    for first in range(0, evaluator.priors.shape[1], LANES):
        prior = load(evaluator.priors, (row, first))
        if batch.is_at_roots:
            prior += batch.noise_share * (load(batch.noise, (row, first)) - prior)
        store(table.priors, (node, first), convert(prior, np.float32))
    table.values[node].is_known = evaluator.value_columns > 0
    table.values[node].value = leaf.search.frame.returns[leaf.player]


def model_at_leaves(setup: Setup) -> Function | Weights | Blended | None:
    return None if is_lazy(setup) else model_of(setup)


class LeafEvaluation(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return model_at_leaves(setup) is not None or bool(options.root_noise)

    def __init__(self, options: Options, setup: Setup) -> None:
        if setup.threads > 1:
            raise ValueError("An evaluator and root noise need threads=1. See batch_size.")
        setup.evaluates_leaves = True
        if model_at_leaves(setup) is not None:
            setup.workers, setup.game.observes = options.batch_size, True
