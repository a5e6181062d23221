"""The preset to use when the aim is to play well, and not to study the paper's algorithm."""

from typing import ClassVar

from mcps_adapters.hidden.cards import CARD_TUNING
from mcps_adapters.root import Root
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.search import blueprint
from mcps_agents.search.alphabeta import planner as alpha_beta
from mcps_agents.search.equilibrium.planners import HEEDED
from mcps_agents.search.extensions import decided, exploration, pacing, trust
from mcps_agents.search.options import Given, Values
from mcps_agents.search.rules import mcps

_WITH_WEIGHTS = {"exploration": 0.0, "first_play_margin": 0.0}  # the priors see to exploring


class StrongAgent(
    mcps.MCPS,
    alpha_beta.Options,
    trust.Options,
    exploration.Options,
    decided.Options,
    pacing.Options,
    blueprint.Options,
    SearchAgent,
):
    """MCPS with the options that measure best across games, or those that a game asks for.

    Its settings may improve between releases. See docs/agents.md.
    """

    _preset: ClassVar[Given] = {
        "trust": "auto",
        "evaluator_trust": "auto",
        "exploration": 0.4,
        "reuse": True,
        "solver": True,
        "information_sets": True,
        "knowledge": True,
        "move_coding": "counted",
    }

    @staticmethod
    def _tuning(options: Values, root: Root) -> Given | None:
        traits = root.traits
        if options.weights:
            return {**_WITH_WEIGHTS, **(root.tuning or {})}
        if traits.secrets and not options.given <= HEEDED and "weights" in (root.tuning or {}):
            return CARD_TUNING  # the game's own mixture would leave those options unused
        if traits.fully_observed:
            return {"transpositions": True}
        # Dice blur a move's value as cards do, so a search must keep trying the others for longer.
        is_noisy = traits.secrets or (traits.chance and not traits.compiled)
        return root.tuning or (CARD_TUNING if is_noisy else None)
