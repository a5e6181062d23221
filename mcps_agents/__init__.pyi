# The public names. `__init__.py` reads this file, and imports each when it is first used.

from .agents.alphabeta import AlphaBetaAgent, AlphaBetaResult
from .agents.base import Agent
from .agents.levels import LEVELS
from .agents.presets import (
    FlatAgent,
    GRAVEAgent,
    GreedyAgent,
    GumbelAgent,
    MCPSAgent,
    PUCTAgent,
    RAVEAgent,
    UCTAgent,
)
from .agents.random import RandomAgent
from .agents.registry import make_agent
from .agents.search_agent import SearchAgent
from .agents.strong import StrongAgent
from .arena.match import play_match
from .arena.rating.play import rate
from .arena.rating.result import Rating
from .arena.reading import read_results
from .arena.results import MatchResult, TournamentResult
from .arena.review.result import Review
from .arena.review.run import review
from .arena.tournament import play_tournament
from .learning.exploiting import Exploitation, exploit
from .learning.responses.result import LearnedResponse
from .learning.run import learn
from .learning.self_play.run import SelfPlayData, iter_self_play, self_play
from .players.agent_policy import AgentPolicy
from .players.checkpoint import Checkpoint
from .players.policies import BatchPolicy, PolicyAgent
from .players.spiel_bot import make_bot
from .players.text.player import TextPlayer
from .rl.env import OpponentEnv
from .rl.league import League
from .rl.text import TextOpponentEnv
from .rl.vector.env import OpponentVectorEnv
from .rl.wrapper import OpponentWrapper, ParallelOpponentWrapper
from .search.result import Estimate, SearchResult

__all__ = [
    "LEVELS",
    "Agent",
    "AgentPolicy",
    "AlphaBetaAgent",
    "AlphaBetaResult",
    "BatchPolicy",
    "Checkpoint",
    "Estimate",
    "Exploitation",
    "FlatAgent",
    "GRAVEAgent",
    "GreedyAgent",
    "GumbelAgent",
    "League",
    "LearnedResponse",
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
    "TextOpponentEnv",
    "TextPlayer",
    "TournamentResult",
    "UCTAgent",
    "exploit",
    "iter_self_play",
    "learn",
    "make_agent",
    "make_bot",
    "play_match",
    "play_tournament",
    "rate",
    "read_results",
    "review",
    "self_play",
]
