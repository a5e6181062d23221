"""Judging a position by what a waiting player observes, where the mover's observation is dear.

Many AEC envs work out an action mask only for the mover, and that mask can be nearly all of a
step's cost. Most positions of a search are only valued and never moved from, so they need none.
"""

import time
from typing import Any

import numpy as np

from mcps_adapters.python.envs import AECSimulator, digest
from mcps_adapters.python.game import SteppedGame
from mcps_adapters.reading.moves import without_mask
from mcps_adapters.root import Root
from mcps_envs.rules import GAME_OVER

_STEPS, _SECONDS = 200, 1.0  # of the experiment, at most
_COPY_SECONDS = 3e-4  # about what the planner adds to each step
_GAIN = 2  # how many times as dear as all the rest the mover's observation must be


class GlancingGame(SteppedGame):
    """Below the root, `frame.legal` stays empty until the position is observed."""

    def glance_suffices(self) -> bool:
        """After chance it may not, as only the mover need be shown a roll that limits the moves."""
        return self._is_certain()

    def observe(self) -> Any:
        super()._describe(self.frame.player)
        return super().observe()

    def _describe(self, player: int) -> None:
        if self._moves:
            self.frame.player, self._legal[:] = player, self._none_legal
        else:
            super()._describe(player)

    def _outcome(self) -> int:
        return digest(glance(self)) if self.glance_suffices() else super()._outcome()


def glance(game: SteppedGame) -> Any:
    """What the player in the seat after the mover's observes, of those who are still playing."""
    simulator: Any = game.at_hand()
    env, players = simulator.env, simulator.num_players
    seats = ((simulator.player + 1 + later) % players for later in range(players))
    seat = next(each for each in seats if env.possible_agents[each] in env.agents)
    return without_mask(simulator.view(seat))


def can_glance(root: Root) -> bool:
    simulator = getattr(root, "simulator", None)
    return type(simulator) is AECSimulator and simulator.num_players > 1


def should_glance(game: Any, rng: np.random.Generator) -> bool:
    """Whether in random games a glance is far cheaper than an observation, and tells as much.

    The game must be a `GlancingGame`.
    """
    cheap, dear, seen = 0.0, 0.0, set[tuple[int, int, int]]()
    with game.searching():
        game.restart()
        for _ in range(_STEPS):
            began, simulator = time.thread_time(), game.at_hand()
            simulator.step(int(rng.choice(simulator.legal_actions())))
            if simulator.player == GAME_OVER:
                game.restart()
                continue
            glanced, middle = digest(glance(game)), time.thread_time()
            seen.add((simulator.player, glanced, digest(simulator.observe())))
            observing = time.thread_time() - middle
            saved = observing if game.glance_suffices() else 0.0
            cheap, dear = cheap + middle - began + _COPY_SECONDS + observing - saved, dear + saved
            if cheap + dear > _SECONDS:
                break
    return dear > _GAIN * cheap and len({each[:2] for each in seen}) == len(seen)
