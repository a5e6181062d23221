"""Making the game that a user names."""

import functools
import importlib
import pkgutil
import warnings
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

import gymnasium
import pettingzoo
import pettingzoo.classic
from pettingzoo.utils.conversions import parallel_to_aec

import mcps_envs
from mcps_adapters.openspiel.env import SpielEnv
from mcps_adapters.openspiel.loading import load_game
from mcps_adapters.openspiel.states import is_spiel
from mcps_adapters.reading.at_once import MoveAtOnce
from mcps_adapters.reading.moves import RememberMask, find_mask, mask_source
from mcps_adapters.reading.shared import TakeTurns
from mcps_agents.gymnasium_ids import GYMNASIUM_IDS
from mcps_agents.specs import is_import_path, load, openspiel_part, parse_spec
from mcps_envs import checks

Env = pettingzoo.AECEnv | gymnasium.Env


def make_game(game: object, **overrides: object) -> Any:
    """An env from its name or import path with options, from a factory, or the env itself."""
    env = _make(game, overrides)
    if is_spiel(env, "Game"):  # from a factory
        return SpielEnv(env)
    if isinstance(env, pettingzoo.ParallelEnv):
        return parallel_to_aec(env)
    if isinstance(env, gymnasium.Env) and mask_source(env) is None:
        return env if find_mask(*env.reset(seed=0)) is None else RememberMask(env)
    return env


def full_name(env: mcps_envs.GameEnv) -> str:
    """The text that makes one of our games, with every option that decides its rules."""
    return f"{env.name}:" + ",".join(f"{key}={value}" for key, value in env.settings.items())


def is_chess(env: pettingzoo.AECEnv | gymnasium.Env) -> bool:
    """Whether this is PettingZoo's chess, whose `board` is one of python-chess."""
    bases = type(env.unwrapped).__mro__
    return any(base.__module__ == "pettingzoo.classic.chess.chess" for base in bases)


def _make(game: object, overrides: dict[str, Any]) -> Any:
    options: dict[str, Any] = {}
    if isinstance(game, str):
        name, text = game.partition(":")[0].strip(), game.strip()
        for part in GYMNASIUM_IDS.keys() & text.split(":"):
            raise ValueError(
                f"In {part} each player would face the env's own opponent. "
                f"To play each other, use {GYMNASIUM_IDS[part]}."
            )
        if (spiel := openspiel_part(text)) is not None:
            return SpielEnv(load_game(*parse_spec(spiel)), **overrides)
        if name.lower() in mcps_envs.GAMES or not is_import_path(text):
            return _call(functools.partial(_make_named, name), parse_spec(text)[1] | overrides)
        game, options = load(text)
    if isinstance(game, pettingzoo.AECEnv | pettingzoo.ParallelEnv | gymnasium.Env):
        return game
    if is_spiel(game, "Game"):
        return SpielEnv(game, **overrides)
    factory = game if callable(game) else getattr(game, "env", None)  # a PettingZoo module
    if factory is None:
        raise TypeError(f"A game is a name, an env or a function that makes one, not {game!r}.")
    return _call(factory, options | overrides)


def _call(factory: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Make an env. The options that say how two players share it are not the factory's."""
    if "who_moves" not in options:
        return factory(**options)
    who_moves, reward_to = options.pop("who_moves"), options.pop("reward_to", None)
    env = factory(**options)
    return (
        MoveAtOnce(env, reward_to) if who_moves == "both" else TakeTurns(env, who_moves, reward_to)
    )


def _make_named(name: str, /, **options: Any) -> Any:
    if name.lower() in mcps_envs.GAMES:
        return mcps_envs.make(name.lower(), **options)
    if "fen" in options and name in ("chess_v6", "classic/chess-v6", "classic/chess_v6"):
        from mcps_adapters.twins.chess import start

        return start.env(**options)
    registry = getattr(pettingzoo, "aec_registry", {})  # it came with PettingZoo 1.27
    if name in registry:
        return pettingzoo.make("aec", name, **options)
    if name in gymnasium.registry:
        return gymnasium.make(name, **options)
    classics = [m.name for m in pkgutil.iter_modules(pettingzoo.classic.__path__) if "_v" in m.name]
    module = name.removeprefix("classic/").replace("-", "_")
    if module not in classics:
        known = [*mcps_envs.GAMES, *classics]
        raise checks.unknown(
            "game", name, known + get_close_matches(name, gymnasium.registry, 1, 0.8)
        )
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return importlib.import_module(f"pettingzoo.classic.{module}").env(**options)
