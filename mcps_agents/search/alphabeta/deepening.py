"""Iterative deepening: rounds of alpha-beta, each one move deeper than the last."""

import math

import numpy as np

from mcps_adapters.game import Game
from mcps_agents.search.alphabeta import loop
from mcps_agents.search.alphabeta.loop import WIN, Minimax
from mcps_agents.search.budget import Budget
from mcps_agents.search.storage.tree import NO_MOVE


class Deepening:
    """One search of the game's root. It has the findings of the last round that was completed."""

    def __init__(
        self, game: Game, minimax: Minimax, generator: np.random.Generator, first: int = NO_MOVE
    ) -> None:
        """The `first` move is tried first, and so stands until another is found better."""
        self._game, self._minimax = game, minimax
        self._line, self.value, self.depth = list[int](), math.nan, 0
        self._refuge = NO_MOVE
        self.is_proven = self.is_finished = False
        self.nodes = 0
        game.restart()
        game.mark(0)
        loop.set_root(minimax, game.frame, 0)  # which refuses a position with no legal move
        self._first_move = int(np.flatnonzero(game.frame.legal)[0])
        minimax.history[:] = generator.random(minimax.history.shape)  # breaks ties
        minimax.action = first
        loop.start(minimax, 1)

    @property
    def line(self) -> list[int]:
        return self._line if self._refuge == NO_MOVE else [self._refuge]

    @property
    def action(self) -> int:
        if self.line:
            return self.line[0]
        return self._first_move if self._minimax.action == NO_MOVE else self._minimax.action

    def search(self, budget: Budget) -> None:
        """Go on for as many moves as the budget has playouts."""
        minimax = self._minimax
        for batch in budget.batches(1):
            minimax.moves_left = batch
            while minimax.moves_left and not self.is_finished:
                before = minimax.moves_left
                try:
                    minimax.advance(self._game)
                finally:
                    self.nodes += before - minimax.moves_left
                if minimax.met_chance:
                    raise ValueError("Alpha-beta needs a game without chance, and this one draws.")
                if minimax.ply < 0:
                    self._close_round()
            if self.is_finished:
                return

    def take_stock(self) -> None:
        """Take in the round so far. It began with the last one's best move, so it is no worse."""
        root, frame = self._minimax.plies[0], self._game.frame
        # If each move so far has proven to lose, the one that is still being searched may not.
        has_hope = self._minimax.ply >= 0 and root["best"] == -WIN and bool(self._line)
        self._refuge = NO_MOVE
        if has_hope:
            is_between_moves = (
                self._minimax.ply == 0 and root["untried"] and not root["is_repeating"]
            )
            self._refuge = int(self._minimax.moves[0, 0] if is_between_moves else root["action"])
            return
        if root["length"]:
            is_decided = abs(root["best"]) == WIN
            self.value = float(
                root["best"] / WIN * frame.max_return if is_decided else root["best"]
            )
        # When all is lost, the last round's move is the one that holds out longest.
        if root["length"] and (root["best"] > -WIN or not self._line):
            self._line = self._minimax.lines[0, : root["length"]].tolist()

    def _close_round(self) -> None:
        minimax, players = self._minimax, self._game.frame.num_players
        self.take_stock()
        is_complete = abs(minimax.value) == WIN or not minimax.met_horizon
        is_opposed = players == 1 or (players == 2 and not minimax.is_not_constant_sum)
        self.is_proven = minimax.value == WIN or (is_complete and is_opposed)
        self.depth = minimax.depth
        self.is_finished = is_complete or minimax.depth == len(minimax.plies)
        if not self.is_finished:
            minimax.history[minimax.player, minimax.action] = minimax.history.max() + 1
            loop.start(minimax, minimax.depth + 1)
