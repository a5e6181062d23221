"""Seating a player for one game of a match."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from mcps_agents.agents.base import Agent
from mcps_agents.players.named import ENGINE_TIMEOUT, make_player


def _close(agent: Any) -> None:
    try:
        agent.close()
    except Exception as error:  # the game is over, and its result must not be lost
        warnings.warn(f"A player's close() raised {error!r}.", stacklevel=1)


@contextmanager
def seated(
    player: Any, env: Any, seed: int | None, engine_timeout: float = ENGINE_TIMEOUT
) -> Iterator[Agent]:
    """The player's agent, ready for one game. `reseed`, `prepare` and `close` are optional."""
    agent = make_player(player, engine_timeout)
    with ExitStack() as stack:
        if hasattr(agent, "close"):
            stack.callback(_close, agent)
        if hasattr(agent, "reseed") and seed is not None:
            agent.reseed(seed)
        if hasattr(agent, "prepare"):
            agent.prepare(env)
        yield agent
