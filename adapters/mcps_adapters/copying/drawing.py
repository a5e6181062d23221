"""What copies hold in place of an env's windows, canvases and fonts."""

import functools
import operator
from typing import Any

from mcps_adapters.copying.classes import is_named, library_of
from mcps_adapters.copying.containment.sinks import NULL_RECORDER

_LIBRARIES = {"matplotlib", "pygame", "pyglet", "tkinter"}
_DISPLAYS = {"BaseWindow", "Clock", "Figure", "Font", "Misc", "Surface", "Window"}
_FONTS = {"PIL": {"FreeTypeFont", "ImageFont", "TransposedFont"}, "pygame": {"Font"}}
_PENS = {"PIL": {"ImageDraw"}}


@functools.lru_cache(maxsize=1024)
def is_display(kind: type) -> bool:
    """Whether this is a class of a drawing library, or a subclass of one that is drawn on."""
    for base in kind.__mro__:
        # The rest of pygame, and matplotlib's paths, often serve a game's rules.
        if (library := library_of(base)) in _LIBRARIES:
            only_draws = base is kind and library != "pygame" and "path" not in base.__module__
            if only_draws or base.__name__ in _DISPLAYS:
                return True
    return False


@functools.lru_cache(maxsize=1024)
def is_font(kind: type) -> bool:
    """A font never changes, so copies can share it."""
    return is_named(kind, _FONTS)


@functools.lru_cache(maxsize=1024)
def is_pen(kind: type) -> bool:
    return is_named(kind, _PENS)


def reduce_pen(pen: Any) -> tuple:
    """How to pickle Pillow's `ImageDraw`, so that the new one draws on the copy of the image."""
    own = vars(pen)
    settings = {name: own.get(name) for name in ("ink", "fill", "font", "fontmode")}
    return type(pen), operator.itemgetter("_image", "mode")(own), settings


def off_screen(display: Any) -> object:
    """For an env that holds a display though it does not render, and so may need it to play."""
    kind: type = type(display)
    if is_named(kind, {"pygame": {"Clock"}}):
        return NULL_RECORDER
    if not is_named(kind, {"pygame": {"Surface"}}):
        return None
    try:
        canvas = display.copy()
    except RuntimeError:  # its window has been closed
        return None
    getattr(canvas, "__dict__", {}).update(getattr(display, "__dict__", {}))
    return canvas
