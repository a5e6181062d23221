"""Hex, Go, AtariGo, NoGo and a wargame as PettingZoo envs, and what it takes to add a game."""

from mcps_envs import moved  # noqa: F401  (old pickles need it)
from mcps_envs.env import GameEnv
from mcps_envs.game_state import GameState
from mcps_envs.games.stones import stone_at
from mcps_envs.native.random import below
from mcps_envs.registry import GAMES, make, register_games
from mcps_envs.rules import GAME_OVER, Coding, Knowledge, Rules, new_state

__all__ = [
    "GAMES",
    "GAME_OVER",
    "Coding",
    "GameEnv",
    "GameState",
    "Knowledge",
    "Rules",
    "below",
    "make",
    "new_state",
    "stone_at",
]

register_games()
