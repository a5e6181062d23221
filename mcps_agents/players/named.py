"""The one way from what a user gives as a player, such as its text, to an agent."""

import copy
import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mcps_adapters.openspiel.states import is_spiel
from mcps_agents.agents.alphabeta import AlphaBetaAgent
from mcps_agents.agents.base import Agent
from mcps_agents.agents.policy import LearnedPolicy
from mcps_agents.agents.random import RandomAgent
from mcps_agents.agents.registry import AGENTS, make_agent
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.gtp.client import GTPAgent
from mcps_agents.play.games import Env
from mcps_agents.play.naming import short_name
from mcps_agents.play.notations import notation_of
from mcps_agents.play.session import read_move
from mcps_agents.players.bots import BOTS, BotAgent, makes_bots
from mcps_agents.players.checkpoint import Checkpoint, load_checkpoint, named_checkpoint
from mcps_agents.players.policies import PolicyAgent
from mcps_agents.players.text.chat import ChatPlayer
from mcps_agents.players.text.player import TextPlayer
from mcps_agents.players.uci import UCIAgent
from mcps_agents.specs import (
    is_import_path,
    load,
    openspiel_part,
    parse_spec,
    required_arguments,
    split_moves,
)
from mcps_envs import checks

ENGINE_TIMEOUT: float = 60
BUILT_IN = (SearchAgent, AlphaBetaAgent, LearnedPolicy, RandomAgent)
ENGINES = (GTPAgent, UCIAgent)
Player = Agent | str | os.PathLike[str] | Callable[..., Any]


class ScriptedAgent:
    """Plays the given moves in order, whatever the opponent does."""

    def __init__(self, moves: Sequence[object]) -> None:
        self._script, self._moves = moves, iter(moves)

    def prepare(self, env: Env) -> None:
        for move in () if notation_of(env).depends_on_position else self._script:
            if isinstance(move, str):
                read_move(env, move)

    def act(self, env: Env) -> Any:
        move = next(self._moves, None)
        if move is None:
            raise ValueError("The script has run out of moves.")
        return read_move(env, move) if isinstance(move, str) else move


def make_player(player: object, engine_timeout: float = ENGINE_TIMEOUT) -> Agent:
    """An agent from its text or file, a list of moves, a factory, a policy, a bot, or itself."""
    if checkpoint := load_checkpoint(player):
        return checkpoint
    if isinstance(player, str):
        kind, _, rest = player.strip().partition(":")
        if kind.lower() == "gtp":
            return GTPAgent(rest, timeout=engine_timeout)
        if kind.lower() == "uci":
            return UCIAgent(rest, timeout=engine_timeout)
        if is_chat(player):
            return ChatPlayer.from_text(rest)
        if kind.lower() == "script":
            return ScriptedAgent(split_moves(rest))
        if not (is_users_code(player) or openspiel_part(player) is not None):
            return make_agent(player.strip())
        return _from_object(*named_object(player))
    return _from_object(player, {})


def own_agent(player: object) -> Any:
    """As `make_player`, but a built-in agent, a checkpoint or a text player is a private copy.

    Envs that shared a search would draw on one generator, and so change each other's games. A
    user's agent is not copied, as it may hold a network that is still learning.
    """
    agent = make_player(player)
    return copy.deepcopy(agent) if isinstance(agent, (*BUILT_IN, Checkpoint, TextPlayer)) else agent


def is_chat(player: object) -> bool:
    return isinstance(player, str) and player.partition(":")[0].strip().lower() == "chat"


def default_name(text: str) -> str:
    """What a match calls the player with this text."""
    return short_name(make_player(text) if is_chat(text) else text)


def is_users_code(text: str) -> bool:
    """Whether a player's text is an import path."""
    kind = text.partition(":")[0].strip().lower()
    is_ours = kind in ("gtp", "uci", "chat", "script", *AGENTS) or named_checkpoint(text)
    return not is_ours and is_import_path(text.strip())


def named_object(text: str) -> tuple[object, dict[str, Any]]:
    """What a player's text names, and its options. An engine, a file or a typo names None."""
    if is_users_code(text):
        return load(text.strip())
    if (bot := openspiel_part(text)) is not None:
        name, options = parse_spec(bot)
        factory = BOTS[checks.one_of("OpenSpiel bot", name.lower(), BOTS)]
        checks.options(f"openspiel:{name}", factory, options)
        return factory, options
    kind = text.partition(":")[0].strip().lower()
    return (AGENTS[kind], parse_spec(text)[1]) if kind in AGENTS else (None, {})


def _from_object(player: Any, options: Mapping[str, object]) -> Agent:
    if isinstance(player, list | tuple):
        return ScriptedAgent(player)
    is_class = inspect.isclass(player)
    if is_class or (callable(player) and not hasattr(player, "act")):
        make = functools.partial(player, **options)
        if makes_bots(make):
            return BotAgent(make)
        if is_class or required_arguments(make) == set():
            player = make()
            if is_spiel(player, "Bot"):
                unseated = [player]
                return BotAgent(lambda: unseated.pop() if unseated else make())
        elif options:
            player = make
    elif options:
        raise TypeError(f"{player!r} is made already, so it takes no options.")
    if is_spiel(player, "Bot"):
        return BotAgent(lambda: player)
    if not (hasattr(player, "act") or callable(player)):
        raise TypeError(
            f"A player needs act(env), or is a policy(observation, mask), not {player!r}."
        )
    return player if hasattr(player, "act") else PolicyAgent(player)
