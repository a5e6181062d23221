"""The plain MCPS as a referee, with GRAVE, UCT and chance added straight from their definitions.

It chooses no moves. It is shown another search's playouts, checks that each move made in the tree
is one it would have chosen, and keeps its own counts.
"""

import math
from typing import NamedTuple

from mcps_agents.search import plain_mcps
from mcps_agents.search.plain_mcps import Move, Node, PlainMCPS


class Turn(NamedTuple):
    player: int
    outcome: int
    codes: dict  # legal action -> (player, code)
    action: int | None


def mean(rewards):
    return sum(rewards) / len(rewards) if rewards else 0.0


def direct(node, action, player):
    return [playout.returns[player] for playout in node.playouts if playout.action == action]


def holding(playouts, code):
    return [playout.returns[code[0]] for playout in playouts if code in playout.codes]


class SlowSearch(PlainMCPS):
    def __init__(self, rule, rho=30, window=10_000, bias=1e-5, exploration=0.0):
        super().__init__(rho, window)
        self.rule, self.bias, self.exploration = rule, bias, exploration

    def values(self, node, reference, turn):
        seen = [playout.returns[turn.player] for playout in self.root.playouts] or [0.0]
        c = self.exploration * (max(seen) - min(seen) or max(abs(seen[0]), 1.0))

        def value(action, code):
            own = direct(node, action, turn.player)
            n, q, visits = len(own), mean(own), len(node.playouts)
            if self.rule == "uct":
                return q + c * math.sqrt(math.log(visits) / n) if n else math.inf
            bonus = c * math.sqrt(math.log(visits + 1) / (n + 1))
            if self.rule == "mcps":
                return plain_mcps.value(Move(turn.player, action, code), node, reference) + bonus
            if not (amaf := holding(reference.playouts, code)):
                return math.inf
            b = len(amaf) / (len(amaf) + n + self.bias * len(amaf) * n)
            return (1 - b) * q + b * mean(amaf) + bonus

        return {action: value(action, code) for action, code in turn.codes.items()}

    def descend(self, turns):
        """The nodes that the playout passed through. The last is new, or is the game's end."""
        path, reference = [self.root], self.root
        for turn, following in zip(turns, [*turns[1:], None], strict=True):
            node = path[-1]
            reference = node if len(node.playouts) >= self.rho else reference
            values = self.values(node, reference, turn)
            assert values[turn.action] >= max(values.values()) - 1e-4, (values, turn.action)
            if following is None:
                return [*path, Node()]
            key = (turn.action, following.player, following.outcome)
            is_new = key not in node.children
            path.append(node.children.setdefault(key, Node()))
            if is_new:
                break
        return path

    def learn(self, turns, returns, later_codes=()):
        """Count a playout. `later_codes` are those of any moves after the `turns` given."""
        moves = [Move(t.player, t.action, t.codes[t.action]) for t in turns if t.action is not None]
        moves += [Move(code[0], -1, code) for code in later_codes]
        self.back_up(self.descend(turns), moves, returns)
