"""The levels as players that cost nothing to seat."""

import functools
import threading

import numpy as np

from mcps_agents.agents.registry import make_agent
from mcps_agents.agents.search_agent import SearchAgent


class SharedLevel:
    """Plays as the level does, with a search that all games share.

    Building a search takes longer than a whole game of a low level. A level carries nothing from
    move to move but its generator, so each move gets a seed, and no game depends on another.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.reseed(None)

    def reseed(self, seed: int | None) -> None:
        self._seeds = np.random.default_rng(seed)

    def act(self, env: object) -> int:
        agent = _agent(self.name, threading.get_ident())
        agent.reseed(int(self._seeds.integers(2**63)))
        return agent.act(env)

    def __repr__(self) -> str:
        return self.name


@functools.lru_cache(maxsize=4)
def _agent(name: str, thread: int) -> SearchAgent:
    return make_agent(name)
