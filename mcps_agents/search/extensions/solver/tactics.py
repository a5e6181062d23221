"""What the solver tries at the root move by move, so that no budget is too small to see it."""

import math
from collections.abc import Iterator

import numpy as np

from mcps_adapters.frame import is_duel
from mcps_adapters.game import Game
from mcps_adapters.python.kept import KeptGame
from mcps_agents.search.alphabeta import loop as alphabeta
from mcps_agents.search.budget import Budget
from mcps_agents.search.extensions.solver import proofs
from mcps_agents.search.storage.tree import NO_MOVE, ROOT, at_root
from mcps_envs.native.compiler import entry
from mcps_envs.native.structs import bind
from mcps_envs.rules import GAME_OVER

_LONGEST_SHORTCUT = 7  # moves


@entry
def next_ending(state: proofs.State, game: Game, actions: np.ndarray, first: int) -> int:
    """The place, from `first` on, of the next action that ends the game from mark 0, or -1."""
    frame = game.frame
    for place in range(first, len(actions)):
        game.rewind(0)
        game.play(int(actions[place]))
        if frame.player == GAME_OVER and frame.certain:
            return place
    return -1


class Tactics:
    def __init__(self, state: proofs.State, game: Game) -> None:
        self._state, self._tree = state, state.search.tree
        self._game, self._frame = game, game.frame
        self._next_ending = game.method(next_ending, state, np.zeros(0, np.int64), 0)
        if isinstance(game, KeptGame):  # which need not list the moves of each position on the way
            self._next_ending = KeptGame.next_ending
        self._prove = bind(proofs.prove_at_root, state, 0, 0)
        self._killer = NO_MOVE  # the last winning reply, which most likely answers other moves too
        self.refuge, self.has_met_trap = NO_MOVE, False  # what this move's search has found
        self._minimax = alphabeta.new_minimax(game, _LONGEST_SHORTCUT)

    @property
    def _lengths(self) -> np.ndarray:
        return at_root(self._state.proofs.lengths, self._frame)

    def survey(self) -> None:
        """Prove every move at the root that ends the game."""
        self.refuge, self.has_met_trap = NO_MOVE, False
        self._game.restart()
        self._tree.nodes["player"][ROOT] = self._frame.player
        legal = np.packbits(self._frame.legal != 0, bitorder="little").view(np.uint16)
        self._state.choices[0] = legal[: self._state.choices.shape[1]]
        self.conclude()
        for action in self._endings():
            self._prove(action, 1)

    def conclude(self) -> None:
        self._prove(NO_MOVE, 0)

    def shorten_win(self, action: int, moves: Budget) -> None:
        """Spend up to so many moves on looking for a quicker win than the proven one."""
        game, frame, minimax = self._game, self._frame, self._minimax
        game.restart()
        mover, length = frame.player, self._lengths[action]
        value = at_root(self._state.proofs.returns, frame)[action, mover]
        if not is_duel(frame) or value < frame.max_return:
            return
        game.mark(0)
        minimax.history[:] = 0
        alphabeta.set_root(minimax, frame, 0)
        alphabeta.start(minimax, 2)
        for batch in moves.batches(64):
            minimax.moves_left = batch
            while minimax.moves_left:
                if minimax.depth >= length or minimax.depth > _LONGEST_SHORTCUT:
                    return
                minimax.advance(game)
                if minimax.ply < 0 and minimax.value == alphabeta.WIN:
                    frame.returns[:], frame.returns[mover] = -frame.max_return, frame.max_return
                    self._prove(minimax.action, minimax.depth)
                    return
                if minimax.ply < 0:
                    alphabeta.start(minimax, minimax.depth + 1)

    def find_refuge(self, rng: np.random.Generator) -> None:
        """Try the moves until one is not fatal, to have one at hand should time run out later."""
        self._game.restart()
        for action in rng.permutation(np.flatnonzero(self._frame.legal)).tolist():
            self.refuge = action  # which is better than one that is known to be fatal
            if not self.is_fatal(action):
                return
        self.refuge = NO_MOVE

    def safest(self, best: int) -> int:
        """`best`, or another move if it is known to lose or lets an opponent win at once."""
        lengths, visits = self._lengths, at_root(self._tree.direct.visits, self._frame)
        self._killer = NO_MOVE
        if not self.is_fatal(best) and (lengths[best] >= 0 or self._state.proofs.solved):
            return best
        self._game.restart()
        legal = np.flatnonzero(self._frame.legal)
        ranked = legal[np.lexsort((-visits[legal], lengths[legal] < 0))].tolist()
        return next((action for action in ranked if not self.is_fatal(action)), best)

    def is_fatal(self, action: int) -> bool:
        """Whether a move at the root loses, or lets an opponent win, at once."""
        game, frame = self._game, self._frame
        mover, length = self._tree.nodes["player"][ROOT], self._lengths[action]
        if length >= -2 and (length or frame.num_players == 1):
            return length < 0
        game.restart()
        game.play(action)
        replier = frame.player
        if replier in (mover, GAME_OVER):
            return False
        for reply in self._endings(self._killer):
            if self._is_win(replier, mover):
                self._killer, self.has_met_trap = reply, True
                if frame.returns[replier] >= frame.max_return:
                    self._prove(action, 2)
                return True
        return False

    def _endings(self, likeliest: int = NO_MOVE) -> Iterator[int]:
        """Yield each move that ends the game from where it stands, with the frame at that end."""
        game, frame = self._game, self._frame
        game.mark(0)
        if not frame.certain:
            return
        actions = np.flatnonzero(frame.legal)
        if likeliest != NO_MOVE and frame.legal[likeliest]:
            actions = np.concatenate(([likeliest], actions[actions != likeliest]))
        place = -1
        while (place := self._next_ending(game, actions, place + 1)) >= 0:
            yield int(actions[place])

    def _is_win(self, winner: int, loser: int) -> bool:
        """Where no `max_return` says what a win is, the best and worst returns seen so far do."""
        frame, tree, returns = self._frame, self._tree, self._frame.returns
        best = frame.max_return * frame.discount  # it is the second move
        if frame.max_return == math.inf:
            best = tree.highest[winner]
        is_worst = returns[loser] <= tree.lowest[loser]
        return bool(returns[winner] >= best and returns[winner] > returns[loser] and is_worst)
