"""What the solver looks at move by move, so that no budget is too small to see it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mcps_adapters.frame import Frame, is_duel
from mcps_agents.search import minimax, solver
from mcps_agents.search.budget import Clock, batches
from mcps_agents.search.minimax import NO_MOVE, WIN
from mcps_agents.search.result import at_root
from mcps_agents.search.state import Search
from mcps_agents.search.tree import ROOT
from mcps_agents.search.walkers import Walker, bind, callable_on
from mcps_envs.native.compiler import compile_for, entry
from mcps_envs.rules import GAME_OVER

_LONGEST_SHORTCUT = 7  # moves


@entry
def next_ending(search: Search, game: Any, actions: np.ndarray, first: int) -> int:
    """The place, from `first` on, of the next action that ends the game from mark 0, or -1."""
    frame = game.frame
    for place in range(first, len(actions)):
        game.rewind(0)
        game.play(int(actions[place]))
        if frame.player == GAME_OVER and frame.certain:
            return place
    return -1


class Tactics:
    def __init__(self, walker: Walker) -> None:
        search, game = self._search, self._game = walker.search, walker.game
        self._next_ending = callable_on(next_ending, search, game, np.zeros(0, np.int64), 0)
        self._prove = compile_for(solver.prove_at_root, search, game.frame, 0, 0).call
        self._killer = NO_MOVE  # the last winning reply, which most likely answers other moves too
        self._look = minimax.new_minimax(game.frame, _LONGEST_SHORTCUT)
        bind(self._look, "advance", minimax.advance, game)
        minimax.compile_steps(self._look, game.frame)

    def survey(self) -> None:
        """Prove every move at the root that ends the game."""
        search, frame = self._search, self._game.frame
        self._game.restart()
        search.tree.nodes["player"][ROOT] = frame.player
        search.path.widths[0] = np.count_nonzero(frame.legal)
        self.conclude()
        for action in self._endings():
            self._prove(search, frame, action, 1)

    def conclude(self) -> None:
        self._prove(self._search, self._game.frame, NO_MOVE, 0)

    def shorten_win(self, action: int, moves: int, clock: Clock, deadline: float) -> None:
        """Spend up to `moves` on looking for a quicker win than the proven one."""
        game, frame, look, tree = self._game, self._game.frame, self._look, self._search.tree
        game.restart()
        mover, length = frame.player, at_root(tree.verdicts, frame)[action]
        if not is_duel(frame) or at_root(tree.proofs, frame)[action, mover] < frame.max_return:
            return
        game.mark(0)
        look.merits[:] = 0
        minimax.stand(look, frame, 0)
        depth = 2
        minimax.start(look, depth)
        for batch in batches(moves, 64, clock, deadline):
            if depth >= length or depth > _LONGEST_SHORTCUT:
                return
            look.moves_left = batch
            look.advance(game)
            if look.ply < 0 and look.value == WIN:
                frame.returns[:], frame.returns[mover] = -frame.max_return, frame.max_return
                self._prove(self._search, frame, look.action, depth)
                return
            if look.ply < 0:
                depth += 1
                minimax.start(look, depth)

    def safest(self, best: int) -> int:
        """`best`, or another move if it is known to lose or lets an opponent win at once."""
        frame, tree = self._game.frame, self._search.tree
        verdicts, visits = at_root(tree.verdicts, frame), at_root(tree.direct.visits, frame)
        self._killer = NO_MOVE
        if not self.is_fatal(best) and (verdicts[best] >= 0 or tree.solved):
            return best
        self._game.restart()
        legal = np.flatnonzero(frame.legal)
        ranked = legal[np.lexsort((-visits[legal], verdicts[legal] < 0))].tolist()
        return next((action for action in ranked if not self.is_fatal(action)), best)

    def is_fatal(self, action: int) -> bool:
        """Whether a move at the root loses, or lets an opponent win, at once."""
        game, frame, tree = self._game, self._game.frame, self._search.tree
        mover, verdict = tree.nodes["player"][ROOT], at_root(tree.verdicts, frame)[action]
        if verdict >= -2 and (verdict or frame.num_players == 1):
            return verdict < 0
        game.restart()
        game.play(action)
        replier = frame.player
        if replier in (mover, GAME_OVER):
            return False
        for reply in self._endings(self._killer):
            if _is_win(self._search, frame, replier, mover):
                self._killer = reply
                if frame.returns[replier] >= frame.max_return:
                    self._prove(self._search, frame, action, 2)
                return True
        return False

    def _endings(self, likeliest: int = NO_MOVE) -> Iterator[int]:
        """Yield each move that ends the game from where it stands, with the frame at that end."""
        game, frame = self._game, self._game.frame
        game.mark(0)
        if not frame.certain:
            return
        actions = np.flatnonzero(frame.legal)
        if likeliest != NO_MOVE and frame.legal[likeliest]:
            actions = np.concatenate(([likeliest], actions[actions != likeliest]))
        place = -1
        while (place := self._next_ending(self._search, game, actions, place + 1)) >= 0:
            yield int(actions[place])


def _is_win(search: Search, frame: Frame, winner: int, loser: int) -> bool:
    """Where no `max_return` says what a win is, the best and worst returns seen so far do."""
    returns, best = frame.returns, frame.max_return * frame.discount  # it is the second move
    if frame.max_return == math.inf:
        best = search.highest[winner]
    is_worst = returns[loser] <= search.lowest[loser]
    return bool(returns[winner] >= best and returns[winner] > returns[loser] and is_worst)
