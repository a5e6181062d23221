"""The named searches. Each is a selection rule, with any extensions that are for it alone."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.search.extensions import exploration, trust
from mcps_agents.search.options import Given, option
from mcps_agents.search.rules import flat, grave, greedy, gumbel, mcps, puct, uct

SEARCHES: dict[str, type[SearchAgent]] = {}
Class = TypeVar("Class", bound=type[SearchAgent])


def named(name: str) -> Callable[[Class], Class]:
    """Let `make_agent` and the command line know an agent by this name."""
    return lambda kind: SEARCHES.setdefault(name, kind)  # type: ignore[return-value]


@named("mcps")
class MCPSAgent(mcps.MCPS, trust.Options, exploration.Options, SearchAgent):
    """Monte Carlo Permutation Search. With these defaults it is the paper's algorithm."""


@named("grave")
class GRAVEAgent(grave.GRAVE, exploration.Options, SearchAgent):
    """Generalized RAVE: AMAF from the nearest node with `rho` visits."""


def _own_reference(name: str, value: object) -> int:
    if value != 1:
        raise ValueError("RAVE has no rho: each node is its own reference. GRAVE has one.")
    return 1


@named("rave")
class RAVEAgent(GRAVEAgent):
    """GRAVE with each node its own reference."""

    rho: int = option(1, _own_reference)


@named("uct")
class UCTAgent(uct.UCT, SearchAgent):
    """UCT, with `exploration` as C for returns scaled to run from 0 to 1."""


@named("puct")
class PUCTAgent(puct.PUCT, SearchAgent):
    """AlphaZero's selection, Q + c P sqrt(N) / (1 + n), with P and values from an `evaluator`."""

    _preset: ClassVar[Given] = {"first_play_margin": 0.0}


@named("gumbel")
class GumbelAgent(gumbel.Gumbel, SearchAgent):
    """Gumbel AlphaZero, which improves on an `evaluator`'s priors even with very few playouts."""


@named("greedy")
class GreedyAgent(greedy.Greedy, SearchAgent):
    """A tree search that selects the best mean, or with probability `epsilon` any legal move."""


@named("flat")
class FlatAgent(flat.Flat, SearchAgent):
    """Flat Monte Carlo: every move gets an even share of the playouts, and the best mean wins."""
