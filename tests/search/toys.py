"""Small games in Python, for testing the search by itself."""

import random

from mcps_adapters.python.simulator import Simulator
from tests.search.slow_search import Turn


class Maze(Simulator):
    """A game drawn from a seed: any mover, legal moves, codes and rewards. It logs its playouts."""

    def __init__(self, seed, players=2, actions=5, codes=None, length=7, dice=1, rewards=(-1, 1)):
        self.seed, self.length, self.dice, self.rewards = seed, length, dice, rewards
        self.num_players, self.num_actions, self.num_move_codes = players, actions, codes
        self.log = []

    def restart(self, rng):
        self.rng, self.history = rng, ()
        self.turns, self.returns = [], [0.0] * self.num_players
        self.log.append((self.turns, self.returns))
        self.arrive(0)

    def arrive(self, roll):
        self.roll, self.history = roll, (*self.history, roll)
        draw = random.Random(f"{self.seed} {self.history}")
        over = len(self.turns) >= self.length or (len(self.turns) > 2 and draw.random() < 0.1)
        self.player = -1 if over else draw.randrange(self.num_players)
        legal = draw.sample(range(self.num_actions), draw.randint(2, min(self.num_actions, 9)))
        size = self.num_move_codes
        self.codes = {action: draw.randrange(size) if size else action for action in legal}
        if self.rewards is None:
            return [draw.gauss(0, 1) for _ in range(self.num_players)]
        return [draw.choice(self.rewards) if over else 0 for _ in range(self.num_players)]

    def legal_actions(self):
        return list(self.codes)

    def move_code(self, action):
        return self.codes[action]

    def outcome(self):
        return self.roll

    def step(self, action):
        assert action in self.codes
        codes = {a: (self.player, code) for a, code in self.codes.items()}
        self.turns.append(Turn(self.player, self.roll, codes, action))
        self.history += (action,)
        rewards = self.arrive(int(self.rng.integers(self.dice)))
        self.returns[:] = [a + b for a, b in zip(self.returns, rewards, strict=True)]
        return rewards


class Bandit(Simulator):
    """One move, which pays what the list says."""

    num_players = 1

    def __init__(self, payouts):
        self.payouts, self.num_actions = payouts, len(payouts)

    def restart(self, rng):
        self.player = 0

    def legal_actions(self):
        return list(range(self.num_actions))

    def step(self, action):
        self.player = -1
        return [self.payouts[action]]


class Scripted(Simulator):
    """A game written out as `(mover, [(rewards, the game after that move or None), ...])`."""

    num_actions = 2

    def __init__(self, game, players):
        self.game, self.num_players = game, players

    def restart(self, rng):
        self.player, self.moves = self.game

    def legal_actions(self):
        return range(len(self.moves))

    def step(self, action):
        rewards, rest = self.moves[action]
        self.player, self.moves = rest or (-1, [])
        return rewards
