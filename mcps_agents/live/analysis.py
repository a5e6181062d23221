"""Searching one position for longer and longer, so that its best lines firm up."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.arena.review.analyst import Analyst
from mcps_agents.arena.review.judge import LEAST_SHARE, LONGEST_LINE
from mcps_agents.arena.review.outlook import try_move
from mcps_agents.live.networks import Network
from mcps_agents.pages.pictures import Data, Painter
from mcps_agents.play.session import Session
from mcps_agents.search.move import Decision
from mcps_agents.search.result import MIXING, SearchResult
from mcps_agents.search.tree_planner import TreePlanner

# The seconds of each search. Whole searches suit every kind of planner, and as each is twice as
# long as the last, those before it cost no more than it does.
ROUNDS = {"hint": (0.1, 1.0), "full": tuple(0.05 * 2**doublings for doublings in range(10))}
_LINES, _PRIORS = 5, 3  # how many moves are listed for the search, and for the network
_OWN_SHARE = 1 / 8  # of a round, for a search of one of the network's moves
_LEAST_VISITS = 20  # for a move that the search has given up on to be listed


class _Timed(Analyst):
    """It searches for so many seconds, whatever budget its agent has."""

    def __init__(self, agent: SearchAgent, seconds: float) -> None:
        super().__init__(agent)
        self._seconds = seconds

    def decide(self, session: Session, seed: int = 0, share: float = 1) -> Decision:
        searcher = self.agent.searcher
        searcher.advises = False  # a short round is no fault of the user's
        options = searcher.options.changed(playouts=None, seconds=share * self._seconds)
        self.agent.reseed(seed)  # or the tree of its last move might be taken for this position's
        return searcher.decide(session.env, None, options)

    def search(self, session: Session, seed: int, share: float = 1) -> SearchResult:
        return session.numbered(self.decide(session, seed, share).result())


class Analysis:
    """With `secrets` a line has one move, as what follows depends on cards that were made up."""

    def __init__(
        self, agent: SearchAgent, network: Network | None, painter: Painter, secrets: bool
    ) -> None:
        self._agent, self._network, self._painter, self._secrets = agent, network, painter, secrets

    def search(self, session: Session, again: Callable[[], Session], seconds: float) -> Data:
        """Each call of `again` sets the position up to be played on in, and may spoil `session`."""
        decision = _Timed(self._agent, seconds).decide(session)
        if mixes := decision.planner.name in MIXING:  # its own move is only a draw from its policy
            decision = decision._replace(best=int(np.argmax(decision.assess().policy)))
        result = session.numbered(decision.result())
        tried = _likeliest(np.where(result.visits >= _LEAST_VISITS, result.visits, 0), _LINES)
        best = [*dict.fromkeys([decision.best, *_likeliest(result.policy, _LINES), *tried])]
        found: Data = {
            "value": _finite(result.value),
            "proven": result.proven,
            "playouts": result.playouts,
            "planner": result.planner,
            "mixes": mixes,
            "search": list(self._heat(session, result.policy)),
            "network": None,
        }
        opinion, favourites = None, []
        try:
            opinion = self._network and self._network(session)
        except Exception as error:  # the search is still worth showing
            found["error"] = f"The network failed: {error}"
        if opinion:
            favourites = _likeliest(opinion.priors, _PRIORS)
            heat = list(self._heat(session, opinion.priors))
            found |= {"network": heat, "network_value": opinion.value}
        start = session.numbering().start
        rows = {
            index: self._painter.move(session, start + index)
            | self._line(session, *_branch(session, decision, result, index))
            | {"share": float(result.policy[index])}
            | {"prior": float(opinion.priors[index]) if opinion else None}
            for index in dict.fromkeys(best[:_LINES] + favourites)
        }
        # The search may hardly have tried the very moves in which the network goes wrong.
        for index in favourites if len(session.seats) <= 2 and not self._secrets else ():
            is_known = index in best[:_LINES] or not np.isnan(result.proven_values[index])
            if not is_known or rows[index]["value"] is None:
                rows[index] |= self._own_search(again, start + index, _OWN_SHARE * seconds)
        return found | {"rows": list(rows.values())}

    def _own_search(self, again: Callable[[], Session], action: int, seconds: float) -> Data:
        try:
            outlook = try_move(_Timed(self._agent, seconds), again, action, 0)
        except ValueError:  # the game is not zero-sum
            return {}
        return self._line(again(), outlook.value, outlook.line)

    def _line(self, session: Session, value: float, line: tuple[int, ...]) -> Data:
        line = line[: 1 if self._secrets else LONGEST_LINE]
        named = zip(map(int, line), session.notation.line(line), strict=True)
        return {"value": _finite(value), "line": list(named)}

    def _heat(self, session: Session, shares: np.ndarray) -> Iterator[Data]:
        start = session.numbering().start
        for index in _likeliest(shares, len(shares)) if self._painter.shape else ():
            yield self._painter.move(session, start + index) | {"share": float(shares[index])}


def _branch(
    session: Session, decision: Decision, result: SearchResult, index: int
) -> tuple[float, tuple[int, ...]]:
    """A move's value, or NaN if the search cannot tell it, and the line that it begins."""
    if index == decision.best:
        return result.value, result.principal_variation
    line: tuple[int, ...] = (session.numbering().start + index,)
    value, planner = result.direct.mean[index], decision.planner
    if isinstance(planner, TreePlanner) and result.visits[index]:
        other = session.numbered(decision._replace(best=index).result())
        line = other.principal_variation
        value = value if planner.root.traits.simultaneous else other.value
    is_exact = planner.is_solved or not np.isnan(result.proven_values[index])
    return result.proven_values[index] if is_exact else value, line


def _likeliest(shares: np.ndarray, most: int) -> list[int]:
    order = np.argsort(-shares, kind="stable")[:most]
    return order[shares[order] >= LEAST_SHARE].tolist()


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
