"""The games that keep their own history, and whose whole tree can be listed.

Those are OpenSpiel's, and the twins that have `recall` and `TREE`.
"""

from collections.abc import Callable
from types import ModuleType

from mcps_adapters import twins
from mcps_adapters.information.state import InformationState
from mcps_adapters.information.tree import GameTree
from mcps_adapters.openspiel import information, states
from mcps_adapters.openspiel.route import seat_in
from mcps_adapters.reading.layers import base_of, peel
from mcps_adapters.reading.moves import Seat
from mcps_envs.rules import Position


def recall(env: object, as_numbers: bool) -> InformationState | None:
    """That of whoever is to move in an env, a `Seat` or a `Position`, if the game can tell it.

    `as_numbers` asks for arrays where the game has both those and text.
    """
    if isinstance(env, Position):
        twin = twins.WITH_HISTORY.get(env.rules)
        return twin.recall(env.state) if twin else None
    if seat := spiel_seat(env):
        return information.recall(*seat, as_numbers)
    twin = _twin_of(env)
    position = twin and twin.read(peel(env)[0], True)
    return recall(position, as_numbers) if position else None


def tree_of(env: object) -> GameTree | None:
    """That of a game in progress, if it can tell the odds of its chance."""
    if isinstance(env, Position):
        twin = twins.WITH_HISTORY.get(env.rules)
        return twin.TREE if twin else None
    if seat := spiel_seat(env):
        return information.tree_of(seat.env.get_game())
    twin = _twin_of(env)
    return twin.TREE if twin and twin.read(peel(env)[0], True) else None


def viewer(env: object, as_numbers: bool) -> Callable[[int], object] | None:
    """A function of a player for what they know now, where that is not the env's observation."""
    if not (seat := spiel_seat(env)):
        return None
    view, base = information.viewer(seat.env.get_game(), as_numbers), base_of(env)
    return lambda player: view(base.game_state, player)


def spiel_seat(env: object) -> Seat | None:
    """The OpenSpiel state and its mover, unless its history leaves out its chance."""
    seat = seat_in(env)
    return None if seat is None or states.has_own_generator(seat.env.get_game()) else seat


def _twin_of(env: object) -> ModuleType | None:
    core, as_shipped = peel(env)
    twin = twins.twin_of(core) if as_shipped and twins.knows_release() else None
    return twin if twin in twins.WITH_HISTORY.values() else None
