"""The root of a game that runs in Python."""

from collections.abc import Hashable

from mcps_adapters.python.counted import Counted
from mcps_adapters.python.envs import GymSimulator
from mcps_adapters.python.game import SteppedGame, stepped_game
from mcps_adapters.python.simulator import Simulator
from mcps_adapters.root import Action, Root, Traits
from mcps_adapters.settings import Settings


class PythonRoot(Root):
    def __init__(self, simulator: Simulator, env: object) -> None:
        self.route, self.simulator, self.env = simulator.route, simulator, env
        self.traits = Traits(
            compiled=False,
            chance=simulator._has_dice,
            secrets=bool(simulator.hides_information),
            simultaneous=simulator.moves_at_once,
            fully_observed=simulator._shows_all,
        )

    @property
    def kind(self) -> Hashable:
        simulator = self.simulator
        sizes = simulator.num_players, simulator.num_actions, simulator.num_move_codes
        return *sizes, self.traits, simulator._quick_game

    @property
    def gym_simulator(self) -> GymSimulator | None:
        """The simulator itself, if it plays copies of a Gymnasium env."""
        simulator = self.simulator.inner if isinstance(self.simulator, Counted) else self.simulator
        return simulator if isinstance(simulator, GymSimulator) else None

    def new_game(self, settings: Settings) -> SteppedGame:
        return stepped_game(self.simulator, settings)

    def env_action(self, player: int, index: int) -> Action:
        return self.simulator._action(player, index)
