"""Every way to name a player, for matches and for training alike."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

from mcps_adapters.openspiel.states import is_spiel
from mcps_agents.agents.registry import AGENTS, make_agent
from mcps_agents.gtp.client import GTPAgent
from mcps_agents.players.bots import OwnBotAgent, named_bot
from mcps_agents.specs import is_import_path, load, openspiel_part, read_move, split_moves

ENGINE_TIMEOUT: float = 60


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


def agent_or_policy(player: Any, engine_timeout: float) -> Any:
    """What has `act(env)` or is a policy, from its text, a list of moves, a factory or itself."""
    options: dict[str, Any] = {}
    if isinstance(player, str):
        text = player.strip()
        kind, _, rest = text.partition(":")
        if kind.lower() == "gtp":
            return GTPAgent(rest, timeout=engine_timeout)
        if kind.lower() == "script":
            return ScriptedAgent(split_moves(rest))
        if (bot := openspiel_part(text)) is not None:
            return named_bot(bot)
        if kind.lower() in AGENTS or not is_import_path(text):
            return make_agent(text)
        player, options = load(text)
    if isinstance(player, list | tuple):
        return ScriptedAgent(player)
    if _is_factory(player, options):
        player = player(**options)
    elif options:
        player = functools.partial(player, **options)
    if is_spiel(player, "Bot"):
        return OwnBotAgent(player)
    if hasattr(player, "act") or callable(player):
        return player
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
