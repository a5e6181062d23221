"""The ladder of difficulty. People cite these levels, so a level never changes; more may follow."""

from dataclasses import dataclass
from types import MappingProxyType

from mcps_agents.agents.presets import MCPSAgent


@dataclass(frozen=True)
class Level:
    """MCPS with a number of playouts, and a chance of a uniformly random move instead."""

    playouts: int
    random_moves: float

    def __call__(self, *, seed: int | None = None) -> MCPSAgent:
        # Spelled out, so that a level outlasts any change to the agent's defaults.
        return MCPSAgent(
            playouts=self.playouts,
            random_moves=self.random_moves,
            temperature=0.0,
            rho=30,
            window=10_000,
            exploration=0.0,
            seed=seed,
        )


LEVELS = MappingProxyType(
    {
        "level1": Level(10, 0.8),
        "level2": Level(25, 0.6),
        "level3": Level(50, 0.35),
        "level4": Level(100, 0.15),
        "level5": Level(250, 0.0),
        "level6": Level(1_500, 0.0),
        "level7": Level(10_000, 0.0),
    }
)
