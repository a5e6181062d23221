"""Turning what a user calls a player into an agent."""

import functools
import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from mcps_agents.agents import Agent
from mcps_agents.arena import naming
from mcps_agents.arena.games import read_move, split_moves
from mcps_agents.gtp.client import GTPAgent
from mcps_agents.registry import AGENTS, make_agent
from mcps_agents.rl.policies import PolicyAgent


class ScriptedAgent:
    """Plays the given moves in order, whatever the opponent does."""

    def __init__(self, moves: Sequence[object]) -> None:
        self._script, self._moves = moves, iter(moves)

    def prepare(self, env: Any) -> None:
        for move in self._script:
            read_move(env, move)

    def act(self, env: Any) -> int:
        move = next(self._moves, None)
        if move is None:
            raise ValueError("The script has run out of moves.")
        return read_move(env, move)


def make_player(player: Any, engine_timeout: float = 60) -> Agent:
    """An agent from its text, a list of moves, a factory, a policy, or the agent itself."""
    options: dict[str, Any] = {}
    if isinstance(player, str):
        text = player.strip()
        kind, _, rest = text.partition(":")
        if kind.lower() == "gtp":
            return GTPAgent(rest, timeout=engine_timeout)
        if kind.lower() == "script":
            return ScriptedAgent(split_moves(rest))
        if kind.lower() in AGENTS or not naming.is_import_path(text):
            return make_agent(text)
        player, options = naming.load(text)
    if isinstance(player, list | tuple):
        return ScriptedAgent(player)
    if _is_factory(player, options):
        player = player(**options)
    elif options:
        player = functools.partial(player, **options)
    if hasattr(player, "act"):
        return player
    if callable(player):
        return PolicyAgent(player)
    raise TypeError(f"A player needs act(env), or is a policy(observation, mask), not {player!r}.")


def _is_factory(thing: Any, options: dict[str, Any]) -> bool:
    """Whether `thing` makes a player: a class, or a function that needs no more than `options`."""
    if inspect.isclass(thing):
        return True
    if hasattr(thing, "act") or not callable(thing):
        return False
    return all(
        p.default is not p.empty or p.kind is p.VAR_KEYWORD or p.name in options
        for p in inspect.signature(thing).parameters.values()
    )


def _close(agent: Any) -> None:
    try:
        agent.close()
    except Exception as error:  # the game is over, and its result must not be lost
        warnings.warn(f"A player's close() raised {error!r}.", stacklevel=1)


@contextmanager
def seated(player: Any, env: Any, seed: int | None, engine_timeout: float = 60) -> Iterator[Agent]:
    """The player's agent, ready for one game. `reseed`, `prepare` and `close` are optional."""
    agent = make_player(player, engine_timeout)
    with ExitStack() as stack:
        if hasattr(agent, "close"):
            stack.callback(_close, agent)
        if hasattr(agent, "reseed") and seed is not None:
            agent.reseed(seed)
        if hasattr(agent, "prepare"):
            agent.prepare(env)
        yield agent
