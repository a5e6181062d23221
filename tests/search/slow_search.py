"""MCPS and its baselines, written straight from the definitions with dicts and sets.

It chooses no moves. It is shown another search's playouts, checks that each move made in the tree
is one it would have chosen, and keeps its own counts.
"""

import math
from collections import defaultdict, deque
from typing import NamedTuple


class Turn(NamedTuple):
    player: int
    outcome: int
    codes: dict  # legal action -> (player, code)
    action: int | None


class Node:
    def __init__(self):
        self.visits = 0
        self.direct = defaultdict(list)  # action -> rewards
        self.amaf = defaultdict(list)  # code -> rewards
        self.permutation = None  # code -> rewards, once frozen
        self.children = {}  # (action, player, outcome) -> Node


def mean(rewards):
    return sum(rewards) / len(rewards) if rewards else 0.0


class SlowSearch:
    def __init__(self, rule, rho=30, window=10_000, bias=1e-5, exploration=0.0):
        self.rule, self.rho, self.bias, self.exploration = rule, rho, bias, exploration
        self.root, self.window, self.all_returns = Node(), deque(maxlen=window), []

    def permutation(self, path_codes):
        rewards = defaultdict(list)
        for codes, returns in self.window:
            if path_codes <= codes:
                for player, code in codes:
                    rewards[player, code].append(returns[player])
        return rewards

    def values(self, node, reference, turn):
        seen = [returns[turn.player] for returns in self.all_returns] or [0.0]
        scale = max(seen) - min(seen) or max(abs(seen[0]), 1.0)
        c = self.exploration * scale
        permutation = reference.permutation
        if reference is self.root and self.rule == "mcps":
            permutation = self.permutation(set())

        def value(action, code):
            direct, amaf = node.direct[action], reference.amaf[code]
            n, q, n_amaf, q_amaf = len(direct), mean(direct), len(amaf), mean(amaf)
            if self.rule == "uct":
                return q + c * math.sqrt(math.log(node.visits) / n) if n else math.inf
            if n_amaf == 0:
                return math.inf
            bonus = c * math.sqrt(math.log(node.visits + 1) / (n + 1))
            if self.rule == "grave":
                b = n_amaf / (n_amaf + n + self.bias * n_amaf * n)
                return (1 - b) * q + b * q_amaf + bonus
            n_perm, q_perm = len(permutation[code]), mean(permutation[code])
            return (n * q + n_amaf * q_amaf + n_perm * q_perm) / (n + n_amaf + n_perm) + bonus

        return {action: value(action, code) for action, code in turn.codes.items()}

    def descend(self, turns):
        """The nodes that the playout passed through, the new one last."""
        path, reference = [self.root], self.root
        for turn, following in zip(turns, [*turns[1:], None], strict=True):
            node = path[-1]
            reference = node if node.visits >= self.rho else reference
            values = self.values(node, reference, turn)
            assert values[turn.action] >= max(values.values()) - 1e-4, (values, turn.action)
            if following is None:
                break
            key = (turn.action, following.player, following.outcome)
            is_new = key not in node.children
            path.append(node.children.setdefault(key, Node()))
            if is_new:
                return path, len(path) - 1
        return path, len(path)

    def learn(self, turns, returns, later_codes=frozenset()):
        """Count a playout. `later_codes` are those of any moves after the `turns` given."""
        path, moves = self.descend(turns)
        codes = [turn.codes[turn.action] for turn in turns if turn.action is not None]
        self.window.append((set(codes) | later_codes, returns))
        self.all_returns.append(returns)
        for depth, node in enumerate(path):
            node.visits += 1
            if depth < moves:
                node.direct[turns[depth].action].append(returns[turns[depth].player])
            for player, code in set(codes[depth:]) | later_codes:
                node.amaf[player, code].append(returns[player])
            if node.visits == self.rho and depth > 0:
                node.permutation = self.permutation(set(codes[:depth]))
