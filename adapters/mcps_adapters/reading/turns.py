"""Stepping an AEC env, in which a finished agent still takes a turn, to leave."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from mcps_adapters.errors import EnvError
from mcps_adapters.reading.layers import base_of, name_of


def is_out(env: AECEnv) -> bool:
    """Whether the game is over for the selected agent."""
    agent = env.agent_selection
    try:
        return not env.agents or env.terminations[agent] or env.truncations[agent]
    except KeyError:
        raise EnvError(
            f"{name_of(env)} gives the turn to {agent!r}, which has left the game or was never in "
            "it: that agent is missing from the env's terminations or truncations."
        ) from None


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
    if isinstance(base := base_of(env), parallel_to_aec_wrapper):
        live_agents(base.env, base.terminations, base.truncations)
    most = len(env.agents)
    while env.agents and is_out(env):
        if (most := most - 1) < 0:
            raise EnvError("A finished agent must leave env.agents when it is stepped with None.")
        yield env.agent_selection
        env.step(None)


def live_agents(env: ParallelEnv, terminations: Mapping, truncations: Mapping) -> list[object]:
    """Those who move next. Many envs keep all their agents at the end, which does no harm."""
    finished = [agent for agent in env.agents if terminations.get(agent) or truncations.get(agent)]
    if 0 < len(finished) < len(env.agents):
        raise EnvError(
            f"{name_of(env)} keeps {finished[0]!r} in env.agents after the game has ended for that "
            "agent. A parallel env must remove it in the step that reports its end."
        )
    return [] if finished else env.agents
