"""`strong` as it was when the rating's panel was fixed, whatever is later found to play better."""

from typing import ClassVar

from mcps_adapters.root import Root
from mcps_agents.agents.strong import StrongAgent
from mcps_agents.search.options import Given, Values


class FrozenStrong(StrongAgent):
    """It plays with this `tuning` in place of the game's own. With `None` it takes the game's."""

    _preset: ClassVar[Given] = {
        "rho": 30,
        "window": 10_000,
        "trust": "auto",
        "evaluator_trust": "auto",
        "exploration": 0.4,
        "reuse": True,
        "solver": True,
        "information_sets": True,
        "knowledge": True,
        "move_coding": "counted",
        "evaluate_after": 2,
        "policy_weight": 0.3,
        "log_weight": 0.02,
        "value_weight": 0.9,
    }

    def __init__(self, playouts: int, tuning: Given | None) -> None:
        self._frozen = tuning
        super().__init__(playouts=playouts)

    def _tuning(self, options: Values, root: Root) -> Given | None:  # type: ignore[override]
        return super()._tuning(options, root) if self._frozen is None else self._frozen
