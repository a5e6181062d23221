"""A game's tree as flat arrays, in sequence form (von Stengel, 1996).

A sequence is a legal action in an information state. It stands for all of that player's moves up to
there. A leaf of the tree needs only each player's last sequence, and what it pays.
"""

import random
from array import array
from typing import Annotated

import numpy as np

from mcps_adapters.information.state import FIRST, key_after
from mcps_adapters.information.tree import CHANCE, GameTree, Node
from mcps_agents.models.strategies.table import Table
from mcps_envs import GAME_OVER
from mcps_envs.native.structs import Struct

EMPTY = 0  # the sequence of a player who has yet to move
MOST_LEAVES = 1_000_000
MOST_MOVES = 300  # in one game
_PROBES = 20


class TooLarge(ValueError):
    """The tree has more leaves than were allowed. The message can follow "as"."""


class SequenceForm(Struct):
    """An information state comes after those that lead to it."""

    movers: Annotated[np.ndarray, np.int64, 1]  # [state]
    parents: Annotated[np.ndarray, np.int64, 1]  # [state]: the mover's last sequence
    firsts: Annotated[np.ndarray, np.int64, 1]  # [state]: its first sequence, and then their number
    lasts: Annotated[np.ndarray, np.int32, 2]  # [leaf, player]: the last sequence
    payoffs: Annotated[np.ndarray, np.float64, 2]  # [leaf, player]: the return times `chances`

    def __init__(self, tree: GameTree, most_leaves: int, keeps_nodes: bool = False) -> None:
        """It walks the tree depth first, and raises `TooLarge` as soon as that is clear."""
        super().__init__()
        self.nodes: list[Node] = []  # one in each state, if they are kept
        rows: dict[int, int] = {}
        views, movers, parents, firsts = (list[int]() for _ in range(4))
        lasts, chances, returns = array("i"), array("d"), array("d")
        actions, keys = [FIRST], [FIRST]  # [sequence]: its move, and its state's key
        stack = [(tree.start(), 1.0, (EMPTY,) * tree.players, 0)]
        while stack:
            node, chance, own, depth = stack.pop()
            if (player := node.player) == GAME_OVER:
                lasts.extend(own)
                returns.extend(node.returns())
                chances.append(chance)
                continue
            moves = node.moves()
            if len(chances) + len(stack) + len(moves) > most_leaves or depth > MOST_MOVES:
                raise too_large(most_leaves)
            if player == CHANCE:
                pairs = zip(moves, node.odds(), strict=True)
                stack += [(node.child(move), chance * p, own, depth + 1) for move, p in pairs if p]
                continue
            last, view = own[player], node.view()
            key = key_after(keys[last], actions[last], view)
            if (row := rows.setdefault(key, len(firsts))) == len(firsts):
                for column, value in (views, view), (movers, player), (parents, last):
                    column.append(value)
                firsts.append(len(actions))
                actions += moves
                keys += [key] * len(moves)
                self.nodes += [node] * keeps_nodes
            head, tail = own[:player], own[player + 1 :]
            for sequence, move in enumerate(moves, firsts[row]):
                stack.append((node.child(move), chance, (*head, sequence, *tail), depth + 1))
        self.keys, self.views = np.array([*rows], np.uint64), np.array(views, np.uint64)
        self.actions, self.chances = np.array(actions), np.array(chances)  # [sequence], [leaf]
        self.movers, self.parents = np.array(movers, np.int64), np.array(parents, np.int64)
        self.firsts = np.array([*firsts, len(actions)], np.int64)
        self.lasts = np.array(lasts, np.int32).reshape(-1, tree.players)
        self.payoffs = np.array(returns).reshape(-1, tree.players) * self.chances[:, None]
        if not np.isfinite(self.payoffs).all():
            raise ValueError("The game pays a reward that is not a finite number.")

    def normalised(self, weights: np.ndarray) -> np.ndarray:
        """A probability for each sequence in its state. Where all weigh nothing, they are even."""
        counts, odds = np.diff(self.firsts), np.ones(len(weights))
        if len(counts):
            totals = np.repeat(np.add.reduceat(weights, self.firsts[:-1]), counts)
            odds[1:] = 1 / np.repeat(counts, counts)
            np.divide(weights[1:], totals, out=odds[1:], where=totals > 0)
        return odds

    def table(
        self, profile: np.ndarray, values: np.ndarray | None = None, exploitability: float = np.nan
    ) -> Table:
        """A strategy with these probabilities, and with any given values of the states."""
        order = self.keys.argsort()
        return Table(
            self.keys[order],
            self.views[order],
            self.firsts[order].astype(np.int32),
            profile.astype(np.float32),
            (np.full(len(order), np.nan) if values is None else values[order]).astype(np.float32),
            int(self.actions.max()) + 1,
            exploitability,
        )


def listed(
    tree: GameTree, most_leaves: int = MOST_LEAVES, keeps_nodes: bool = False
) -> SequenceForm:
    """The same as `SequenceForm`, but a few random games refuse most large trees at once."""
    rng, leaves = random.Random(0), 0
    for _ in range(_PROBES):  # Knuth's estimate: the mean product of the branches along a path
        node, paths = tree.start(), 1
        for _ in range(MOST_MOVES):
            if node.player == GAME_OVER:
                break
            paths *= len(moves := node.moves())
            if leaves + paths > 10 * _PROBES * most_leaves:
                raise too_large(most_leaves)
            node = node.child(rng.choice(moves))
        leaves += paths
    return SequenceForm(tree, most_leaves, keeps_nodes)


def too_large(most_leaves: int) -> TooLarge:
    return TooLarge(f"it can go in over {most_leaves:,} ways, or last over {MOST_MOVES} moves")
