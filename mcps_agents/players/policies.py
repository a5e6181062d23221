"""From a policy, which sees an observation and a mask, to an agent."""

import inspect
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.reading.moves import mover_space
from mcps_adapters.views import stack
from mcps_agents.play.observations import discrete, view
from mcps_envs import checks

Policy = Callable[[Any, np.ndarray], Any]


class PolicyAgent:
    """An agent that plays `policy(observation, mask)`.

    The policy sees what it would as the learner in `OpponentEnv`: the observation and the bool
    array of `action_masks()`.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = _checked(policy, "observation", "mask")

    def reseed(self, seed: int | None) -> None:
        """Pass the seed on, if the policy has a `reseed`."""
        if hasattr(self.policy, "reseed"):
            self.policy.reseed(seed)

    def act(self, env: AECEnv) -> int:
        if not isinstance(env, AECEnv):
            raise TypeError(f"A policy needs an AEC env to observe, not {type(env).__name__}.")
        space, seen = discrete(mover_space(env)), view(env)
        self._number_from(int(space.start))
        choice = self.choose(seen.observation, seen.mask.copy())
        try:
            action = operator.index(choice)
        except TypeError:
            raise TypeError(f"A policy must return one integer action, not {choice!r}.") from None
        # Most envs would score an illegal move as a loss, which hides a broken opponent.
        index = action - space.start
        if not (0 <= index < len(seen.mask) and seen.mask[index]):
            raise _forbidden(action)
        return action

    def choose(self, observation: object, mask: np.ndarray) -> Any:
        return self.policy(observation, mask)

    def _number_from(self, first_action: int) -> None:
        """A user's function knows where the actions start, but a network must be told."""


class BatchPolicy(PolicyAgent):
    """An agent that plays `function(observations, masks)`, which gives an action for each row.

    The vector env, a match and a rating call it once for all their games, and never copy it.
    """

    def __init__(self, function: Policy) -> None:
        self.policy = _checked(function, "observations", "masks")

    def choose(self, observation: object, mask: np.ndarray) -> Any:
        return self.choose_batch(stack([observation]), mask[None])[0]

    def choose_legal(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """A legal action for each row, in a game whose actions count from 0."""
        actions = self.choose_batch(observations, masks.copy())
        is_legal = (actions >= 0) & (actions < masks.shape[1])
        is_legal[is_legal] = masks[is_legal.nonzero()[0], actions[is_legal]]
        if not is_legal.all():
            raise _forbidden(actions[is_legal.argmin()])
        return actions

    def choose_batch(self, observations: object, masks: np.ndarray) -> np.ndarray:
        rows, answer = len(masks), self.policy(observations, masks)
        return checks.integers("What the policy returns", answer, rows)


def _checked(policy: Policy, *arguments: str) -> Policy:
    try:
        with suppress(ValueError):  # native code may have no signature
            inspect.signature(policy).bind(*arguments)
    except TypeError as error:
        raise TypeError(f"A policy is a function of ({', '.join(arguments)}): {error}.") from None
    return policy


def _forbidden(action: int) -> ValueError:
    return ValueError(f"The policy chose action {action}, which its mask forbids.")
