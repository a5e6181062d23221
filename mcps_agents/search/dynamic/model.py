"""What is known of an env in which a position is the same whenever it comes.

The positions form a graph with cycles. Each move counts what it paid and where it led. Values
follow from those counts by Bellman's equation, as in adaptive real-time dynamic programming (Barto,
Bradtke and Singh, 1995). A playout takes the best moves, or else explores: it heads for the moves
tried least, which needs no scale of rewards.
"""

import math
import pickle
import random
from collections.abc import Callable, Hashable

import numpy as np

from mcps_adapters.python.envs import GymSimulator
from mcps_agents.search.budget import Budget
from mcps_envs.rules import GAME_OVER

_MOST_DISCOUNT = 0.99  # so that a cycle has a finite value, and a goal is better reached soon
_CURIOSITY = 0.9  # the discount on the way to a move that is little tried
_SHORTEST_CUT = 32  # a playout ends after so many moves, or one for each position if that is more
_MOVE_BYTES = 500  # about, with its outcomes


class Move:
    __slots__ = ("count", "outcomes", "rewards")

    def __init__(self) -> None:
        self.count, self.rewards = 0, 0.0
        self.outcomes: dict[Node, int] = {}  # except those that ended the episode


class Node:
    __slots__ = ("moves", "novelty", "value")

    def __init__(self) -> None:
        self.moves: dict[int, Move] = {}
        self.value, self.novelty = 0.0, 1.0


class Model:
    """What is known of one env. It outlasts a search."""

    def __init__(self, discount: float, max_memory: int) -> None:
        self.discount, self._room = min(discount, _MOST_DISCOUNT), max_memory
        self._nodes: dict[Hashable, Node] = {}
        self._random = random.Random()  # which is quicker than numpy's for one number

    def value_of(self, move: Move) -> float:
        if not move.count:
            return -math.inf
        later = sum([count * node.value for node, count in move.outcomes.items()])
        return (move.rewards + self.discount * later) / move.count

    def _novelty_of(self, move: Move) -> float:
        if not move.count:
            return 1.0
        later = sum([count * node.novelty for node, count in move.outcomes.items()])
        return max(1 / (move.count + 1), _CURIOSITY * later / move.count)

    def play_out(
        self,
        env: GymSimulator,
        node: Node,
        explores: bool,
        horizon: int,
        budget: Budget,
        rng: np.random.Generator,
    ) -> list[int]:
        """Learn from one playout that begins at `node`, and return its moves."""
        self._random.seed(rng.bit_generator.random_raw())
        path, worth = list[tuple[Node, int]](), self._novelty_of if explores else self.value_of
        for _ in range(min(max(_SHORTEST_CUT, len(self._nodes)), horizon)):
            if not node.moves:
                node.moves = {int(action): Move() for action in env.legal_actions()}
                self._room -= _MOVE_BYTES * len(node.moves)
            path.append((node, action := self._update(node, worth)))
            move, (reward,) = node.moves[action], env.step(action)
            if not math.isfinite(reward):
                raise ValueError(f"The env's rewards must be finite, but one is {reward}.")
            move.count, move.rewards = move.count + 1, move.rewards + float(reward)
            if env.is_terminal:
                break
            node = self.node(env.observation)
            if self._room > 0 or node in move.outcomes:
                move.outcomes[node] = move.outcomes.get(node, 0) + 1
            if env.player == GAME_OVER and not node.moves:
                node.novelty /= 1 + node.novelty  # or, if out of reach, it would lure for ever
            if env.player == GAME_OVER or budget.is_late():
                break
        for visited in dict.fromkeys(node for node, _ in reversed(path)):
            visited.value = max(map(self.value_of, visited.moves.values()))
            visited.novelty = max(map(self._novelty_of, visited.moves.values()))
        return [action for _, action in path]

    def _update(self, node: Node, worth: Callable[[Move], float]) -> int:
        """The best move. Noting its worth at once is what leads a playout out of a cycle."""
        draw = self._random.random
        best, _, action = max([(worth(move), draw(), a) for a, move in node.moves.items()])
        if worth != self.value_of:
            node.novelty = best
        elif best > -math.inf:
            node.value = best
        return action

    def node(self, observation: object) -> Node:
        if observation is None:  # a Gymnasium env does not keep that of the root
            return Node()
        key: int | bytes = (
            int(observation)
            if isinstance(observation, int | np.integer)
            else pickle.dumps(observation)
        )
        if key not in self._nodes:
            if self._room <= 0:
                return Node()
            self._nodes[key] = Node()
            self._room -= _MOVE_BYTES + (0 if isinstance(key, int) else len(key))
        return self._nodes[key]
