"""Reading an OpenSpiel state and its game."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from mcps_envs import checks

if TYPE_CHECKING:
    import pyspiel

CHANCE, SIMULTANEOUS, TERMINAL = -1, -2, -4  # what `current_player` is when it is nobody
NO_MOVE = 0  # fills the place, in a joint move, of a player who has no legal action

Move = int | list[int]  # an action, or one for each player
Uniform = Callable[[], float]
View = Callable[[Any, int], Hashable]


def is_spiel(thing: object, kind: str) -> bool:
    """Whether this is of that class of `pyspiel`, which it cannot be unless that is imported."""
    return (spiel := sys.modules.get("pyspiel")) is not None and isinstance(
        thing, getattr(spiel, kind)
    )


def name_of(game: pyspiel.Game) -> str:
    return game.get_type().short_name


def hides(game: pyspiel.Game) -> bool:
    return game.get_type().information.name == "IMPERFECT_INFORMATION"


def moves_at_once(game: pyspiel.Game) -> bool:
    return game.get_type().dynamics.name == "SIMULTANEOUS" and game.num_players() > 1


def has_own_generator(game: pyspiel.Game) -> bool:
    """Whether it draws chance from a generator that a clone shares or foresees."""
    return game.get_type().chance_mode.name == "SAMPLED_STOCHASTIC" or "deep_sea(" in str(game)


def check_playable(game: pyspiel.Game) -> None:
    if game.get_type().dynamics.name == "MEAN_FIELD":
        raise ValueError(
            f"{name_of(game)} is a mean-field game: its moves depend on a distribution over a "
            "whole population, which a state does not determine."
        )
    if game.num_distinct_actions() < 1:
        raise ValueError(f"{name_of(game)} does not number its actions, so it cannot list them.")


def movers(state: pyspiel.State) -> list[int]:
    """The players who have a move to make."""
    if (player := state.current_player()) == SIMULTANEOUS:
        return [each for each in range(state.num_players()) if state.legal_actions(each)]
    return [player] if player >= 0 else []


def checked_mover(state: pyspiel.State, player: object) -> int:
    """Whom to plan for: `player`, which may be `None` where only one is to move."""
    check_playable(state.get_game())
    if state.is_chance_node():
        raise ValueError("Chance is to move: apply one of the state's chance_outcomes() first.")
    if not (found := movers(state)):
        raise ValueError("The game is over, so there is no move to make.")
    if player is None and len(found) > 1:
        raise TypeError(f"In this state players move at once: give player=, one of {found}.")
    mover = found[0] if player is None else checks.integer("player", player, 0, 2**31)
    if mover not in found:
        raise ValueError(f"player={player} is not to move. It must be one of {found}.")
    return mover


def draw_chance(state: pyspiel.State, uniform: Uniform) -> int:
    """Apply an outcome at a chance node, and return it."""
    left = uniform()
    for outcome, probability in state.chance_outcomes():  # noqa: B007
        left -= probability
        if left < 0:
            break
    state.apply_action(outcome)
    return outcome


def skip_chance(state: pyspiel.State, uniform: Uniform) -> None:
    while state.current_player() == CHANCE:
        draw_chance(state, uniform)


def after(state: pyspiel.State, move: Move) -> Any:
    if not isinstance(move, list):
        return state.child(move)
    child = state.clone()
    child.apply_actions(move)
    return child


def replay(state: pyspiel.State) -> Iterator[tuple[Any, Move, Any]]:
    """Each move of the state's history, between the state before it and the state after it."""
    game, history = state.get_game(), iter(state.history())
    before = game.new_initial_state()
    for action in history:
        move: Move = action
        if before.current_player() == SIMULTANEOUS:
            move = [action, *itertools.islice(history, game.num_players() - 1)]
        if not _is_legal(before, move):  # OpenSpiel does not check, and may crash
            raise strange_history(game)
        yield before, move, (before := after(before, move))


def strange_history(game: pyspiel.Game) -> ValueError:
    return ValueError(f"This state of {name_of(game)} does not follow from its history.")


def _is_legal(state: pyspiel.State, move: Move) -> bool:
    if isinstance(move, list):
        legal = (state.legal_actions(player) for player in range(len(move)))
        return all(not own or action in own for action, own in zip(move, legal, strict=True))
    return move in state.legal_actions()


def view_of(game: pyspiel.Game) -> View:
    """A function `(state, player)` for all that the game says that the player knows."""
    declared = game.get_type()
    if declared.provides_information_state_string:
        return lambda state, player: state.information_state_string(player)
    if declared.provides_observation_string:
        return lambda state, player: state.observation_string(player)
    if tensor_shape(game) is None:
        raise ValueError(f"{name_of(game)} does not say what its players see.")
    return lambda state, player: observation(state, player).tobytes()


def tensor_shape(game: pyspiel.Game) -> tuple[int, ...] | None:
    declared = game.get_type()
    if declared.provides_observation_tensor:
        return tuple(game.observation_tensor_shape())
    if declared.provides_information_state_tensor:
        return tuple(game.information_state_tensor_shape())
    return None


def observation(state: pyspiel.State, player: int) -> Any:
    """What a policy or an evaluator is shown: an array if the game has one, and else text."""
    declared = (game := state.get_game()).get_type()
    if declared.provides_observation_tensor:
        return np.reshape(state.observation_tensor(player), tensor_shape(game) or ())
    if declared.provides_information_state_tensor:
        return np.reshape(state.information_state_tensor(player), tensor_shape(game) or ())
    if declared.provides_observation_string:
        return state.observation_string(player)
    return view_of(game)(state, player)
