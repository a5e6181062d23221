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
from mcps_agents.arena.match import play_match
from mcps_agents.arena.results import MatchResult, read_results
from mcps_agents.arena.tournament import play_tournament
from mcps_agents.levels import LEVELS
from mcps_agents.registry import make_agent
from mcps_agents.rl import (
    AgentPolicy,
    OpponentEnv,
    OpponentWrapper,
    PolicyAgent,
    SelfPlayData,
    self_play,
)
from mcps_agents.search.result import Estimate, SearchResult
from mcps_agents.strong import StrongAgent

__all__ = [
    "LEVELS",
    "Agent",
    "AgentPolicy",
    "Estimate",
    "GRAVEAgent",
    "MCPSAgent",
    "MatchResult",
    "OpponentEnv",
    "OpponentWrapper",
    "PolicyAgent",
    "RAVEAgent",
    "RandomAgent",
    "SearchAgent",
    "SearchResult",
    "SelfPlayData",
    "StrongAgent",
    "UCTAgent",
    "make_agent",
    "play_match",
    "play_tournament",
    "read_results",
    "self_play",
]
