"""The agent that knows nothing."""

from mcps_adapters.reading.moves import open_actions, seated
from mcps_agents.agents.base import new_generator


class RandomAgent:
    """Plays a uniformly random legal move."""

    def __init__(self, *, seed: int | None = None) -> None:
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._generator = new_generator(seed)

    def act(self, env: object, *, player: object = None) -> int:
        actions, legal = open_actions(seated(env, player))
        return actions.action(legal[int(self._generator.integers(len(legal)))])
