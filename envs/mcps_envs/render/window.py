"""Showing scenes as they happen: in a pygame window, or else in the terminal."""

import os
import sys
from typing import Any

from mcps_envs.render.image import to_image
from mcps_envs.render.scene import Scene
from mcps_envs.render.text import to_text

_UNSEEN_DRIVERS = ("dummy", "offscreen")  # what SDL falls back on where there is no display


class Window:
    """It shows at most `fps` scenes a second. The terminal takes over if the user closes it."""

    def __init__(self, title: str, fps: float) -> None:
        self._title, self._fps = title, fps
        self._pygame = _pygame_with_display()
        self._clock = self._pygame and self._pygame.time.Clock()

    def show(self, scene: Scene) -> None:
        pygame = self._pygame
        if pygame is not None:
            pygame.display.init()  # pygame has one display, which another env may have closed
            if any(event.type == pygame.QUIT for event in pygame.event.get()):
                self.close()
        if self._pygame is None:
            print(to_text(scene), end="\n\n", flush=True)
            return
        picture = pygame.surfarray.make_surface(to_image(scene).swapaxes(0, 1))
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != picture.get_size():
            screen = pygame.display.set_mode(picture.get_size())
        pygame.display.set_caption(self._title)
        screen.blit(picture, (0, 0))
        pygame.display.flip()
        self._clock.tick(self._fps)

    def close(self) -> None:
        if self._pygame is not None:
            self._pygame.display.quit()
            self._pygame = None


def _pygame_with_display() -> Any:
    displays = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
    if sys.platform == "linux" and not any(map(os.environ.get, displays)):
        return None  # SDL would find the same, but print errors while it looked
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        import pygame
    except ImportError:
        return None
    try:
        pygame.display.init()
    except pygame.error:
        return None
    return None if pygame.display.get_driver() in _UNSEEN_DRIVERS else pygame
