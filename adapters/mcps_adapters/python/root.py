"""The roots of games that run in Python."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from mcps_adapters.offers import NEEDS_COMPILED, RouteOptions
from mcps_adapters.python.counted import Counted
from mcps_adapters.python.envs import EnvSimulator, GymSimulator
from mcps_adapters.python.game import SteppedGame
from mcps_adapters.python.simulator import Simulator
from mcps_adapters.root import Action, Root, Traits
from mcps_adapters.settings import Settings
from mcps_envs import GAME_OVER


class PythonRoot(Root):
    """That of a user's `Simulator`. Its subclasses tell what only our own simulators know."""

    gym_simulator: GymSimulator | None = None
    """The simulator, without any counting of moves, if it plays copies of a Gymnasium env."""
    sensible_moves: Callable[[Sequence[int]], Sequence[int]] | None = None
    """Narrows the simulator's legal moves for an informed playout."""

    def __init__(self, simulator: Simulator, env: object, *, counted: bool = False) -> None:
        self.route, self.env, self._plain = simulator.route, env, simulator
        counts = counted and simulator.num_move_codes is None
        self.simulator = Counted(simulator) if counts else simulator
        secrets, simultaneous = bool(simulator.hides_information), simulator.moves_at_once
        self.traits = Traits(compiled=False, secrets=secrets, simultaneous=simultaneous)

    @property
    def kind(self) -> Hashable:
        simulator = self.simulator
        sizes = simulator.num_players, simulator.num_actions, simulator.num_move_codes
        return *sizes, self.traits, type(self), type(simulator) is Counted

    def new_game(self, settings: Settings) -> SteppedGame:
        return SteppedGame(self.simulator, settings)

    def env_action(self, player: int, index: int) -> Action:
        first = self._plain.first_actions
        return index if first is None else int(first[player]) + index

    def shown_to_policy(self) -> object:
        """The game in play, as a user's playout policy is given it."""
        return self.simulator

    def follows(self, earlier: "PythonRoot", line: Sequence[int]) -> bool:
        """Whether a line whose end has this root's `outcome` does lead here. Hold `searching`."""
        return True

    def restart_and_watch(self, rng: np.random.Generator) -> Callable[[], bool]:
        """Restart the simulator, and return a function that tells if chance has had a say since."""
        before = rng.bit_generator.state
        self.simulator.restart(rng)
        return lambda: rng.bit_generator.state != before


class CopiedRoot(PythonRoot):
    """That of an env whose copies are stepped."""

    _plain: EnvSimulator

    def __init__(self, simulator: EnvSimulator, env: object, *, counted: bool) -> None:
        super().__init__(simulator, env, counted=counted)
        if isinstance(simulator, GymSimulator):
            self.gym_simulator = simulator
            self.traits = self.traits._replace(fully_observed=simulator.layout is not None)
        if sensible := simulator.redraw and simulator.facts.sensible:
            self.sensible_moves = lambda legal: sensible(simulator.env.unwrapped, legal)

    def env_action(self, player: int, index: int) -> Action:
        return self._plain.numberings[player].action(index)

    def shown_to_policy(self) -> object:
        return self._plain.env

    def follows(self, earlier: PythonRoot, line: Sequence[int]) -> bool:
        """Two positions may look alike, so the whole states are compared."""
        rng, then = np.random.default_rng(0), earlier.simulator
        then.restart(rng)
        for action in line:
            if then.player == GAME_OVER or action not in then.legal_actions():  # by other chance
                return False
            then.step(action)
        reached = then.position_key()
        self.simulator.restart(rng)
        return reached is not None and reached == self.simulator.position_key()

    def restart_and_watch(self, rng: np.random.Generator) -> Callable[[], bool]:
        self.simulator.restart(rng)
        if self._plain.redraw:
            return lambda: True
        fingerprint = self._plain.copies.dice.fingerprint
        before = fingerprint()
        return lambda: fingerprint() != before


def custom_root(simulator: Simulator, options: RouteOptions) -> PythonRoot:
    """The route `custom`. A user's simulator answers for its own honesty."""
    coding = options.move_coding
    if options.has_compiled_policy:
        raise ValueError(f"A Simulator cannot be searched, as {NEEDS_COMPILED.reason}.")
    recodes = callable(coding) or (coding == "action" and simulator.num_move_codes is not None)
    if options.route != "auto" or options.resample or recodes:
        raise ValueError("A Simulator is its own route, with its own codes and resampling.")
    return PythonRoot(simulator, simulator, counted=coding == "counted")
