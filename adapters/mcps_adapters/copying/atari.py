"""Atari's sticky actions, drawn from the planner's dice.

The emulator keeps their generator and the last action out of its saved states, so playouts could
neither be seeded nor repeated. The planner's own emulator has them off, and gets them from here.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ale_py.env import AtariEnv

_STICKINESS = "repeat_action_probability"


class StickyEmulator:
    """In each frame, the last frame's action may be repeated instead of the one that is given."""

    def __init__(self, env: "AtariEnv", probability: float) -> None:
        self._env, self._ale, self._probability = env, env.ale, probability

    def act(self, *action: float) -> float:
        # The real emulator does not tell its last action, so none sticks in the very first frame.
        last = vars(self._env).get("_last_frames_action")
        if last is None or self._env.np_random.random() >= self._probability:
            self._env._last_frames_action = last = action
        return self._ale.act(*last)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ale, name)

    def __reduce__(self) -> Any:
        raise TypeError("An emulator cannot be copied.")


def start_atari(second: "AtariEnv", real: "AtariEnv") -> None:
    second.ale.setFloat(_STICKINESS, 0.0)
    second.reset(seed=0)  # only a seeded reset takes up the settings
    second.step(0)  # until it has played a frame, it restores the states of some games wrongly
    if probability := real.ale.getFloat(_STICKINESS):
        second.ale = StickyEmulator(second, probability)
