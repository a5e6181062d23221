"""How GTP writes colours and moves."""

from mcps_envs import GameEnv

COLOURS = ("black", "white")
GAMES = ("hex", "go", "atari_go", "nogo")


def to_vertex(game: GameEnv, action: int) -> str:
    """Our notation is GTP's, but for Hex's swap."""
    return game.action_to_text(action).replace("swap", "swap-pieces")


def from_vertex(game: GameEnv, vertex: str) -> int:
    return game.text_to_action(vertex.lower().replace("swap-pieces", "swap"))
