"""The named algorithms. Each is a preset of the one search."""

from typing import Any

from mcps_agents.agents import SearchAgent
from mcps_agents.search.algorithm import (
    FLAT,
    GRAVE,
    MCPS,
    PUCT,
    UCT,
    Algorithm,
    checked_options,
)


def _preset(rule: int, **options: Any) -> Algorithm:
    return Algorithm(rule=rule, **checked_options(options))


class MCPSAgent(SearchAgent):
    """Monte Carlo Permutation Search. With these defaults it is the paper's algorithm."""

    def __init__(
        self,
        *,
        rho: int = 30,
        window: int = 10_000,
        exploration: float = 0.0,
        trust: float | str | None = None,
        **options: Any,
    ) -> None:
        algorithm = _preset(MCPS, rho=rho, window=window, exploration=exploration, trust=trust)
        super().__init__(algorithm, **options)


class GRAVEAgent(SearchAgent):
    """Generalized RAVE: AMAF from the nearest node with `rho` visits."""

    def __init__(
        self, *, rho: int = 30, bias: float = 1e-5, exploration: float = 0.0, **options: Any
    ) -> None:
        super().__init__(_preset(GRAVE, rho=rho, bias=bias, exploration=exploration), **options)


class RAVEAgent(GRAVEAgent):
    """GRAVE with each node its own reference."""

    def __init__(self, **options: Any) -> None:
        if "rho" in options:
            raise ValueError("RAVE has no rho: each node is its own reference. GRAVE has one.")
        super().__init__(rho=1, **options)


class UCTAgent(SearchAgent):
    """UCT, with `exploration` as C for returns scaled to run from 0 to 1."""

    def __init__(self, *, exploration: float = 0.4, **options: Any) -> None:
        super().__init__(_preset(UCT, exploration=exploration), **options)


class PUCTAgent(SearchAgent):
    """AlphaZero's selection, Q + c P sqrt(N) / (1 + n), with P and values from an `evaluator`."""

    def __init__(self, *, exploration: float = 1.25, **options: Any) -> None:
        super().__init__(_preset(PUCT, exploration=exploration, first_play_margin=0), **options)


class GreedyAgent(SearchAgent):
    """A tree search that selects the best mean, or with probability `epsilon` any legal move."""

    def __init__(self, *, epsilon: float = 0.1, **options: Any) -> None:
        super().__init__(_preset(UCT, epsilon=epsilon), **options)


class FlatAgent(SearchAgent):
    """Flat Monte Carlo: every move gets an even share of the playouts, and the best mean wins."""

    def __init__(self, **options: Any) -> None:
        super().__init__(_preset(FLAT), **options)
