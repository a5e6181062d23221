"""Finding out from random games whether a game can be learned, and how it lies on its grid."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.compiled.boards import Boards
from mcps_agents.learning.learner import Unsuited
from mcps_agents.learning.self_play.symmetries import find_symmetries
from mcps_agents.models.convolutions import layout as layouts
from mcps_agents.models.convolutions.layout import CellSymmetry, Geometry, Layout
from mcps_agents.play.games import Env
from mcps_envs.rules import GAME_OVER, Position

_GAMES, MOST_MOVES = 16, 2_000
_TELLING = 0.2  # how much more often than any cell an action's own must change


class Survey(NamedTuple):
    board: Geometry
    ranges: np.ndarray
    max_return: float
    symmetries: list[CellSymmetry]  # with the identity


def survey(env: Env) -> Survey:
    if not isinstance(env, AECEnv) or (boards := Boards.of(env, _GAMES)) is None:
        raise Unsuited("it is no compiled game or twin, or has a wrapper that could change it")
    if boards.first.rules.resample_hidden:
        raise Unsuited("it hides information, or its players move at the same time")
    if boards.rewards.shape[1] != 2:
        raise Unsuited("it is no game of two players")
    boards.reset(slice(None), np.arange(_GAMES))
    position = boards.position(0)
    if np.ndim(position.planes(position.state, 0)) not in (2, 3):  # type: ignore[misc]
        raise Unsuited("its observation has no rows and columns")
    before, after, actions, returns = _random_games(boards)
    if not np.allclose(returns.sum(1), 0):
        raise Unsuited("one player's gain is not the other's loss")
    most = position.rules.max_return or float(abs(returns).max()) or 1.0
    if position.rules.knowledge.features:
        board = Geometry(Layout(False, "by cell", 1, 0), position)
        board = Geometry(board.layout._replace(extras=board.num_actions - board.cells), position)
        return Survey(board, np.ones(board.planes, np.float32), most, board.symmetries())
    board = _best_board(position, before != after, actions)
    ranges = abs(before[:, board.places].astype(np.float32)).max((0, 1))
    ranges[ranges == 0] = 1
    return Survey(board, ranges, most, board.symmetries() + _symmetries(env, board))


def _random_games(boards: Boards) -> tuple[np.ndarray, ...]:
    """What each mover saw before and after, flattened; the moves; and each game's returns."""
    rng, steps, returns = np.random.default_rng(0), [], np.zeros_like(boards.rewards)
    for _ in range(MOST_MOVES):
        if not len(slots := np.flatnonzero(boards.players != GAME_OVER)):
            break
        masks, movers = boards.masks[:, : boards.num_actions], boards.players[slots]
        actions = np.where(masks.any(1), (masks * (1 + rng.random(masks.shape))).argmax(1), -1)
        before = boards.observe(slots, movers).reshape(len(slots), -1)
        boards.step(actions)
        returns += boards.rewards
        steps.append((before, boards.observe(slots, movers).reshape(before.shape), actions[slots]))
    if (boards.players != GAME_OVER).all():
        raise Unsuited(f"no random game ended in {MOST_MOVES:,} moves")
    return *map(np.concatenate, zip(*steps, strict=True)), returns


def _best_board(position: Position, changed: np.ndarray, actions: np.ndarray) -> Geometry:
    """The layout by which a move most often changes its own cell."""
    boards = list(_candidates(position))
    scores = [_telling(board, changed, actions) for board in boards]
    if boards and max(scores) >= _TELLING:
        return boards[int(np.argmax(scores))]
    # Failing that, every action stands alone, and the shorter end of the shape is the planes.
    alone = (Layout(first, "by cell", 0, len(position.mask)) for first in (False, True))
    plain = max((Geometry(layout, position) for layout in alone), key=lambda board: board.cells)
    if not _is_small(plain):
        raise Unsuited(
            f"its grid seems to exceed {layouts.MAX_CELLS:,} cells or {layouts.MAX_PLANES} planes"
        )
    if plain.num_actions <= layouts.MAX_EXTRAS:
        return plain
    raise Unsuited("its actions do not seem to belong to the cells of its observation")


def _candidates(position: Position) -> Iterator[Geometry]:
    for planes_first, order in itertools.product((False, True), layouts.ORDERS):
        board = Geometry(Layout(planes_first, order, 1, 0), position)
        kinds = 1 if order == "by column" else board.num_actions // board.cells
        extras = board.num_actions - kinds * board.on_grid
        if (
            1 <= kinds <= layouts.MAX_KINDS
            and 0 <= extras <= layouts.MAX_EXTRAS
            and _is_small(board)
        ):
            yield Geometry(Layout(planes_first, order, kinds, extras), position)


def _is_small(board: Geometry) -> bool:
    return board.cells <= layouts.MAX_CELLS and board.planes <= layouts.MAX_PLANES


def _telling(board: Geometry, changed: np.ndarray, actions: np.ndarray) -> float:
    changed = changed[:, board.places]
    changed = (changed & ~changed.all(1, keepdims=True)).any(2)  # a clock's plane tells nothing
    readout = board.readout()
    is_own = (actions[:, None] == readout.actions) & (readout.actions < board.on_grid)
    own, elsewhere = changed[:, readout.cells] & is_own, changed.mean(1) * is_own.sum(1)
    return float(np.mean(own.any(1) - np.minimum(elsewhere, 1)))


def _symmetries(env: AECEnv, board: Geometry) -> list[CellSymmetry]:
    symmetries, places = [], board.places[:, 0]
    with contextlib.suppress(ValueError):  # it has none
        for each in find_symmetries(env):
            moved = each.cells.ravel()[board.places]
            cells = np.searchsorted(places, moved[:, 0]).clip(max=board.cells - 1)
            if np.array_equal(moved, board.places[cells]):  # whole cells move, and no plane does
                symmetries.append(CellSymmetry(cells, each.actions))
    return symmetries
