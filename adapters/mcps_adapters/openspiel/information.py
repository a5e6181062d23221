"""The information states of an OpenSpiel game, and its tree."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mcps_adapters.information import tree
from mcps_adapters.information.state import FIRST, InformationState, view_of
from mcps_adapters.openspiel import states
from mcps_envs import GAME_OVER

if TYPE_CHECKING:
    import pyspiel

Viewer = Callable[[Any, int], object]


def viewer(game: pyspiel.Game, as_numbers: bool) -> Viewer:
    """A function `(state, player)` for the most that the game tells of what a player knows."""
    if not as_numbers:
        view = states.view_of(game)
        declared = game.get_type()
        has_text = (
            declared.provides_information_state_string or declared.provides_observation_string
        )
        return view if has_text else states.observation
    if not tells_all(game):
        return states.observation
    has_both = game.get_type().provides_observation_tensor

    def numbers(state: pyspiel.State, player: int) -> np.ndarray:
        """The observation adds no knowledge, but it sets the present apart from the past."""
        present = state.observation_tensor(player) if has_both else []
        return np.frombuffer(array("f", state.information_state_tensor(player) + present), "f")

    return numbers


def tells_all(game: pyspiel.Game) -> bool:
    """Whether the numbers of one turn hold all that the player has seen before."""
    return game.get_type().provides_information_state_tensor


def recall(state: pyspiel.State, player: int, as_numbers: bool) -> InformationState:
    view = viewer(game := state.get_game(), as_numbers)
    past = [] if as_numbers and tells_all(game) else turns_of(state, view, player)
    seen, legal = view(state, player), state.legal_actions(player)
    return InformationState(player, seen, legal, *(past[-1] if past else (None, FIRST)))


def turns_of(
    state: pyspiel.State, view: Viewer, only: int | None = None
) -> list[tuple[InformationState, int]]:
    """The earlier turns of all players or `only` of one, each with the move that was made."""
    turns, lasts = [], dict[int, tuple[InformationState, int]]()
    for then, move, _ in states.replay(state):
        for player in states.movers(then):
            if only in (None, player):
                seen, legal = view(then, player), then.legal_actions(player)
                turn = InformationState(player, seen, legal, *lasts.get(player, (None, FIRST)))
                lasts[player] = turn, move[player] if isinstance(move, list) else move
                turns.append(lasts[player])
    return turns


def tree_of(game: pyspiel.Game) -> tree.GameTree:
    utility = game.get_type().utility.name
    return tree.GameTree(
        (id(type(game)), str(game)),
        game.num_players(),
        utility in ("ZERO_SUM", "CONSTANT_SUM"),
        utility != "IDENTICAL" and game.num_players() > 1,
        lambda: SpielNode(game.new_initial_state(), viewer(game, False)),
    )


class SpielNode(tree.Node):
    """Players who move at once do so one after another. `handed_in` has their moves so far."""

    def __init__(self, state: pyspiel.State, view: Viewer, handed_in: tuple[int, ...] = ()) -> None:
        self.state, self._view, self.handed_in = state, view, handed_in
        self._movers, player = None, state.current_player()
        if player == states.SIMULTANEOUS:
            self._movers = states.movers(state)
            player = self._movers[len(handed_in)]
        elif player < 0:
            player = tree.CHANCE if player == states.CHANCE else GAME_OVER
        self.player = player

    def moves(self) -> Sequence[int]:
        if self.player == tree.CHANCE:
            return [outcome for outcome, _ in self.state.chance_outcomes()]
        return self.state.legal_actions(self.player)

    def odds(self) -> Sequence[float]:
        return [probability for _, probability in self.state.chance_outcomes()]

    def child(self, move: int) -> SpielNode:
        if self._movers is None:
            return SpielNode(self.state.child(move), self._view)
        if len(made := (*self.handed_in, move)) < len(self._movers):
            return SpielNode(self.state, self._view, made)
        chosen = dict(zip(self._movers, made, strict=True))
        joint = [chosen.get(each, states.NO_MOVE) for each in range(self.state.num_players())]
        return SpielNode(states.after(self.state, joint), self._view)

    def seen(self) -> object:
        return self._view(self.state, self.player)

    def view(self) -> int:
        return view_of(self.player, self.seen(), self.moves())

    def returns(self) -> Sequence[float]:
        return self.state.returns()
