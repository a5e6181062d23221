"""Seating a player for one game."""

import inspect
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FunctionType

import numpy as np

from mcps_adapters.copying.chance import GENERATORS, global_generators, reseed
from mcps_agents.agents.base import Agent
from mcps_agents.play.games import Env
from mcps_agents.players.named import BUILT_IN, ENGINE_TIMEOUT, make_player
from mcps_agents.players.policies import PolicyAgent


@contextmanager
def seated(
    player: object,
    env: Env,
    seed: int | None,
    engine_timeout: float = ENGINE_TIMEOUT,
    reseeds_members: bool = True,
) -> Iterator[Agent]:
    """The player's agent, ready for one game. `reseed`, `prepare` and `close` are optional."""
    agent = make_player(player, engine_timeout)
    made = agent.policy if isinstance(agent, PolicyAgent) else agent
    with ExitStack() as stack:
        if hasattr(agent, "close"):
            stack.callback(_close, agent.close)
        if seed is not None and hasattr(agent, "reseed"):
            agent.reseed(seed)
        if seed is not None and reseeds_members and not hasattr(made, "reseed"):
            # What a class or a factory seeds by itself would draw the same numbers in every game.
            if made is not player:
                _reseed(made, seed, depth=3)
            _borrow_module_generators(made, env, seed, stack)
        if hasattr(agent, "prepare"):
            agent.prepare(env)
        yield agent


def _reseed(thing: object, seed: int, depth: int) -> None:
    """Seed a generator, one of our agents, or else those among an object's members."""
    thing = thing.__self__ if inspect.ismethod(thing) else thing
    if inspect.ismodule(thing) or inspect.isclass(thing):
        return
    if isinstance(thing, GENERATORS):
        reseed(thing, seed)
    elif isinstance(thing, BUILT_IN):
        thing.reseed(seed)
    elif type(thing).__module__.startswith("torch") and hasattr(thing, "manual_seed"):
        thing.manual_seed(seed)
    elif depth > 1:
        members = list(getattr(thing, "__dict__", {}).values())
        if isinstance(thing, FunctionType) and thing.__closure__:
            members += inspect.getclosurevars(thing).nonlocals.values()
        seeds = np.random.SeedSequence(seed).generate_state(len(members)).tolist()
        for member, own_seed in zip(members, seeds, strict=True):
            _reseed(member, own_seed, depth - 1)


def _borrow_module_generators(player: object, env: Env, seed: int, stack: ExitStack) -> None:
    """Seed those at the top of the player's module, which no copy holds, until the game ends."""
    module = inspect.getmodule(getattr(player, "func", player))  # a partial has a `func`
    if module is inspect.getmodule(env.unwrapped):
        return  # they may be the env's, whose chance must follow its own seed
    seeds = np.random.default_rng(seed)
    for value in list(getattr(module, "__dict__", {}).values()):
        if issubclass(type(value), GENERATORS) and not isinstance(value, random.SystemRandom):
            generator = getattr(value, "bit_generator", value)
            global_generators.note_use()  # games in other threads have the same one
            stack.callback(generator.__setstate__, generator.__getstate__())
            reseed(generator, int(seeds.integers(2**63)))


def _close(close: Callable[[], object]) -> None:
    try:
        close()
    except Exception as error:  # the game is over, and its result must not be lost
        warnings.warn(f"A player's close() raised {error!r}.", stacklevel=1)
