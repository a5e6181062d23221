"""What one player has seen since some position, and whether other hidden values would explain it.

An agent is only ever handed positions. The moves between two of them are found by trying moves.
"""

import heapq
import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mcps_adapters.hidden import attributes
from mcps_adapters.hidden.attributes import Path
from mcps_adapters.hidden.trials.games import CopiedGame, Frozen, Game, Saved
from mcps_adapters.hidden.trials.views import Turn

Move = dict[int, int]  # the action of each player who moves
Values = Mapping[Path, Any]
_MOST_TRIES = 1_000  # of moves, in search of those that were played


def taken_up(position: Frozen, values: Values | None = None) -> CopiedGame:
    """A game from this position. It may go on only with moves that draw no chance."""
    attributes.put((game := position.game(None)).env, values or {})
    return game.begin()


def moves_between(then: Frozen, now: Frozen, player: int, chosen: object) -> list[Move] | None:
    """Those that lead from one turn of the player to the next without chance, if there are any.

    The agent's `chosen` action is taken to have been played if it fits. Any other must be the
    only one that does, or the player would be told the result of a move that was never made.
    """
    target, start = taken_up(now).digests(), (first := taken_up(then)).save()
    legal, tries = start.turn.views[player].legal, iter(range(_MOST_TRIES))
    own = [] if chosen is None else [first.numberings[player].index(chosen)]
    for actions in [index for index in own if index in legal], legal:
        lines = (_line(start, player, action, target, tries) for action in actions)
        if len(found := [*itertools.islice(filter(None, lines), 2)]) == 1:
            return found[0] if next(tries, None) is not None else None
    return None


def _line(
    start: Saved, player: int, action: int, target: Mapping[Path, Any], tries: Iterator[int]
) -> list[Move] | None:
    """Positions that differ least from the target are followed first."""
    queue: list[tuple[int, int, Saved, list[Move]]] = [(0, 0, start, [])]
    while queue:
        *_, position, line = heapq.heappop(queue)
        views = position.turn.views
        choices = [[action] if mover == player else views[mover].legal for mover in views]
        for actions, count in zip(itertools.product(*choices), tries, strict=False):
            before = (game := position.resume(0)).chance()
            game.step(move := dict(zip(views, actions, strict=True)))
            if game.chance() != before or not game.turn.views:
                continue
            distance = len(attributes.differing(game.digests(), target))
            if player not in game.turn.views:
                heapq.heappush(queue, (distance, count, game.save(), [*line, move]))
            elif not distance:
                return [*line, move]
    return None


class Fit(NamedTuple):
    """How far a game looks like the real one."""

    score: tuple[float, ...]
    """How many turns and moves are right, and then how nearly the next is. Higher is better."""
    miss: Hashable = None
    """What that next turn shows."""

    @property
    def is_whole(self) -> bool:
        return self.score[0] == math.inf


class History:
    """The real game, from the earliest position that is remembered."""

    def __init__(self, first: Frozen, moves: Sequence[Move], player: int) -> None:
        self.first, self.moves, self._player = first, moves, player
        self._seen = [(game := taken_up(first)).turn]
        for move in moves:
            game.step(move)
            self._seen.append(game.turn)

    def replay(self, values: Values, most: float = 0) -> tuple[float, Game | None]:
        """How unlike the real game one with these first values looks to the player, and its end.

        Each turn that looks different counts at least 1. There is no end once that passes `most`,
        or if the game cannot stand in for the real one now.
        """
        errors = 0.0
        try:
            game = taken_up(self.first, values)
            for place, real in enumerate(self._seen):
                left, turn = len(self.moves) - place, game.turn
                move = self.moves[place] if left else {}
                if turn.views.keys() != real.views.keys() or not _allows(turn, move):
                    return errors + left + 2, None
                if not turn.looks_like(real, self._player):
                    errors += 1 + self._gap(turn, real)
                if errors > most:
                    return errors, None
                if left:
                    game.step(move)
        except Exception:  # no real game has these values
            return math.inf, None
        own, shown = turn.views[self._player], real.views[self._player]
        is_usable = own.legal == shown.legal and (own.key() == shown.key() or not game.observes)
        return (errors, game) if is_usable else (errors + 1, None)

    def fit(self, values: Values) -> Fit:
        """That of a game with these first values. It depends on the real game only as seen."""
        right = 0
        try:
            game = taken_up(self.first, values)
            for real, move in itertools.zip_longest(self._seen, self.moves):
                turn = game.turn
                miss = turn.key(), tuple(turn.rewards)
                if not turn.looks_like(real, self._player):
                    return Fit((right, *(-gap for gap in self._gaps(turn, real))), miss)
                right += 1
                if move and not _allows(turn, move):
                    return Fit((right,), miss)
                if move:
                    game.step(move)
                right += 1
        except Exception:  # no real game has these values
            return Fit((right,))
        return Fit((math.inf,))

    def _gaps(self, turn: Turn, real: Turn) -> tuple[float, float]:
        """How many of the player's entries are wrong, and by how much in all."""
        if turn.views.keys() != real.views.keys():
            return math.inf, math.inf
        gaps = [np.ravel(turn.rewards[self._player] - real.rewards[self._player])]
        if self._player in real.views:
            own, shown = turn.views[self._player], real.views[self._player]
            if [part.shape for part in own.parts] != [part.shape for part in shown.parts]:
                return math.inf, abs(len(own.observed) - len(shown.observed))
            pairs = zip(own.parts, shown.parts, strict=True)
            gaps += [np.subtract(one, two, dtype=float).ravel() for one, two in pairs]
            gaps.append(np.ones(len({*own.legal} ^ {*shown.legal})))
        joined = np.concatenate(gaps)
        return int(np.count_nonzero(joined)), float(np.nansum(abs(joined)))

    def _gap(self, turn: Turn, real: Turn) -> float:
        """It grows with the number of wrong entries, which leads a search to the right ones."""
        if self._player not in real.views:
            return 0
        return math.log1p(
            np.count_nonzero(turn.views[self._player].signs(real.views[self._player]))
        )


def _allows(turn: Turn, move: Move) -> bool:
    return all(action in turn.views[player].legal for player, action in move.items())
