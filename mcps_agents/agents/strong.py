"""The preset to use when the aim is to play well, and not to study the paper's algorithm."""

from collections.abc import Mapping
from typing import Any

from mcps_adapters.hidden.cards import CARD_TUNING
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.search.extensions import decided, exploration, learned, trust
from mcps_agents.search.rules import mcps

_WITH_WEIGHTS = {"exploration": 0.0, "first_play_margin": 0.0}  # the priors see to exploring


class StrongAgent(
    mcps.MCPS, trust.Options, exploration.Options, learned.Options, decided.Options, SearchAgent
):
    """MCPS with the options that measure best across games, or those that a game asks for.

    Its settings may improve between releases. See docs/agents.md.
    """

    _preset = (
        ("trust", "auto"),
        ("exploration", 0.4),
        ("reuse", True),
        ("solver", True),
        ("information_sets", True),
        ("knowledge", True),
        ("move_coding", "counted"),
    )

    def _tuning(self, position: Any) -> Mapping[str, Any] | None:
        own = position.tuning
        if self._options.weights:
            return {**_WITH_WEIGHTS, **(own or {})}
        if position.traits.fully_observed:
            return {"transpositions": True}
        # Dice blur a move's value as cards do, so a search must keep trying the others for longer.
        is_noisy = position.traits.secrets or (
            position.traits.chance and not position.traits.compiled
        )
        return own or (CARD_TUNING if is_noisy else None)
