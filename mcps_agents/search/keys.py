"""Telling whether two lines of a search have led to the same position."""

import numpy as np

from mcps_adapters.frame import Frame
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import mix
from mcps_envs.native.structs import array_at


@kernel
def position_key(frame: Frame, ply: int) -> np.uint64:
    """After `find_key`: a hash of the position, its ply and the rewards on the way, or else 0."""
    key = mix(mix(frame.key + np.uint64(ply)) + np.uint64(frame.player))
    for earned in array_at(frame.returns.ctypes.data, (frame.num_players,), np.uint64):
        key = mix(key + earned)
    return key if frame.key else np.uint64(0)
