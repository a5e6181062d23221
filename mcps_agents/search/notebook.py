"""How a search result shows in a notebook."""

import numpy as np
from rich.console import Group
from rich.text import Text

from mcps_agents.report.display import table, to_html
from mcps_agents.search.result import Estimate, SearchResult

LISTED = 10  # moves
ESTIMATES = {"direct": "Direct", "amaf": "AMAF", "permutation": "Permutation"}


def search_table(result: SearchResult) -> str:
    """The most visited actions with their three estimates, as HTML."""
    indexes = np.argsort(-result.visits, kind="stable")[: min(LISTED, sum(result.visits > 0))]
    rows = [(i, *(_estimate(getattr(result, name), i) for name in ESTIMATES)) for i in indexes]
    worth = f"{'proven' if result.proven else 'worth'} {result.value:+.3f}"
    report = Group(
        Text(f"Action {result.action}. The position is {worth} to the mover."),
        Text(f"Expected line: {' '.join(map(str, result.principal_variation))}"),
        Text(f"{result.playouts:,} playouts in {result.seconds:.2f} s"),
        table(("Action", *(f"{title} (playouts)" for title in ESTIMATES.values())), rows),
    )
    return to_html(report)


def _estimate(estimate: Estimate, index: int) -> str:
    count = estimate.count[index]
    return f"{estimate.mean[index]:+.3f} ({count:,})" if count else "-"
