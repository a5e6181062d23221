"""Running other people's code in a throw-away process, which leaves the world as it was."""

from mcps_adapters.isolation.guard import Attempt, attempts, is_inside
from mcps_adapters.isolation.process import Unfinished, isolated, settle_for

__all__ = ["Attempt", "Unfinished", "attempts", "is_inside", "isolated", "settle_for"]
