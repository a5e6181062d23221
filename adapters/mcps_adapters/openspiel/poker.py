"""Redrawing the other players' cards in `universal_poker`.

The game's own `resample_from_infostate` lists every possible hand, and fails with three players.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pyspiel


def deals_evenly(game: pyspiel.Game) -> bool:
    """Whether it deals from a full deck, and is no subgame with a given board or given ranges."""
    given = game.get_parameters()
    return not (given.get("boardCards") or given.get("handReaches") or given.get("potSize"))


class PokerWorlds:
    """Replays the hand with other hole cards. They are dealt first, one player after another."""

    def __init__(self, state: pyspiel.State, player: int) -> None:
        game, history = state.get_game(), state.full_history()
        self._start, self._history = game.new_initial_state(), state.history()
        hand = _hand_size(self._start)
        self._hidden = [turn for turn in range(hand * game.num_players()) if turn // hand != player]
        dealt = (turn for turn, move in enumerate(history) if move.player < 0)
        seen = [self._history[turn] for turn in dealt if turn not in self._hidden]
        self._unseen = np.setdiff1d(self._start.legal_actions(), seen)

    def __call__(self, rng: np.random.Generator) -> Any:
        world, history = self._start.clone(), self._history
        for turn, card in zip(self._hidden, rng.permutation(self._unseen).tolist(), strict=False):
            history[turn] = card
        for action in history:
            world.apply_action(action)
        return world


def _hand_size(start: pyspiel.State) -> int:
    """It is read from a deal, as the parameters of a game from a definition do not tell it."""
    state = start.clone()
    while state.is_chance_node():
        state.apply_action(state.legal_actions()[0])
    hand = state.information_state_string(0).partition("[Private: ")[2].partition("]")[0]
    return len(hand) // 2
