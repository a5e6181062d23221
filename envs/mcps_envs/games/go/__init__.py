"""Go as an env, which adds positional superko to the rules."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mcps_envs import checks
from mcps_envs.games import stones, tunings
from mcps_envs.games.go.chains import reach_at
from mcps_envs.games.go.endgame import wind_down
from mcps_envs.games.go.features import FEATURES
from mcps_envs.games.go.knowledge import informed_move, rate_moves
from mcps_envs.games.go.playout import finish
from mcps_envs.games.go.rules import (
    black_lead,
    legal_moves,
    narrow,
    new_game,
    play,
    random_move,
    set_up,
)
from mcps_envs.games.stones import NO_POINT, StoneEnv, check_size, draw_planes, stone_planes
from mcps_envs.native.bitboards import count, nth_point, read, single, some
from mcps_envs.native.compiler import compile_for, entry, kernel
from mcps_envs.native.random import Random
from mcps_envs.native.structs import on_stack
from mcps_envs.native.vectors import store, where
from mcps_envs.rules import GAME_OVER, NO_REFEREE, Knowledge, Referee, Rules, State

KO, PASSED = 3, 4  # the observation's planes after those of every stone game


@entry
def _forbid_repeats(base: np.ndarray, history: np.ndarray, turn: int, mask: np.ndarray) -> None:
    """Enter the position in `history`, and clear the moves that would bring an earlier one back."""
    state = base[0]
    for side in range(2):
        store(history[turn].stones, side, read(state.stones, side))
        most = history[turn - 1].most_stones[side] if turn else 0
        history[turn].most_stones[side] = max(most, count(read(state.stones, side)))
    if state.player == GAME_OVER:
        return
    mine, theirs = read(state.stones, state.player), read(state.stones, 1 - state.player)
    # The earlier board must have more of the mover's stones, which is rare without a capture.
    for earlier in range(turn - 1, -1, -1):
        if history[earlier].most_stones[state.player] <= count(mine):
            return
        stone = read(history[earlier].stones, state.player) ^ mine
        if some(stone & mine) or count(stone) != 1:
            continue
        point, left = nth_point(stone, 0), theirs
        for side in range(4):
            neighbour = reach_at(state, 1 - state.player, state.neighbours[point, side])
            left &= ~(neighbour & read(state.atari, 0))
        if not some(left ^ read(history[earlier].stones, 1 - state.player)):
            mask[point] = 0


@kernel
def observe(state: State, player: int, planes: np.ndarray) -> None:
    own, opponent, is_white = stone_planes(state, player)
    passed = where(state.passes > 0, read(state.points, 0), 0)
    draw_planes((own, opponent, is_white, single(own, state.ko), passed), planes)


@kernel
def key(state: State) -> np.uint64:
    return stones.key(state) + np.uint64(4 * state.ko + state.passes)


RULES = Rules(
    legal_moves=legal_moves,
    play=play,
    random_move=random_move,
    finish=finish,
    narrow=narrow,
    observe=observe,
    key=key,
    max_return=1,
    knowledge=Knowledge(
        random_move=informed_move,
        rate_moves=rate_moves,
        wind_down=wind_down,
        tuning=tunings.GO,
        features=FEATURES,
    ),
)
_advance, _RANDOM = RULES.advance, Random._numba_type_


@entry
def _advance_with_superko(
    base: np.ndarray, history: np.ndarray, turn: np.ndarray, mask: np.ndarray, action: int
) -> tuple[int, bool]:
    """`turn[0]` counts the moves since the last negative action, with which a game begins."""
    outcome = _advance(base, on_stack(_RANDOM), mask, base[0].board_size ** 2 + 1, action)
    turn[0] = turn[0] + 1 if action >= 0 else 0
    _forbid_repeats(base, history, turn[0], mask)
    return outcome


class GoEnv(StoneEnv):
    name = "go"
    extra_move = "pass"
    num_planes = 5
    compiled_attributes = StoneEnv.compiled_attributes | {"_history"}

    def __init__(
        self,
        *,
        board_size: int = 9,
        komi: float = 7.5,
        ko: str = "positional",
        max_moves: int | None = None,
        **options: Any,
    ) -> None:
        size = check_size(board_size)
        komi = checks.number("komi", komi, -1000, 1000)
        ko = checks.one_of("ko", ko, ("positional", "simple"))
        cap = checks.integer("max_moves", 4 * size**2 if max_moves is None else max_moves, 1, 10**5)
        start = new_game(size, komi, cap)
        super().__init__(RULES, start, True, {"komi": komi, "ko": ko, "max_moves": cap}, **options)
        row = [("stones", np.uint64, start.stones.shape), ("most_stones", np.int64, (2,))]
        self._history = np.zeros(cap + 1, row)

    def score(self) -> float:
        """Black's lead by area after komi, with every stone on the board counted as alive."""
        self._require_reset()
        return black_lead(self._state)

    def state_from(self, planes: np.ndarray) -> State:
        state = super().state_from(planes)
        state.ko = next(iter(np.flatnonzero(planes[..., KO])), NO_POINT)
        state.passes = planes[0, 0, PASSED]
        return state

    def _referee(self, turn: int) -> Referee:
        is_positional = self.settings["ko"] == "positional"
        return Referee(_forbid_repeats, self._history, turn) if is_positional else NO_REFEREE

    def _set_up(self, state: State, black: np.ndarray, white: np.ndarray, player: int) -> None:
        set_up(state, black, white, player, NO_POINT)

    @functools.cached_property
    def _step(self) -> Callable[[int], tuple[int, bool]]:
        if self.settings["ko"] != "positional":
            return super()._step
        fixed = self._state.base, self._history, np.zeros(1, np.int64), self._flags
        return functools.partial(compile_for(_advance_with_superko, *fixed, 0).call, *fixed)
