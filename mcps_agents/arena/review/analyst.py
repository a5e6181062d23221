"""The searches that a review judges by: its agent's, made exact where a position is small."""

import dataclasses
import math

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.agents.strong import StrongAgent
from mcps_agents.play.naming import short_name
from mcps_agents.play.session import Session
from mcps_agents.players.named import make_player
from mcps_agents.search.alphabeta.exhaustive import Exhaustive
from mcps_agents.search.result import SearchResult
from mcps_agents.search.searcher import DEFAULT_PLAYOUTS


def make_judge(player: object) -> SearchAgent:
    """The search agent that a user names, set to say what moves are worth."""
    agent = make_player(player)
    if not isinstance(agent, SearchAgent):
        raise ValueError(f"{short_name(player)!r} is no search agent, so it values no moves.")
    # Once a game is decided, `strong` would turn to another aim, and offer a pass as the best move.
    if isinstance(agent, StrongAgent) and "wind_down" not in agent.searcher.options.given:
        agent.wind_down = False
    return agent


class Analyst:
    """It keeps its solver from one search to the next, so all must be of the same game."""

    def __init__(self, agent: SearchAgent) -> None:
        self.agent = agent
        self._exhaustive: Exhaustive | None = None

    def search(self, session: Session, seed: int, share: float = 1) -> SearchResult:
        """Search with a share of the agent's budget."""
        agent = self.agent
        playouts = agent.playouts or (None if agent.seconds else DEFAULT_PLAYOUTS)
        playouts = playouts and math.ceil(share * playouts)
        seconds = agent.seconds and share * agent.seconds
        agent.reseed(seed)
        found = agent.search(session.env, playouts=playouts, seconds=seconds)
        return session.numbered(self._solved(session, found))

    def _solved(self, session: Session, found: SearchResult) -> SearchResult:
        """Put a forced win or loss in place of the search's estimate, if one can be found.

        An agent without `solver` is left to its own judgement. With a discount, a win has no
        fixed value.
        """
        agent = self.agent
        if found.proven or not (found.compiled and agent.solver and agent.discount == 1):
            return found
        root = agent.searcher.open(session.env)
        self._exhaustive = self._exhaustive or Exhaustive(root)
        best, *_ = line = found.principal_variation
        if (solution := self._exhaustive.solve(root, best)) is None:
            return found
        if solution.value > 0 and solution.action != best:
            line = (solution.action,)
        return dataclasses.replace(
            found, value=solution.value, proven=True, principal_variation=line
        )
