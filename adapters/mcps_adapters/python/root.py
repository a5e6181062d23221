"""The roots of games that run in Python."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from mcps_adapters.errors import CopyError
from mcps_adapters.isolation import shipping
from mcps_adapters.offers import RouteOptions
from mcps_adapters.python.counted import num_counted_codes
from mcps_adapters.python.envs import EnvSimulator, GymSimulator
from mcps_adapters.python.game import SteppedGame
from mcps_adapters.python.glancing import GlancingGame
from mcps_adapters.python.kept import KeptGame
from mcps_adapters.python.parcel import Parcel
from mcps_adapters.python.simulator import Simulator
from mcps_adapters.python.skipping import Skip, find_skips
from mcps_adapters.reading.layers import layers
from mcps_adapters.root import Action, Root, Traits
from mcps_adapters.settings import Settings
from mcps_envs import GAME_OVER


class PythonRoot(Root):
    """That of a user's `Simulator`. Its subclasses tell what only our own simulators know."""

    first_codes: list[int] | None = None
    """If moves are coded by their count: the code of each action's next use."""
    sensible_moves: Callable[[Sequence[int]], Sequence[int]] | None = None
    """Narrows the simulator's legal moves for an informed playout."""

    def __init__(self, simulator: Simulator, env: object, options: RouteOptions) -> None:
        self.route, self.env, self.simulator = simulator.route, env, simulator
        secrets, simultaneous = bool(simulator.hides_information), simulator.moves_at_once
        self.traits = Traits(compiled=False, secrets=secrets, simultaneous=simultaneous)
        self.coding, actions = options.move_coding, simulator.num_actions
        self.num_move_codes = None if self.coding == "action" else simulator.num_move_codes
        if callable(self.coding):
            self.num_move_codes = options.num_move_codes or simulator.num_players * actions
        elif self.coding == "counted" and self.num_move_codes is None:
            self.num_move_codes, self.first_codes = num_counted_codes(actions), [*range(actions)]

    @property
    def kind(self) -> Hashable:
        sizes = self.simulator.num_players, self.simulator.num_actions, self.num_move_codes
        return *sizes, self.traits, type(self), self.first_codes is None

    def new_game(self, settings: Settings) -> SteppedGame:
        return SteppedGame(self, settings)

    def env_action(self, player: int, index: int) -> Action:
        first = self.simulator.first_actions
        return index if first is None else int(first[player]) + index

    def parcel(self) -> Parcel:
        """Do not hold `searching`."""
        return Parcel(shipping.dumps(self.env), None, self.route)

    def find_skips(self) -> tuple[Skip, ...]:
        """Find by experiment what need not be called in games of this `kind`."""
        return ()

    def skip(self, skips: tuple[Skip, ...]) -> None:
        """Have the simulator do without those."""

    def in_play(self) -> object:
        """The game in play, as the user's playout policy and move coding are given it."""
        return self.simulator

    def move_code(self, index: int) -> int:
        """By the user's function, or else by the game itself."""
        if callable(self.coding):
            return self.coding(self.in_play(), self.env_action(self.simulator.player, index))
        return self.simulator.move_code(index)

    def follows(self, earlier: "PythonRoot", line: Sequence[int]) -> bool:
        """Whether a line whose end has this root's `outcome` does lead here. Hold `searching`."""
        return True

    def restart_and_watch(self, rng: np.random.Generator) -> Callable[[], bool]:
        """Restart the simulator, and return a function that tells if chance has had a say since."""
        drew = self.watch(rng)
        self.simulator.restart(rng)
        return drew

    def watch(self, rng: np.random.Generator) -> Callable[[], bool]:
        """A function that tells if chance has had a say from now on."""
        before = rng.bit_generator.state
        return lambda: rng.bit_generator.state != before


class CopiedRoot(PythonRoot):
    """That of an env whose copies are stepped."""

    simulator: EnvSimulator

    def __init__(self, simulator: EnvSimulator, env: object, options: RouteOptions) -> None:
        super().__init__(simulator, env, options)
        if isinstance(simulator, GymSimulator):
            self.traits = self.traits._replace(fully_observed=simulator.layout is not None)
        if sensible := simulator.redraw and simulator.facts.sensible:
            self.sensible_moves = lambda legal: sensible(simulator.env.unwrapped, legal)

    @property
    def kind(self) -> Hashable:
        return super().kind, *map(type, layers(self.env))

    def new_game(self, settings: Settings) -> SteppedGame:
        if settings.glances:
            return GlancingGame(self, settings)
        return (SteppedGame if self.traits.secrets or settings.only_marks else KeptGame)(
            self, settings
        )

    def parcel(self) -> Parcel:
        """It holds a copy, which unlike the env has no window, no open file and no real dice."""
        if self.simulator.copies.surroundings.outside():
            raise CopyError(
                "This env keeps a part of its game in globals, class attributes or files, which a "
                "copy cannot take to another process. Search it with processes=1."
            )
        with self.simulator.searching():
            pickled = shipping.dumps(self.simulator.copies.fresh(lambda: 0))
        redraw = self.simulator.redraw and shipping.dumps(self.simulator.redraw.function)
        return Parcel(pickled, self.simulator.mover, self.route, redraw)

    def find_skips(self) -> tuple[Skip, ...]:
        return find_skips(self.simulator)

    def skip(self, skips: tuple[Skip, ...]) -> None:
        self.simulator.skips = skips

    def env_action(self, player: int, index: int) -> Action:
        return self.simulator.numberings[player].action(index)

    def in_play(self) -> object:
        return self.simulator.env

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
        return (lambda: True) if self.simulator.redraw else self.watch(rng)

    def watch(self, rng: np.random.Generator) -> Callable[[], bool]:
        fingerprint = self.simulator.copies.dice.fingerprint
        before = fingerprint()
        return lambda: fingerprint() != before
