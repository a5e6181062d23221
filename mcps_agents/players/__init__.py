"""From text to a player: agents, policies, scripts, engines and bots."""

import functools

from mcps_envs.moved import find_class

__getattr__ = functools.partial(find_class, __name__)
