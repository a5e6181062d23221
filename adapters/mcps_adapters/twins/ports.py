"""A user's compiled port, as the twin of their own env class."""

import inspect
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, TypeAlias

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from mcps_adapters.reading import stock
from mcps_adapters.reading.layers import INERT, layers, name_of
from mcps_adapters.reading.moves import MASKED_KEYS, RememberMask, legal_actions, mask_source
from mcps_envs import GameEnv, checks
from mcps_envs.native.compiler import compile_for
from mcps_envs.native.random import Random
from mcps_envs.rules import Position, State, copy_state, new_flags

Ported: TypeAlias = AECEnv | gymnasium.Env
_HARMLESS = (
    *INERT,
    RememberMask,
    gymnasium.wrappers.OrderEnforcing,
    gymnasium.wrappers.PassiveEnvChecker,
    gymnasium.wrappers.RecordEpisodeStatistics,
)
_PORTS: dict[type, "Port"] = {}


def register_twin(
    env_class: type, port: Callable[..., GameEnv], *, read: Callable[[Any, State], object]
) -> None:
    """Have agents search envs of exactly this class in a compiled port. See docs/porting.md.

    Args:
        env_class: A PettingZoo AEC env's class, or a Gymnasium env's.
        port: A `GameEnv` subclass, or a function `(env)` that makes a port to suit that env.
        read: `(env, state)`: copy the unwrapped env's position into the port's first state, whose
            `player` is already set.
    """
    if not (isinstance(env_class, type) and issubclass(env_class, AECEnv | gymnasium.Env)):
        raise TypeError(f"Expected the class of an AEC env or a Gymnasium env, not {env_class!r}.")
    checks.function("read", read)
    make = checks.function("port", port)
    if isinstance(port, type):
        if not issubclass(port, GameEnv):
            raise TypeError(f"port must be a subclass of GameEnv, and {port.__name__} is not.")
        game = make()
        make = lambda env: game  # noqa: E731
    methods = dict(inspect.getmembers(env_class, inspect.isfunction))
    _PORTS[env_class] = Port(make, read, methods, set(), set())


def games_for(base: object) -> Iterator[GameEnv]:
    """The ports of this env's class and of those that it inherits from."""
    for kind in filter(_PORTS.__contains__, type(base).__mro__):
        try:
            game = _PORTS[kind].make(base)
        except Exception:  # it may not take this env's options, which only the route "twin" needs
            continue
        if isinstance(game, GameEnv):
            yield game


def registered(base: object) -> "Port | None":
    """The port for an unwrapped env."""
    return _PORTS.get(type(base))


class Port(NamedTuple):
    make: Callable[[Any], GameEnv]
    read: Callable[[Any, State], object]
    methods: dict[str, Any]  # of the env's class, when it was registered
    agrees_with: set[Hashable]  # what `comparison.py` knows the envs by that have passed it
    changed_by_moves: set[str]  # the env's attributes that it has so found to be no options

    def alteration(self, env: Ported) -> str | None:
        """Why this env may not play by the rules that were ported, if it may not."""
        for layer in (stack := list(layers(env))):
            if layer is not stack[-1] and type(layer) not in _HARMLESS:
                return f"the wrapper {type(layer).__name__} could change the rules"
            for name in vars(layer):
                if inspect.isfunction(getattr(type(layer), name, None)):
                    return f"the method {name} of its {type(layer).__name__} has been replaced"
        for name, method in self.methods.items():
            if getattr(kind := type(stack[-1]), name, None) is not method:
                return f"the method {name} of its {kind.__name__} has been replaced"
        return None

    def game(self, env: Ported) -> GameEnv:
        """The port for an env, whose players and actions it must have."""
        game = self.make(env.unwrapped)
        if not isinstance(game, GameEnv):
            raise TypeError(f"register_twin's port must make a GameEnv, not {game!r}.")
        check_same_actions(game, env)
        return game

    def state(self, env: Ported, first: Position) -> State:
        state = copy_state(first.state)
        mover = env.possible_agents.index(env.agent_selection) if isinstance(env, AECEnv) else 0
        state["player"] = mover
        if self.read(env.unwrapped, state) is not None or state["player"] != mover:
            raise ValueError(
                "register_twin's read must fill the state, but for its player, and return nothing."
            )
        return state

    def position(self, env: Ported, game: GameEnv) -> Position:
        """The env's position in the port. It raises if the two differ in their legal moves."""
        first = game.compiled_start()
        state, size = self.state(env, first), len(first.mask)
        arguments = state.base, Random(), (flags := new_flags(size)), size, -1
        compile_for(first.rules.advance, *arguments).call(*arguments)
        if isinstance(env, AECEnv) or mask_source(env):
            own, theirs = np.flatnonzero(flags[:size]), legal_actions(env)
            if not np.array_equal(own, theirs):
                raise ValueError(
                    f"{name_of(env)} and its twin {name_of(game)} differ on "
                    f"whether action {np.setxor1d(own, theirs)[0]} is legal. To find the cause, "
                    "run: mcps check PORT --against ENV"
                )
        return first._replace(state=state, mask=flags[:size])

    def start(self, env: AECEnv) -> tuple[Position, Callable[[State, np.random.Generator], None]]:
        """A first position and a `deal`, which resets the env: only that knows how it begins."""
        first = self.game(env).compiled_start()

        def deal(state: State, rng: np.random.Generator) -> None:
            stock.reset(env, int(rng.integers(2**32)))
            state.base[0] = self.state(env, first)

        return first, deal


def observe_alike(game: GameEnv, env: Ported) -> bool:
    own, theirs = ([*map(_layout, _spaces(each, "observation_space"))] for each in (game, env))
    return own == theirs


def check_same_actions(game: Ported, env: Ported) -> None:
    own, theirs = _spaces(game, "action_space"), _spaces(env, "action_space")
    if own != theirs:
        raise ValueError(
            f"{name_of(game)} and {name_of(env)} must have the same players and actions, but "
            f"their action spaces are {own} and {theirs}."
        )


def _spaces(env: Ported, name: str) -> list[spaces.Space]:
    """One for each player."""
    space = getattr(env, name)
    return [space] if isinstance(env, gymnasium.Env) else [*map(space, env.possible_agents)]


def _layout(space: spaces.Space) -> object:
    """The shape and type of an observation, besides its mask."""
    if isinstance(space, spaces.Dict) and space.keys() == MASKED_KEYS:
        space = space["observation"]
    return space.shape, space.dtype
