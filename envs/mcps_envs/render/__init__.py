"""Drawing a game's `Scene` as text, as an image or in a window."""

from mcps_envs.render.image import to_image
from mcps_envs.render.scene import Piece, Scene
from mcps_envs.render.text import to_text
from mcps_envs.render.window import Window

__all__ = ["Piece", "Scene", "Window", "to_image", "to_text"]
