"""Searching one position for longer and longer, so that its best lines firm up."""

import math
from collections.abc import Iterator

import numpy as np

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.live.networks import Network
from mcps_agents.pages.pictures import Data, Painter
from mcps_agents.play.session import Session
from mcps_agents.search.move import Decision
from mcps_agents.search.result import SearchResult
from mcps_agents.search.tree_planner import TreePlanner

# The seconds of each search. Whole searches suit every kind of planner, and as each is twice as
# long as the last, those before it cost no more than it does.
ROUNDS = {"hint": (0.1, 1.0), "full": tuple(0.05 * 2**doublings for doublings in range(10))}
_LINES, _PRIORS = 5, 3  # how many moves are listed for the search, and for the network
_LONGEST_LINE = 10
_LEAST_VISITS = 20  # for a move that the search has given up on to be listed
_LEAST_SHARE = 0.005  # for a move to be on a heat map


class Analysis:
    """With `secrets` a line has one move, as what follows depends on cards that were made up."""

    def __init__(
        self, agent: SearchAgent, network: Network | None, painter: Painter, secrets: bool
    ) -> None:
        self._agent, self._network, self._painter = agent, network, painter
        self._longest = 1 if secrets else _LONGEST_LINE

    def search(self, session: Session, seconds: float) -> Data:
        searcher, start = self._agent.searcher, session.numbering().start
        searcher.advises = False  # a short round is no fault of the user's
        options = searcher.options.changed(playouts=None, seconds=seconds)
        self._agent.reseed(0)  # or the tree of its last move might be taken for this position's
        decision = searcher.decide(session.env, None, options)
        result = session.numbered(decision.result())
        tried = _likeliest(np.where(result.visits >= _LEAST_VISITS, result.visits, 0), _LINES)
        listed = [*dict.fromkeys([decision.best, *_likeliest(result.policy, _LINES), *tried])][
            :_LINES
        ]
        found: Data = {
            "value": _finite(result.value),
            "proven": result.proven,
            "playouts": result.playouts,
            "planner": result.planner,
            "search": list(self._heat(session, result.policy)),
        }
        opinion, found["network"] = None, None
        try:
            opinion = self._network and self._network(session)
        except Exception as error:  # the search is still worth showing
            found["error"] = f"The network failed: {error}"
        if opinion:
            listed += _likeliest(opinion.priors, _PRIORS)
            heat = list(self._heat(session, opinion.priors))
            found |= {"network": heat, "network_value": opinion.value}
        found["rows"] = []
        for index in dict.fromkeys(listed):
            value, line = _branch(session, decision, result, index)
            line = line[: self._longest]
            found["rows"].append(
                self._painter.move(session, start + index)
                | {"value": _finite(value), "share": float(result.policy[index])}
                | {"prior": float(opinion.priors[index]) if opinion else None}
                | {"line": list(zip(map(int, line), session.notation.line(line), strict=True))}
            )
        return found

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
    return order[shares[order] >= _LEAST_SHARE].tolist()


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
