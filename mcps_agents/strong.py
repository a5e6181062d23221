"""The preset to use when the aim is to play well, and not to study the paper's algorithm."""

from mcps_agents.agents import SearchAgent
from mcps_agents.search.extensions import decided, exploration, trust
from mcps_agents.search.rules import mcps


class StrongAgent(mcps.MCPS, trust.Options, exploration.Options, decided.Options, SearchAgent):
    """MCPS with the options that measure best across games, or those that a game asks for.

    Its settings, and so its moves for a seed, may improve between releases. See docs/strong.md.
    """

    _takes_tuning = True
    _preset = (
        ("trust", "auto"),
        ("exploration", 0.4),
        ("reuse", True),
        ("solver", True),
        ("information_sets", True),
        ("knowledge", True),
        ("move_coding", "counted"),
    )
