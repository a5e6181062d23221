"""The Gymnasium env in which one learner faces an opponent."""

from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

import mcps_envs
from mcps_agents.play.observations import View, shared_spaces, view
from mcps_agents.rl.opposition import Opposed, seats_to_draw
from mcps_agents.rl.roster import Opponent
from mcps_envs import checks

DEFAULT_OPPONENT = "level3"


class OpponentEnv(Opposed, gymnasium.Env):
    """An AEC env as one learner sees it, with an opponent in every other seat. See docs/rl.md.

    Args:
        env: Any PettingZoo AEC env with discrete actions. It stays reachable as `game`.
        opponent: Any player that a match takes, or a list or a `League` to draw one from.
        seat: The learner's: `"first"`, `"second"`, `"random"`, a number from 0 or an agent's name.
        opening_moves: How many uniformly random moves, by all seats, begin each episode.
    """

    def __init__(
        self,
        env: AECEnv | ParallelEnv,
        opponent: Opponent = DEFAULT_OPPONENT,
        *,
        seat: str | int = "random",
        opening_moves: int = 0,
    ) -> None:
        super().__init__(env, opponent, opening_moves)
        self._seats = seats_to_draw(env, seat)
        self.observation_space, self.action_space = shared_spaces(env, self._seats)
        self.metadata = {"render_modes": [], **getattr(env, "metadata", {})}
        self._mask: np.ndarray | None = None

    @property
    def opponent(self) -> Opponent:
        """The opponent as it was given. Assigning to it is `set_opponent`."""
        return self._opposition.roster.opponent

    @opponent.setter
    def opponent(self, opponent: Opponent) -> None:
        self.set_opponent(opponent)

    def action_masks(self) -> np.ndarray:
        """A bool for each action: whether the learner may take it now."""
        if self._mask is None:
            raise gymnasium.error.ResetNeeded("The game has not begun: call reset() first.")
        return self._mask.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._playing = False
        learner = self._seats[self.np_random.integers(len(self._seats))]
        self._learner, self._seat = learner, self.game.possible_agents.index(learner)
        self._opposition.start([learner], self.np_random, options)
        seen = self._show()
        return seen.observation, seen.info

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._playing:
            raise gymnasium.error.ResetNeeded("No episode is in progress: call reset().")
        reward = self._step(action)[self._learner]
        seen = self._show()
        return seen.observation, reward, seen.terminated, seen.truncated, seen.info

    def _show(self) -> View:
        seen = view(self.game)
        if self._opposition.idle:
            seen = seen._replace(mask=np.ones_like(seen.mask), terminated=False, truncated=False)
        self._mask, self._playing = seen.mask, not (seen.terminated or seen.truncated)
        seen.info.update(action_mask=seen.mask.astype(np.int8), seat=self._seat)
        seen.info.update(opponent=self._opposition.drawn, opponent_name=self._opposition.name)
        return seen


def check_options(game: str, options: Iterable[str], own: list[str]) -> None:
    for name in options:
        checks.one_of("option", name, [*own, *checks.option_names(mcps_envs.GAMES[game])])


def make_env(
    game: str,
    *,
    opponent: Opponent = DEFAULT_OPPONENT,
    seat: str | int = "random",
    opening_moves: int = 0,
    **options: Any,
) -> OpponentEnv:
    """What `gymnasium.make` calls. The other options are the game's."""
    check_options(game, options, checks.option_names(make_env))
    env = mcps_envs.make(game, **options)
    return OpponentEnv(env, opponent, seat=seat, opening_moves=opening_moves)


# `gymnasium.make` looks here to learn that it can add modes such as "rgb_array_list".
make_env.metadata = mcps_envs.GameEnv.metadata  # type: ignore[attr-defined]
