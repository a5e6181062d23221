"""The agents that users construct."""

import functools

from mcps_envs.moved import find_class

__getattr__ = functools.partial(find_class, __name__)
