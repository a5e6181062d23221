"""A wargame: many weak attackers have a limited time to take an objective from a few defenders.

Action `5 * cell + direction` orders the unit on that cell to hold, or to step N, E, S or W.
"""

import string
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from mcps_envs import checks
from mcps_envs.env import GameEnv
from mcps_envs.game_state import FinishedError
from mcps_envs.games.stones import NO_POINT
from mcps_envs.games.wargame.battlefield import CLASSIC, MOST_HIT_POINTS, SCENARIOS, new_battlefield
from mcps_envs.games.wargame.rules import (
    ATTACKER,
    COVER,
    DIRECTIONS,
    IS_DEFENDER,
    MAX_SIZE,
    MOVES_LEFT,
    NOWHERE,
    OBJECTIVE,
    OPPONENT,
    OWN,
    ROCK,
    RULES,
    deploy,
    destination_code,
    new_game,
)
from mcps_envs.rules import Coding, State, copy_state

if TYPE_CHECKING:
    from mcps_envs.render import Scene


class WargameEnv(GameEnv):
    name = "wargame"

    def __init__(
        self, *, board_size: int = 9, map_seed: int = 0, scenario: str = CLASSIC, **options: Any
    ) -> None:
        size = self.board_size = checks.integer("board_size", board_size, 7, MAX_SIZE)
        map_seed = checks.integer("map_seed", map_seed, 0, 2**64 - 1)
        field = new_battlefield(
            size, map_seed, SCENARIOS[checks.one_of("scenario", scenario, SCENARIOS)]
        )
        # Stored games and ratings name the classic game by its size and its map alone.
        named = {} if scenario == CLASSIC else {"scenario": scenario}
        high = np.ones((size, size, MOVES_LEFT + 1), np.int16)
        high[..., [OWN, OPPONENT]], high[..., MOVES_LEFT] = MOST_HIT_POINTS, field.max_moves
        num_actions = size * size * DIRECTIONS
        codings = {
            "destination": Coding(destination_code, 2 * size * size),
            "exact": Coding(None, num_actions),  # an action is an origin and a destination
        }
        super().__init__(
            RULES,
            new_game(field),
            num_actions,
            spaces.Box(np.zeros_like(high), high, dtype=np.int16),
            {"board_size": size, "map_seed": map_seed, **named},
            codings,
            **options,
        )

    def _first_planes(self) -> np.ndarray:
        return GameEnv.planes(self, self._start, ATTACKER)

    def state_from(self, planes: np.ndarray) -> State:
        terrain = [ROCK, COVER, OBJECTIVE]
        if not np.array_equal(planes[..., terrain], self._first_planes()[..., terrain]):
            raise ValueError("The observation shows another map: check map_seed.")
        if np.any(np.count_nonzero(planes[..., [OWN, OPPONENT, ROCK]], axis=-1) > 1):
            raise ValueError("The observation has a unit on a rock or on another unit.")
        player, state = int(planes[0, 0, IS_DEFENDER]), copy_state(self._start)
        for side, plane in ((player, OWN), (1 - player, OPPONENT)):
            if (
                np.count_nonzero(planes[..., plane])
                > self._start.hit_points[:, side].astype(bool).sum()
            ):
                raise ValueError("The observation has more units than the game starts with.")
            deploy(state, side, planes[..., plane])
        state.player, state.moves_left = player, planes[0, 0, MOVES_LEFT]
        taken = state.hit_points[state.objective, ATTACKER]
        if taken or not state.moves_left or not state.orders.all():
            raise FinishedError
        return state

    def action_cell(self, action: int) -> tuple[int, int] | None:
        cell = int(self._start["destination"][self._check_action(action)])
        return None if cell == NOWHERE else divmod(cell, self.board_size)

    def action_to_text(self, action: int) -> str:
        cell, direction = divmod(self._check_action(action), DIRECTIONS)
        row, column = divmod(cell, self.board_size)
        return f"{string.ascii_lowercase[column]}{self.board_size - row}{'HNESW'[direction]}"

    def scene(self) -> "Scene":
        from mcps_envs.render import Piece, Scene

        size, state = self.board_size, self._state
        kinds = {ROCK: "rock", COVER: "cover", OBJECTIVE: "objective"}
        return Scene(
            grid="squares",
            columns=list(string.ascii_lowercase[:size]),
            rows=[str(size - row) for row in range(size)],
            pieces={
                divmod(cell, size): Piece(side, int(state["hit_points"][cell, side]))
                for cell, side in np.argwhere(state["hit_points"]).tolist()
            },
            terrain={
                (row, column): kind
                for plane, kind in kinds.items()
                for row, column in np.argwhere(self._first_planes()[..., plane]).tolist()
            },
            last_move=None
            if state["last_move"] == NO_POINT
            else divmod(int(state["last_move"]), size),
            caption=f"Moves left: {state['moves_left']}",
        )
