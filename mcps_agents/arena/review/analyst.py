"""The searches that a review judges by: its agent's, made exact where a position is small."""

import dataclasses
import math

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.agents.strong import StrongAgent
from mcps_agents.play.naming import short_name
from mcps_agents.play.session import Session
from mcps_agents.players.named import make_player
from mcps_agents.search.alphabeta.exhaustive import Exhaustive
from mcps_agents.search.alphabeta.planner import SelectiveAlphaBeta
from mcps_agents.search.best_first.planner import BestFirst
from mcps_agents.search.extensions.evaluation.options import model_of
from mcps_agents.search.result import SearchResult
from mcps_agents.search.tree_planner import TreePlanner

_FEWEST = 100  # playouts that a share of the budget has, if the whole has as many
# For an agent with no budget. These take about as long in a compiled game.
_PLAIN_PLAYOUTS, _GUIDED_PLAYOUTS, _MOVES = 3_000, 600, 60_000


def make_judge(player: object) -> SearchAgent:
    """The search agent that a user names, set to say what moves are worth."""
    agent = make_player(player)
    if not isinstance(agent, SearchAgent):
        raise ValueError(f"{short_name(player)!r} is no search agent, so it values no moves.")
    # Once a game is decided, `strong` would turn to another aim, and offer a pass as the best move.
    if isinstance(agent, StrongAgent) and "wind_down" not in agent.searcher.options.given:
        agent.wind_down = False
    return agent


def default_playouts(agent: SearchAgent, session: Session) -> int:
    """A network makes each playout tell more. Alpha-beta and best-first search count moves."""
    searcher = agent.searcher
    planner = searcher.decide(session.env, None, searcher.options.changed(playouts=1)).planner
    if isinstance(planner, TreePlanner) and model_of(planner.setup):
        return _GUIDED_PLAYOUTS
    counts_moves = isinstance(planner, SelectiveAlphaBeta | BestFirst)
    return _MOVES if counts_moves and planner.root.traits.compiled else _PLAIN_PLAYOUTS


class Analyst:
    """It keeps its solver from one search to the next, so all must be of the same game."""

    def __init__(self, agent: SearchAgent) -> None:
        self.agent = agent
        self._exhaustive: Exhaustive | None = None
        self._playouts = agent.playouts

    def search(self, session: Session, seed: int, share: float = 1) -> SearchResult:
        """Search with a share of the agent's budget."""
        agent = self.agent
        if not (self._playouts or agent.seconds):
            self._playouts = default_playouts(agent, session)
        if playouts := self._playouts:
            playouts = max(math.ceil(share * playouts), min(playouts, _FEWEST))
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
