"""Monte Carlo Permutation Search (Cazenave, arXiv:2510.06381), in plain Python.

This file is for reading beside the paper. The compiled search is thousands of times as fast, and
the tests hold it to this one: in every playout it must select a move that `value` ranks highest.
"""

import math
import random
from collections import deque
from collections.abc import Hashable
from statistics import fmean
from typing import NamedTuple

from mcps_adapters import legal_actions
from mcps_envs import GameEnv


class Move(NamedTuple):
    player: int
    action: int
    code: Hashable  # moves with the same features, the player among them, share statistics


class Playout(NamedTuple):
    """A game from some node on."""

    action: int | None  # its first move, if that was selected in the tree
    codes: set[Hashable]  # of all its moves
    returns: list[float]  # [player]


class Node:
    def __init__(self) -> None:
        self.playouts: list[Playout] = []  # all that passed through it
        self.permuted: list[Playout] | deque[Playout] = []  # those that hold its path, in any order
        self.children: dict[Hashable, Node] = {}


def value(move: Move, node: Node, reference: Node) -> float:
    """The paper's three estimates of a move at a node, weighted by their numbers of playouts."""
    player, action, code = move
    direct = [p.returns[player] for p in node.playouts if p.action == action]
    amaf = [p.returns[player] for p in reference.playouts if code in p.codes]
    permutation = [p.returns[player] for p in reference.permuted if code in p.codes]
    if not amaf:
        return math.inf  # a move about which nothing is known goes first

    q, q_amaf, q_permutation = (fmean(each or [0]) for each in (direct, amaf, permutation))
    n, n_amaf, n_permutation = len(direct), len(amaf), len(permutation)
    alpha, beta, gamma = (
        each / (n + n_amaf + n_permutation) for each in (n, n_amaf, n_permutation)
    )
    return alpha * q + beta * q_amaf + gamma * q_permutation


class PlainMCPS:
    """One search of a `GameEnv` without chance."""

    def __init__(self, rho: int = 30, window: int = 10_000, seed: int | None = None) -> None:
        self.rho, self.random, self.root = rho, random.Random(seed), Node()
        self.window = self.root.permuted = deque[Playout](maxlen=window)  # the root's path is empty

    def search(self, env: GameEnv, playouts: int) -> int:
        """The most visited move. The env is left as it was."""
        start = env.clone_state()
        for _ in range(playouts):
            self.play_out(env)
            env.restore_state(start)
        actions = [playout.action for playout in self.root.playouts]
        return max(legal_actions(env).tolist(), key=actions.count)

    def play_out(self, env: GameEnv) -> None:
        path, reference, moves = [self.root], self.root, list[Move]()
        returns, is_in_tree = [0.0] * len(env.possible_agents), True
        while not env.terminations[env.agent_selection]:
            player = env.possible_agents.index(env.agent_selection)
            legal = [Move(player, a, env.move_code(a)) for a in legal_actions(env).tolist()]
            self.random.shuffle(legal)  # for ties, and for the random part of the playout
            move, node = legal[0], path[-1]
            if is_in_tree:
                reference = node if len(node.playouts) >= self.rho else reference
                move = max(legal, key=lambda each: value(each, node, reference))
                is_in_tree = move.action in node.children  # so a playout adds one node
                path.append(node.children.setdefault(move.action, Node()))
            moves.append(move)
            env.step(move.action)
            returns = [
                r + env.rewards[a] for r, a in zip(returns, env.possible_agents, strict=True)
            ]
        self.back_up(path, moves, returns)

    def back_up(self, path: list[Node], moves: list[Move], returns: list[float]) -> None:
        codes = [move.code for move in moves]
        self.window.append(Playout(None, set(codes), returns))
        for depth, node in enumerate(path):
            selected = moves[depth].action if node is not path[-1] else None
            node.playouts.append(Playout(selected, set(codes[depth:]), returns))
            if len(node.playouts) == self.rho and depth > 0:  # it becomes a reference, and freezes
                node.permuted = [p for p in self.window if p.codes >= set(codes[:depth])]
