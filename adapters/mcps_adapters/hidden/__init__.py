"""What the mover cannot see: finding it, redrawing it, or refusing to plan."""

import functools

from mcps_envs.moved import find_class

__getattr__ = functools.partial(find_class, __name__)
