"""How GTP writes colours and moves."""

import mcps_envs
from mcps_envs import GameEnv
from mcps_envs.games.stones import StoneEnv

COLOURS = ("black", "white")
GAMES = tuple(name for name, game in mcps_envs.GAMES.items() if issubclass(game, StoneEnv))


def to_vertex(game: GameEnv, action: int) -> str:
    """Our notation is GTP's, but for Hex's swap."""
    return game.action_to_text(action).replace("swap", "swap-pieces")


def from_vertex(game: GameEnv, vertex: str) -> int:
    return game.text_to_action(vertex.lower().replace("swap-pieces", "swap"))
