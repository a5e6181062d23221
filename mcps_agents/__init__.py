"""Monte Carlo Permutation Search and its relatives, for PettingZoo and Gymnasium envs."""

from mcps_agents.agents import (
    Agent,
    GRAVEAgent,
    MCPSAgent,
    RandomAgent,
    RAVEAgent,
    SearchAgent,
    UCTAgent,
)
from mcps_agents.registry import make_agent
from mcps_agents.search.result import Estimate, SearchResult

__all__ = [
    "Agent",
    "Estimate",
    "GRAVEAgent",
    "MCPSAgent",
    "RAVEAgent",
    "RandomAgent",
    "SearchAgent",
    "SearchResult",
    "UCTAgent",
    "make_agent",
]
