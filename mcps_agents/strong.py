"""The preset to use when the aim is to play well, and not to study the paper's algorithm."""

from collections.abc import Callable
from typing import Any

from mcps_agents.agents import MCPSAgent


class StrongAgent(MCPSAgent):
    """MCPS with the exploration and move coding that measure best across games.

    Its settings, and so its moves for a given seed, may improve from one release to the next.
    See docs/strong.md.
    """

    def __init__(
        self,
        *,
        exploration: float = 0.25,
        move_coding: str | Callable[[Any, int], int] | None = "counted",
        **options: Any,
    ) -> None:
        super().__init__(exploration=exploration, move_coding=move_coding, **options)
