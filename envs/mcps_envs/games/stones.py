"""What the games of black and white stones on a square grid of points have in common."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from gymnasium import spaces

from mcps_envs import checks
from mcps_envs.env import GameEnv
from mcps_envs.native.bitboards import (
    Bitboard,
    backward,
    forward,
    pack,
    read,
    to_planes,
    unpack,
    word,
    words_for,
)
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import hash_of, mix
from mcps_envs.native.vectors import where
from mcps_envs.rules import GAME_OVER, Rules, State, copy_state, new_state

if TYPE_CHECKING:
    from mcps_envs.render import Scene

NO_POINT = -1
OWN, OPPONENT, IS_WHITE = range(3)  # the observation's first planes


def check_size(board_size: int) -> int:
    return checks.integer("board_size", board_size, 2, 19)


def new_board(size: int, bitboards: Mapping[str, tuple[int, ...]], **fields: object) -> State:
    """An empty board's state, with more bitboards (name to leading shape) and more fields."""
    words = words_for(size * size)
    shapes = {"stones": (2,), "points": (), "has_west": (), "has_east": (), **bitboards}
    boards = {name: (np.uint64, (*shape, words)) for name, shape in shapes.items()}
    state = new_state(
        2, **boards, **fields, board_size=np.int64, moves=np.int64, last_move=np.int64
    )
    grid = np.arange(size * size).reshape(size, size)
    state.board_size, state.last_move = size, NO_POINT
    state.points = pack(grid, words)
    state.has_west = pack(grid[:, 1:], words)
    state.has_east = pack(grid[:, :-1], words)
    return state


@kernel
def east(state: State, board: Bitboard) -> Bitboard:
    return forward(board, 1) & read(state.has_west, 0)


@kernel
def west(state: State, board: Bitboard) -> Bitboard:
    return backward(board, 1) & read(state.has_east, 0)


@kernel
def empty_points(state: State) -> Bitboard:
    return read(state.points, 0) & ~(read(state.stones, 0) | read(state.stones, 1))


@kernel
def win(state: State, winner: int) -> None:
    state.rewards[winner], state.rewards[1 - winner] = 1.0, -1.0
    state.player = GAME_OVER


@kernel
def key(state: State) -> np.uint64:
    return mix(hash_of(state.stones[0])) + hash_of(state.stones[1])


@kernel
def _holds(state: State, player: int, point: int) -> int:
    return np.int64(state.stones[player, point >> 6] >> np.uint64(point & 63)) & 1  # type: ignore[return-value]


@entry
def stone_at(state: State, point: int) -> int:
    """Whose stone is on `point` of a Hex or Go board: 0, 1, or -1 if it is empty or no point."""
    if not 0 <= point < state.board_size * state.board_size:
        return -1
    return _holds(state, 0, point) + 2 * _holds(state, 1, point) - 1


@kernel
def stone_planes(state: State, player: int) -> tuple[Bitboard, Bitboard, Bitboard]:
    """The planes `OWN`, `OPPONENT` and `IS_WHITE`."""
    is_white = where(player == 1, read(state.points, 0), 0)
    return read(state.stones, player), read(state.stones, 1 - player), is_white


@kernel
def draw_planes(boards: tuple[Bitboard, ...], planes: np.ndarray) -> None:
    size, _, depth = planes.shape
    if depth == len(boards):
        to_planes(boards, planes)
        return
    for plane in range(min(depth, len(boards))):  # a subclass has changed `num_planes`
        for point in range(size * size):
            bit = word(boards[plane], point >> 6) >> np.uint64(point & 63)
            planes[point // size, point % size, plane] = bit & np.uint64(1)


@kernel
def observe(state: State, player: int, planes: np.ndarray) -> None:
    draw_planes(stone_planes(state, player), planes)


class StoneEnv(GameEnv):
    """Action `row * N + column` places a stone. Go's notation, unless a game has its own."""

    num_planes: ClassVar[int] = 3
    _grid: ClassVar[Any] = "lines"
    extra_move: ClassVar[str]
    """The name of action `N * N`, in a game that has one."""

    def __init__(
        self, rules: Rules, start: State, extra: bool, settings: Mapping[str, Any], **options: Any
    ) -> None:
        size = self.board_size = int(start["board_size"])
        planes = spaces.Box(0, 1, (size, size, self.num_planes), np.int8)
        settings = {"board_size": size, **settings}
        super().__init__(rules, start, size * size + extra, planes, settings, **options)

    def state_from(self, planes: np.ndarray) -> State:
        if np.any(planes[..., OWN] & planes[..., OPPONENT]):
            raise ValueError("The observation has two stones on one point.")
        player, state = int(planes[0, 0, IS_WHITE]), copy_state(self._start)
        sides = (OPPONENT, OWN) if player else (OWN, OPPONENT)
        black, white = (np.flatnonzero(planes[..., side]) for side in sides)
        self._set_up(state, black, white, player)
        return state

    def _set_up(self, state: State, black: np.ndarray, white: np.ndarray, player: int) -> None:
        """Put stones on an empty board, with `player` to move."""
        raise NotImplementedError

    def _labels(self) -> tuple[list[str], list[str]]:
        """The names of the columns, and of the rows from the top."""
        size = self.board_size
        return list("ABCDEFGHJKLMNOPQRST"[:size]), [str(size - row) for row in range(size)]

    def action_cell(self, action: int) -> tuple[int, int] | None:
        row, column = divmod(self._check_action(action), self.board_size)
        return (row, column) if row < self.board_size else None

    def action_to_text(self, action: int) -> str:
        cell, (columns, rows) = self.action_cell(action), self._labels()
        return self.extra_move if cell is None else columns[cell[1]] + rows[cell[0]]

    def scene(self) -> "Scene":
        from mcps_envs.render import Piece, Scene

        columns, rows = self._labels()
        last = int(self._state["last_move"])
        return Scene(
            grid=self._grid,
            columns=columns,
            rows=rows,
            pieces={
                divmod(int(point), self.board_size): Piece(player)
                for player in (0, 1)
                for point in unpack(self._state["stones"][player])
            },
            last_move=None if last == NO_POINT else self.action_cell(last),
        )
