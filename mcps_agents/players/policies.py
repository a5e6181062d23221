"""From a policy, which sees an observation and a mask, to an agent, and back."""

import copy
import inspect
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.reading.moves import mover_space
from mcps_adapters.views import stack
from mcps_agents.agents.alphabeta import AlphaBetaAgent
from mcps_agents.agents.policy import PatternAgent
from mcps_agents.agents.search_agent import Agent, RandomAgent, SearchAgent
from mcps_agents.play.observations import discrete, view
from mcps_agents.players.named import ENGINE_TIMEOUT, agent_or_policy
from mcps_envs import GameEnv, checks
from mcps_envs.game_state import FinishedError

BUILT_IN = (SearchAgent, AlphaBetaAgent, PatternAgent, RandomAgent)
Player = Agent | str | Callable[..., Any]


class PolicyAgent:
    """An agent that plays `policy(observation, mask)`.

    The policy sees what it would as the learner in `OpponentEnv`: the observation and the bool
    array of `action_masks()`.
    """

    def __init__(self, policy: Callable[[Any, np.ndarray], Any]) -> None:
        self.policy = _checked(policy, "observation", "mask")

    def reseed(self, seed: int | None) -> None:
        """Pass the seed on, if the policy has a `reseed`."""
        _reseed(self.policy, seed)

    def act(self, env: Any) -> int:
        if not isinstance(env, AECEnv):
            raise TypeError(f"A policy needs an AEC env to observe, not {type(env).__name__}.")
        space, seen = discrete(mover_space(env)), view(env)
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

    def choose(self, observation: Any, mask: np.ndarray) -> Any:
        return self.policy(observation, mask)


class BatchPolicy(PolicyAgent):
    """An agent that plays `function(observations, masks)`, which gives an action for each row.

    `OpponentVectorEnv` calls it once for all its positions. Elsewhere it gets batches of one.
    """

    def __init__(self, function: Callable[[Any, np.ndarray], Any]) -> None:
        self.policy = _checked(function, "observations", "masks")

    def choose(self, observation: Any, mask: np.ndarray) -> Any:
        return self.choose_batch(stack([observation]), mask[None])[0]

    def choose_legal(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """A legal action for each row, in a game whose actions count from 0."""
        actions = self.choose_batch(observations, masks.copy())
        is_legal = (actions >= 0) & (actions < masks.shape[1])
        is_legal[is_legal] = masks[is_legal.nonzero()[0], actions[is_legal]]
        if not is_legal.all():
            raise _forbidden(actions[is_legal.argmin()])
        return actions

    def choose_batch(self, observations: Any, masks: np.ndarray) -> np.ndarray:
        rows, answer = len(masks), self.policy(observations, masks)
        return checks.integers("What the policy returns", answer, rows)


class AgentPolicy:
    """An agent as a `policy(observation, mask)`, for frameworks whose policies never see the env.

    `env` says which game of `mcps_envs` is played, and is left as it is.
    """

    def __init__(self, agent: Player, env: Any) -> None:
        game = getattr(env, "unwrapped", env)
        while not isinstance(game, GameEnv) and isinstance(getattr(game, "game", None), AECEnv):
            game = game.game.unwrapped  # inside an env with an opponent
        if not isinstance(game, GameEnv):
            raise TypeError(f"Only a game of mcps_envs can be played from observations: {env!r}.")
        self.agent, self._game = own_agent(agent), copy.deepcopy(game)

    def reseed(self, seed: int | None) -> None:
        _reseed(self.agent, seed)

    def __call__(self, observation: Any, mask: Any) -> int:
        try:
            self._game.load_observation({"observation": observation, "action_mask": mask})
        except FinishedError:
            if np.all(mask):  # an opponent ended the game before the learner's first move
                return 0
            raise
        return self.agent.act(self._game)


def _checked(policy: Any, *arguments: str) -> Any:
    try:
        with suppress(ValueError):  # native code may have no signature
            inspect.signature(policy).bind(*arguments)
    except TypeError as error:
        raise TypeError(f"A policy is a function of ({', '.join(arguments)}): {error}.") from None
    return policy


def _forbidden(action: int) -> ValueError:
    return ValueError(f"The policy chose action {action}, which its mask forbids.")


def _reseed(player: Any, seed: int | None) -> None:
    if hasattr(player, "reseed"):
        player.reseed(seed)


def make_player(player: Any, engine_timeout: float = ENGINE_TIMEOUT) -> Agent:
    """An agent from its text, a list of moves, a factory, a policy, or the agent itself."""
    made = agent_or_policy(player, engine_timeout)
    return made if hasattr(made, "act") else PolicyAgent(made)


def own_agent(player: Any) -> Any:
    """As `make_player`, but a built-in agent is a private copy.

    Envs that shared a search would draw on one generator, and so change each other's games. A
    user's agent is not copied, as it may hold a network that is still learning.
    """
    agent = make_player(player)
    return copy.deepcopy(agent) if isinstance(agent, BUILT_IN) else agent
