"""Monte Carlo Permutation Search and its relatives, for PettingZoo and Gymnasium envs."""

from mcps_agents.agents import Agent, RandomAgent, SearchAgent
from mcps_agents.alphabeta import AlphaBetaAgent, AlphaBetaResult
from mcps_agents.arena.match import play_match
from mcps_agents.arena.results import MatchResult, TournamentResult
from mcps_agents.arena.scoreboard import read_results
from mcps_agents.arena.tournament import play_tournament
from mcps_agents.learning.run import learn
from mcps_agents.levels import LEVELS
from mcps_agents.rating.play import rate
from mcps_agents.rating.result import Rating
from mcps_agents.registry import make_agent
from mcps_agents.reviewing.result import Review
from mcps_agents.reviewing.run import review
from mcps_agents.rl import (
    AgentPolicy,
    BatchPolicy,
    OpponentEnv,
    OpponentVectorEnv,
    OpponentWrapper,
    ParallelOpponentWrapper,
    PolicyAgent,
    SelfPlayData,
    iter_self_play,
    self_play,
)
from mcps_agents.search.result import Estimate, SearchResult
from mcps_agents.strong import StrongAgent
from mcps_agents.variants import (
    FlatAgent,
    GRAVEAgent,
    GreedyAgent,
    GumbelAgent,
    MCPSAgent,
    PUCTAgent,
    RAVEAgent,
    UCTAgent,
)

__all__ = [
    "LEVELS",
    "Agent",
    "AgentPolicy",
    "AlphaBetaAgent",
    "AlphaBetaResult",
    "BatchPolicy",
    "Estimate",
    "FlatAgent",
    "GRAVEAgent",
    "GreedyAgent",
    "GumbelAgent",
    "MCPSAgent",
    "MatchResult",
    "OpponentEnv",
    "OpponentVectorEnv",
    "OpponentWrapper",
    "PUCTAgent",
    "ParallelOpponentWrapper",
    "PolicyAgent",
    "RAVEAgent",
    "RandomAgent",
    "Rating",
    "Review",
    "SearchAgent",
    "SearchResult",
    "SelfPlayData",
    "StrongAgent",
    "TournamentResult",
    "UCTAgent",
    "iter_self_play",
    "learn",
    "make_agent",
    "play_match",
    "play_tournament",
    "rate",
    "read_results",
    "review",
    "self_play",
]
