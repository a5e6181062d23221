"""Hooks for an env that cannot be copied: they play its episode again."""

import copy
from typing import Any

import gymnasium

from mcps_adapters.errors import CopyError
from mcps_adapters.python.envs import digest


class Replayable(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Records a Gymnasium env's seed and actions, so that a planner can reach its position.

    The past's chance is replayed from `np_random`, and the planner draws the future's afresh.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._start: dict[str, Any] | None = None
        self._steps: list[tuple[Any, Any]] = []  # each action, and the generator's state before it
        self._seen = 0  # a digest of the last observation

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is None:
            seed = int(self.np_random.integers(2**31))
        start = {"seed": seed, "options": copy.deepcopy(options)}
        observation, info = self.env.reset(seed=seed, options=options)
        self._start, self._steps, self._seen = start, [], digest(observation)
        return observation, info

    def step(self, action: object) -> Any:
        step = copy.deepcopy(action), self.np_random.bit_generator.state
        result = self.env.step(action)
        self._steps.append(step)
        self._seen = digest(result[0])
        return result

    def clone_state(self) -> Any:
        if self._start is None:
            raise ValueError("Replayable has seen no episode. Call reset() after wrapping.")
        return self._start, tuple(self._steps), self._seen

    def restore_state(self, state: tuple) -> None:
        start, steps, seen = state
        observation, _ = self.env.reset(**copy.deepcopy(start))
        bits, step = self.np_random.bit_generator, self.env.step
        for action, generator in steps:
            bits.state = generator
            observation = step(copy.copy(action))[0]
        if digest(observation) != seen:
            raise CopyError(
                "The same seed and actions led to another observation, so Replayable cannot serve "
                "this env. It must draw all its chance from np_random, and keep nothing from "
                "earlier episodes. Put wrappers that do, such as NormalizeObservation, outside it."
            )
        self._start, self._steps, self._seen = start, list(steps), seen
