"""Turning what a user calls a player into an agent."""

import inspect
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
        self._moves = iter(moves)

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
    if options or _is_factory(player):
        player = player(**options)
    if hasattr(player, "act"):
        return player
    if callable(player):
        return PolicyAgent(player)
    raise TypeError(f"A player needs act(env), or is a policy(observation, mask), not {player!r}.")


def _is_factory(thing: Any) -> bool:
    """Whether `thing` makes a player: a class, or a function that needs no argument."""
    if inspect.isclass(thing):
        return True
    if hasattr(thing, "act") or not callable(thing):
        return False
    parameters = inspect.signature(thing).parameters.values()
    return all(p.default is not p.empty or p.kind is p.VAR_KEYWORD for p in parameters)


@contextmanager
def seated(player: Any, env: Any, seed: int | None, engine_timeout: float = 60) -> Iterator[Agent]:
    """The player's agent, ready for one game. `reseed`, `prepare` and `close` are optional."""
    agent = make_player(player, engine_timeout)
    with ExitStack() as stack:
        if hasattr(agent, "close"):
            stack.callback(agent.close)
        if hasattr(agent, "reseed") and seed is not None:
            agent.reseed(seed)
        if hasattr(agent, "prepare"):
            agent.prepare(env)
        yield agent
