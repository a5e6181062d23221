"""Stepping an AEC env, in which a finished agent still takes a turn, to leave."""

from collections.abc import Collection, Iterator
from typing import Any

from pettingzoo import AECEnv

from mcps_adapters.errors import EnvError


def is_out(env: AECEnv) -> bool:
    """Whether the game is over for the selected agent."""
    agent = env.agent_selection
    return not env.agents or env.terminations[agent] or env.truncations[agent]


def is_over(env: AECEnv) -> bool:
    return all(env.terminations[agent] or env.truncations[agent] for agent in env.agents)


def play(env: AECEnv, action: object, wait_for: Collection[Any] | None = None) -> dict[Any, float]:
    """Step the env, let finished agents leave, and return what each agent gained by the move.

    At the end of the game they all stay, or with `wait_for` they leave until one of those is next.
    """
    env.step(action)
    gains = dict(env.rewards) if action is not None and any(env.rewards.values()) else {}
    if is_out(env):  # seldom, and playouts are faster for not asking further
        for agent in departures(env):
            if is_over(env) if wait_for is None else agent in wait_for:
                break
    return gains


def departures(env: AECEnv) -> Iterator[Any]:
    """Each finished agent whose turn comes next. It leaves when the next one is asked for."""
    most = len(env.agents)
    while env.agents and is_out(env):
        if (most := most - 1) < 0:
            raise EnvError("A finished agent must leave env.agents when it is stepped with None.")
        yield env.agent_selection
        env.step(None)
