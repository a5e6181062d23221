# The public names. `__init__.py` reads this file, and imports each when it is first used.

from . import rl as rl
from .agents import Agent, RandomAgent, SearchAgent
from .alphabeta import AlphaBetaAgent, AlphaBetaResult
from .arena.match import play_match
from .arena.results import MatchResult, TournamentResult
from .arena.scoreboard import read_results
from .arena.tournament import play_tournament
from .learning.run import learn
from .levels import LEVELS
from .rating.play import rate
from .rating.result import Rating
from .registry import make_agent
from .reviewing.result import Review
from .reviewing.run import review
from .rl import (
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
from .search.result import Estimate, SearchResult
from .strong import StrongAgent
from .variants import (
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
