"""The searches that a review judges by: its agent's, made exact where a position is small."""

import dataclasses
import math

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.play.session import Session
from mcps_agents.search.alphabeta.exhaustive import Exhaustive
from mcps_agents.search.result import SearchResult
from mcps_agents.search.searcher import DEFAULT_PLAYOUTS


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
